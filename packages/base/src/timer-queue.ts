import TinyQueue from 'tinyqueue';

/** Promise-based timers on the caller's clock. They fire only in `runDue` and `close`, in deadline order. */
export class TimerQueue {
  isClosed = false;
  private readonly timers = new TinyQueue<{ deadlineMs: number; resolve(): void }>(
    [],
    (a, b) => a.deadlineMs - b.deadlineMs,
  );

  /** Resolves in the first `runDue` at or after `deadlineMs`, or as soon as the queue is closed. */
  waitUntil(deadlineMs: number): Promise<void> {
    if (this.isClosed) return Promise.resolve();
    return new Promise((resolve) => this.timers.push({ deadlineMs, resolve }));
  }

  runDue(nowMs: number): void {
    while ((this.timers.peek()?.deadlineMs ?? Infinity) <= nowMs) this.timers.pop()?.resolve();
  }

  close(): void {
    this.isClosed = true;
    while (this.timers.length > 0) this.timers.pop()?.resolve();
  }
}
