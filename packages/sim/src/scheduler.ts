/** Virtual time, in whole milliseconds. Tasks of one millisecond run in the order they were scheduled. */

export class Scheduler {
  nowMs = 0;
  private readonly tasks = new Map<number, (() => void)[]>();
  private unfinishedRuns = 0;
  private lastRun: Promise<void> = Promise.resolve();

  /** A time that has passed means now. */
  schedule(atMs: number, task: () => void): void {
    const slotMs = Math.max(this.nowMs, Math.ceil(atMs));
    const slot = this.tasks.get(slotMs);
    if (slot) slot.push(task);
    else this.tasks.set(slotMs, [task]);
  }

  /** Overlapping runs are serialised. */
  run(durationMs: number): Promise<void> {
    this.unfinishedRuns++;
    const run = this.lastRun.then(() => this.advance(durationMs)).finally(() => this.unfinishedRuns--);
    this.lastRun = run.catch(() => undefined);
    return run;
  }

  /** Waits for `work`, unless no run is in progress, since it could then never finish. */
  async whileRunning(work: Promise<void>): Promise<void> {
    const { flush, close } = createMicrotaskFlusher();
    try {
      await Promise.race([work, flush().then(() => (this.unfinishedRuns > 0 ? work : undefined))]);
    } finally {
      close();
    }
  }

  private async advance(durationMs: number): Promise<void> {
    const endMs = this.nowMs + Math.round(durationMs);
    const { flush, close } = createMicrotaskFlusher();
    try {
      await flush();
      for (; ; this.nowMs++) {
        for (let slot = this.tasks.get(this.nowMs); slot; slot = this.tasks.get(this.nowMs)) {
          for (const task of slot) task();
          this.tasks.delete(this.nowMs);
          await flush();
        }
        if (this.nowMs >= endMs) return;
      }
    } finally {
      close();
    }
  }
}

/**
 * A `MessageChannel` message arrives only after every pending microtask has run, and far sooner than a timer
 * would.
 */
function createMicrotaskFlusher(): { flush: () => Promise<unknown>; close: () => void } {
  const { port1, port2 } = new MessageChannel();
  return {
    flush: () =>
      new Promise((resolve) => {
        port1.onmessage = resolve;
        port2.postMessage(0);
      }),
    close: () => port1.close(),
  };
}
