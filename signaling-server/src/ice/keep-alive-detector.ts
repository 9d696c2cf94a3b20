/**
 * Distinguishes Chromium's STUN keep-alives from first requests, which have the same format.
 *
 * Ten seconds after each response, Chromium sends another request from the same port, for the lifetime of a
 * link. By then a dial has opened or failed, and an open link refreshes its NAT binding with its own traffic.
 * Answering would make the server's load grow with every link in the world, to no purpose.
 */

/**
 * Ten seconds and a round trip. Narrow, since a new link that reused an old port within it would not learn its
 * public address. A keep-alive outside it is answered, and repeats.
 */
const INTERVAL_MS = { min: 9950, max: 10_500 };
/** Responses in one interval. Later ones are not recorded. */
const MAX_TRACKED_SOURCES = 100_000;

export class KeepAliveDetector {
  /** When each source was answered. Two generations, so that eviction takes no scan. */
  private recent = new Map<string, number>();
  private older = new Map<string, number>();
  private recentSinceMs = -Infinity;

  /** Any request that is not a keep-alive is assumed to be answered. */
  isKeepAlive(source: string, nowMs: number): boolean {
    if (nowMs - this.recentSinceMs > INTERVAL_MS.max)
      [this.older, this.recent, this.recentSinceMs] = [this.recent, new Map<string, number>(), nowMs];
    const intervalMs = nowMs - (this.recent.get(source) ?? this.older.get(source) ?? -Infinity);
    if (intervalMs >= INTERVAL_MS.min && intervalMs <= INTERVAL_MS.max) return true;
    if (this.recent.size < MAX_TRACKED_SOURCES) this.recent.set(source, nowMs);
    return false;
  }
}
