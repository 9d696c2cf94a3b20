/**
 * Accepts each SDP offer once, so that a duplicate or a replay starts nothing, and limits each peer's offer
 * rate.
 */
import { TokenBucket, type PeerId } from '@aoicast/base';
import type { PeerContext } from '../runtime/peer-context.ts';

/** After a freeze, queued offers have timed out at their diallers. Answering them would only block new dials. */
const MAX_AGE_MS = 5000;
/** An honest peer backs off after each failure. One that exceeds this rate is banned. */
const OFFER_RATE = { perSecond: 1, burst: 10 };

export class OfferReplayFilter {
  private readonly context: PeerContext;
  private readonly newest = new Map<PeerId, { dialledAtMs: number; bucket: TokenBucket }>();

  constructor(context: PeerContext) {
    this.context = context;
  }

  tryAccept(peerId: PeerId, dialledAtMs: number): boolean {
    const { meter, banList, platform, clock } = this.context;
    const newest = this.newest.get(peerId);
    if (clock.getTimeMs() - dialledAtMs > MAX_AGE_MS || dialledAtMs <= (newest?.dialledAtMs ?? 0)) {
      meter.drop('stale-signal');
      return false;
    }
    const bucket = newest?.bucket ?? new TokenBucket(OFFER_RATE.perSecond, OFFER_RATE.burst);
    this.newest.set(peerId, { dialledAtMs, bucket });
    if (bucket.tryConsume(1, platform.nowMs())) return true;
    banList.add(peerId, platform.nowMs());
    meter.drop('offender');
    return false;
  }

  evictExpired(oldestMs: number): void {
    for (const [peerId, { dialledAtMs }] of this.newest)
      if (dialledAtMs < oldestMs) this.newest.delete(peerId);
  }
}
