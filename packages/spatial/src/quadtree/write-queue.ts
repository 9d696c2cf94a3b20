/** Paces one peer's writes, and serialises those to the same id. A game may write a whole level at once. */
import { AoicastError } from '@aoicast/base';
import { RPC_TIMEOUT_MS, type DhtRuntime } from '@aoicast/dht';
import { MAX_QUEUED_BYTES, MAX_QUEUED_WRITES } from '../limits.ts';

/** Added to the size of each write in flight. */
const WRITE_OVERHEAD_BYTES = 2048;
/** The congestion window grows while writes are fast, and halves when one exceeds `SLOW_WRITE_MS`. */
const WINDOW_BYTES = {
  min: 20 * WRITE_OVERHEAD_BYTES,
  initial: 48 * WRITE_OVERHEAD_BYTES,
  max: 256 * WRITE_OVERHEAD_BYTES,
};
const SLOW_WRITE_MS = 5000;

export class WriteQueue {
  private readonly runtime: DhtRuntime;
  private readonly pending = { count: 0, bytes: 0 };
  private inFlightBytes = 0;
  private windowBytes = WINDOW_BYTES.initial;
  private halvedAtMs = -Infinity;
  private progressAtMs = 0;
  private readonly waiting = new Set<{ bytes: number; start(): void }>();
  private readonly lastWriteByName = new Map<string, Promise<unknown>>();

  constructor(runtime: DhtRuntime) {
    this.runtime = runtime;
  }

  async add<Result>(name: string, bytes: number, write: () => Promise<Result>): Promise<Result> {
    const { pending, lastWriteByName, runtime } = this;
    if (pending.count >= MAX_QUEUED_WRITES || pending.bytes + bytes > MAX_QUEUED_BYTES) {
      throw new AoicastError(
        'queue-full',
        `Up to ${MAX_QUEUED_WRITES} writes, or ${MAX_QUEUED_BYTES / 2 ** 20} MiB, may be pending. Await some first.`,
      );
    }
    pending.count++;
    pending.bytes += bytes;
    const queuedAtMs = runtime.port.nowMs();
    const run = (): Promise<Result> => this.run(bytes + WRITE_OVERHEAD_BYTES, queuedAtMs, write);
    const written = lastWriteByName.get(name)?.then(run, run) ?? run();
    lastWriteByName.set(name, written);
    try {
      return await written;
    } finally {
      pending.count--;
      pending.bytes -= bytes;
      if (lastWriteByName.get(name) === written) lastWriteByName.delete(name);
    }
  }

  /** Resolves when every write added so far has settled. */
  async waitUntilDrained(): Promise<void> {
    await Promise.allSettled(this.lastWriteByName.values());
  }

  private async run<Result>(
    bytes: number,
    queuedAtMs: number,
    write: () => Promise<Result>,
  ): Promise<Result> {
    const { port } = this.runtime;
    await new Promise<void>((start) => {
      this.waiting.add({ bytes, start });
      this.startWaitingWrites();
    });
    const startMs = port.nowMs();
    try {
      if (startMs - Math.max(queuedAtMs, this.progressAtMs) >= RPC_TIMEOUT_MS) {
        throw new AoicastError(
          'timeout',
          `No write has completed in ${RPC_TIMEOUT_MS} ms, so this one was not sent.`,
        );
      }
      const result = await write();
      this.progressAtMs = port.nowMs();
      return result;
    } finally {
      this.updateWindow(bytes, startMs);
      this.inFlightBytes -= bytes;
      this.startWaitingWrites();
    }
  }

  private updateWindow(bytes: number, startMs: number): void {
    const nowMs = this.runtime.port.nowMs();
    if (nowMs - startMs < SLOW_WRITE_MS) {
      if (this.waiting.size > 0) this.windowBytes = Math.min(WINDOW_BYTES.max, this.windowBytes + bytes);
    } else if (startMs > this.halvedAtMs) {
      this.windowBytes = Math.max(WINDOW_BYTES.min, this.windowBytes / 2);
      this.halvedAtMs = nowMs;
    }
  }

  private startWaitingWrites(): void {
    for (const next of this.waiting) {
      if (this.inFlightBytes + next.bytes > this.windowBytes) return;
      this.inFlightBytes += next.bytes;
      this.waiting.delete(next);
      next.start();
    }
  }
}
