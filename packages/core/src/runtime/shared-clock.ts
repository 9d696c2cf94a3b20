/** The server's time, as an offset from the local monotonic clock. Only the server's responses change it. */

/** The relative drift of two quartz clocks, which sets how fast the uncertainty of a sample grows. */
const DRIFT = 1e-4;
/** The age of a direct heartbeat is within these bounds, unless one of the two clocks is wrong. */
const HEARTBEAT_AGE_MS = { min: -200, max: 2500 };

export class SharedClock {
  private readonly nowMs: () => number;
  /** The server should be sampled again. */
  needsResync = false;
  private offsetMs = 0;
  private uncertaintyMs = Infinity;
  private sampledAtMs = 0;
  /** The value of `getMonotonicTimeMs` at `sampledAtMs`. */
  private monotonicAtSampleMs = -Infinity;

  constructor(nowMs: () => number) {
    this.nowMs = nowMs;
  }

  /** The best estimate. It steps, in either direction, when a better sample arrives. */
  getExactTimeMs(nowMs: number): number {
    return nowMs + this.offsetMs;
  }

  /** Rounded to whole ms, as on the wire. */
  getTimeMs(nowMs = this.nowMs()): number {
    return Math.round(this.getExactTimeMs(nowMs));
  }

  /** For games: after a step back it runs at half speed until the estimate catches up. */
  getMonotonicTimeMs(nowMs = this.nowMs()): number {
    return Math.max(this.getExactTimeMs(nowMs), this.monotonicAtSampleMs + (nowMs - this.sampledAtMs) / 2);
  }

  /** A neighbour cannot set the clock, but can reveal that it stopped while the machine slept. */
  checkAgainstNeighbour(neighbourMs: number, nowMs: number): void {
    const ageMs = this.getExactTimeMs(nowMs) - neighbourMs;
    this.needsResync ||= ageMs < HEARTBEAT_AGE_MS.min - this.uncertaintyMs || ageMs > HEARTBEAT_AGE_MS.max;
  }

  /** Applies the server's response to a request sent at `requestedAtMs`. */
  addSample(serverMs: number, requestedAtMs: number): void {
    const nowMs = this.nowMs();
    this.needsResync = false;
    const uncertaintyMs = (nowMs - requestedAtMs) / 2;
    const offsetMs = serverMs + uncertaintyMs - nowMs;
    const agedUncertaintyMs = this.uncertaintyMs + (nowMs - this.sampledAtMs) * DRIFT;
    // A sample outside both uncertainties means that a clock stepped, or the machine slept.
    const isInconsistent = Math.abs(offsetMs - this.offsetMs) > uncertaintyMs + agedUncertaintyMs;
    if (uncertaintyMs > agedUncertaintyMs && !isInconsistent) return;

    if (this.uncertaintyMs < Infinity) this.monotonicAtSampleMs = this.getMonotonicTimeMs(nowMs);
    this.offsetMs = offsetMs;
    this.uncertaintyMs = uncertaintyMs;
    this.sampledAtMs = nowMs;
  }
}
