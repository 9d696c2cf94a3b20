/** Reassembles one peer's chunks, and delivers each message once and in order. */
import { MAX_MESSAGE_BYTES } from '@aoicast/base';
import { concatBytes } from '@noble/hashes/utils.js';
import { CHUNK_BYTES, type Chunk } from '../wire/unicast.ts';
import { WINDOW_CHUNKS } from './send-buffer.ts';

/** The largest message, its header, and a window of chunks behind it. */
const MAX_BUFFERED_BYTES = MAX_MESSAGE_BYTES + 32 * CHUNK_BYTES;

export class ReassemblyBuffer {
  private readonly tryDeliver: (message: Uint8Array) => boolean;
  /** The first chunk that has not been accepted. */
  next = 0;
  bufferedBytes = 0;
  private readonly outOfOrder = new Map<number, Chunk>();
  private parts: Uint8Array[] = [];

  /**
   * `tryDeliver` returns false for a message that cannot be accepted yet. It is called again when the sender
   * retransmits.
   */
  constructor(tryDeliver: (message: Uint8Array) => boolean) {
    this.tryDeliver = tryDeliver;
  }

  /** Returns false for a chunk that is past a limit. */
  add(chunk: Chunk): boolean {
    if (chunk.base > this.next) this.restartAt(chunk.base);
    if (chunk.number >= this.next + WINDOW_CHUNKS || this.bufferedBytes > MAX_BUFFERED_BYTES) return false;
    if (chunk.data.length === 0 || (!chunk.isLast && chunk.data.length !== CHUNK_BYTES)) return false;
    if (chunk.number >= this.next && !this.outOfOrder.has(chunk.number)) {
      this.outOfOrder.set(chunk.number, chunk);
      this.bufferedBytes += chunk.data.length;
    }

    for (
      let nextChunk = this.outOfOrder.get(this.next);
      nextChunk;
      nextChunk = this.outOfOrder.get(this.next)
    ) {
      if (nextChunk.isLast) {
        const message = concatBytes(...this.parts, nextChunk.data);
        if (!this.tryDeliver(message)) break;
        this.bufferedBytes -= message.length;
        this.parts = [];
      } else {
        this.parts.push(nextChunk.data);
      }
      this.outOfOrder.delete(this.next++);
    }
    return true;
  }

  private restartAt(number: number): void {
    this.next = number;
    this.bufferedBytes = 0;
    this.parts = [];
    this.outOfOrder.clear();
  }
}
