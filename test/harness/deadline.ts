/** Checks the protocol's timeouts, with a bounded tolerance for a busy machine. */
import { expect, onTestFinished } from 'vitest';

const SAMPLE_INTERVAL_MS = 20;
/** The tolerance for stalls, as a ratio of the limit. Without a cap, a busy machine would pass any delay. */
const MAX_STALL_RATIO = 0.5;

/**
 * Starts a stopwatch. Time in which this process could not get a processor is added to the limit, up to
 * `MAX_STALL_RATIO` of it, since the browsers could not get one either.
 */
export function startDeadline() {
  const startMs = Date.now();
  let [sampledAtMs, stalledMs] = [startMs, 0];
  const timer = setInterval(() => {
    stalledMs += Math.max(0, Date.now() - sampledAtMs - SAMPLE_INTERVAL_MS - 2);
    sampledAtMs = Date.now();
  }, SAMPLE_INTERVAL_MS);
  onTestFinished(() => clearInterval(timer));
  return {
    /** `atMs` is by `Date.now()`. */
    expectWithin(limitMs: number, description: string, atMs = Date.now()) {
      const toleranceMs = Math.min(stalledMs, MAX_STALL_RATIO * limitMs);
      console.log(`${description}: ${atMs - startMs} ms, of ${limitMs} and ${toleranceMs} for stalls`);
      expect(atMs - startMs, description).toBeLessThanOrEqual(limitMs + toleranceMs);
    },
  };
}
