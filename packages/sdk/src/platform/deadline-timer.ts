/** A deadline timer that is cheap to postpone: the underlying timer is restarted only for an earlier deadline. */
import type { DeadlineTimer } from '@aoicast/core';

/** Timers take 32-bit delays, and fire at once on anything longer. */
const MAX_DELAY_MS = 2 ** 31 - 1;
/** Timers count whole milliseconds, so one that is on time may seem this early. */
const TOLERANCE_MS = 1;

export interface Timer {
  /** Replaces the earlier start. */
  start(delayMs: number): void;
  close(): void;
}

/** A timer may call `wake` when nothing is due. */
export type CreateTimer = (wake: () => void) => Timer;

export const createPlainTimer: CreateTimer = (wake) => {
  let timeout: ReturnType<typeof setTimeout> | undefined;
  return {
    start(delayMs) {
      clearTimeout(timeout);
      timeout = setTimeout(wake, delayMs);
    },
    close: () => clearTimeout(timeout),
  };
};

export function createDeadlineTimer(onTimeout: () => void, createTimer: CreateTimer): DeadlineTimer {
  let deadlineMs = Infinity;
  let wakeAtMs = Infinity;
  let isClosed = false;

  const timer = createTimer(() => {
    wakeAtMs = Infinity;
    if (deadlineMs > performance.now() + TOLERANCE_MS) return set(deadlineMs);
    deadlineMs = Infinity;
    onTimeout();
  });

  function set(atMs: number): void {
    if (isClosed) return;
    deadlineMs = atMs;
    if (atMs >= wakeAtMs) return;
    wakeAtMs = atMs;
    timer.start(Math.min(Math.max(Math.ceil(atMs - performance.now()), 0), MAX_DELAY_MS));
  }

  return {
    set,
    close() {
      isClosed = true;
      deadlineMs = Infinity;
      timer.close();
    },
  };
}
