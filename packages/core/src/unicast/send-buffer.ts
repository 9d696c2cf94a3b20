/**
 * The messages in transit to one peer. A congestion window limits the sender, and a stall retransmits the
 * window.
 */
import { CHUNK_BYTES, type Chunk } from '../wire/unicast.ts';
import { CongestionWindow } from './congestion-window.ts';

export const WINDOW_CHUNKS = 256;

interface PendingMessage {
  bytes: Uint8Array;
  firstChunk: number;
  /** One past its last chunk. */
  endChunk: number;
  settle(error?: Error): void;
}

export class SendBuffer {
  /** Every chunk before this one has been acknowledged or abandoned. */
  private firstUnacked: number;
  private readonly transmit: (chunk: Chunk) => void;
  queuedBytes = 0;
  private messages: PendingMessage[] = [];
  /** The chunks from `firstUnacked` on that have been sent. */
  private inFlight: { bytes: number; sentAtMs: number }[] = [];
  private window = new CongestionWindow();
  private progressAtMs = 0;
  private retries = 0;

  constructor(firstUnacked: number, transmit: (chunk: Chunk) => void) {
    this.firstUnacked = firstUnacked;
    this.transmit = transmit;
  }

  get queuedCount(): number {
    return this.messages.length;
  }

  /** Resolves once the whole message has been acknowledged. */
  add(bytes: Uint8Array, nowMs: number): Promise<void> {
    if (this.messages.length === 0) {
      // After an idle period, the route may have changed.
      if (nowMs - this.progressAtMs > this.window.retransmitTimeoutMs) this.window = new CongestionWindow();
      this.recordProgress(nowMs);
    }
    const firstChunk = this.messages.at(-1)?.endChunk ?? this.firstUnacked;
    const endChunk = firstChunk + Math.ceil(bytes.length / CHUNK_BYTES);
    this.queuedBytes += bytes.length;
    return new Promise((resolve, reject) => {
      this.messages.push({
        bytes,
        firstChunk,
        endChunk,
        settle: (error) => (error ? reject(error) : resolve()),
      });
      this.fillWindow(nowMs);
    });
  }

  handleAck(next: number, nowMs: number): void {
    if (next <= this.firstUnacked || next > (this.messages.at(-1)?.endChunk ?? 0)) return;
    this.recordProgress(nowMs);
    for (const { bytes, sentAtMs } of this.inFlight.splice(0, next - this.firstUnacked))
      this.window.handleAck(bytes, sentAtMs, nowMs);
    this.firstUnacked = next;
    for (let message = this.messages[0]; message && message.endChunk <= next; message = this.messages[0]) {
      this.messages.shift();
      this.queuedBytes -= message.bytes.length;
      message.settle();
    }
    this.fillWindow(nowMs);
  }

  /** Returns the ms since the last progress. */
  tick(nowMs: number): number {
    const stalledMs = this.messages.length > 0 ? nowMs - this.progressAtMs : 0;
    if (stalledMs > this.window.retransmitTimeoutMs * (this.retries + 1) ** 1.5) {
      // The route may only be long, so the first retransmission is of one chunk. Chunks keep their first send
      // times, since an ack does not say which copy it is for.
      const end = this.firstUnacked + (this.retries++ > 0 ? this.inFlight.length : 1);
      for (const message of this.messages) {
        const last = Math.min(end, message.endChunk);
        for (let number = Math.max(this.firstUnacked, message.firstChunk); number < last; number++)
          this.send(message, number);
      }
    }
    return stalledMs;
  }

  fail(error: Error): void {
    this.firstUnacked = this.messages.at(-1)?.endChunk ?? this.firstUnacked;
    this.inFlight = [];
    this.queuedBytes = 0;
    for (const message of this.messages.splice(0)) message.settle(error);
  }

  private recordProgress(nowMs: number): void {
    this.progressAtMs = nowMs;
    this.retries = 0;
  }

  private fillWindow(nowMs: number): void {
    let bytes = this.inFlight.reduce((sum, chunk) => sum + chunk.bytes, 0);
    for (const message of this.messages) {
      for (let number = this.firstUnacked + this.inFlight.length; number < message.endChunk; number++) {
        if (bytes >= this.window.bytes || this.inFlight.length >= WINDOW_CHUNKS) return;
        const size = this.send(message, number);
        this.inFlight.push({ bytes: size, sentAtMs: nowMs });
        bytes += size;
      }
    }
  }

  /** Returns the chunk's size. */
  private send({ bytes, firstChunk, endChunk }: PendingMessage, number: number): number {
    const start = (number - firstChunk) * CHUNK_BYTES;
    const data = bytes.subarray(start, start + CHUNK_BYTES);
    const base = this.messages[0]?.firstChunk ?? 0;
    this.transmit({ kind: 'chunk', number, base, isLast: number === endChunk - 1, data });
    return data.length;
  }
}
