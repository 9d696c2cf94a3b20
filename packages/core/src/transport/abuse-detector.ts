/**
 * The rate limits of one neighbour. Only what no honest peer does counts as abuse: an honest relay forwards
 * forged signatures and other peers' floods, so those are only dropped.
 */
import { TokenBucket, type PeerId } from '@aoicast/base';
import { countPackets } from '../metrics/traffic-meter.ts';

/** A record is one unit of work, and each packet on the wire ten. A busy link brings about 200 a second. */
const WORK_RATE = { perSecond: 10_000, burst: 100_000 };
const WORK_PER_PACKET = 10;

const MALFORMED_RATE = { perSecond: 1, burst: 20 };
/**
 * Signals, lookups, mismatch reports and ticket renewals, which cost signature checks or travel far. A new
 * peer's link carries about ten.
 */
const CONTROL_MESSAGE_RATE = { perSecond: 50, burst: 300 };
/**
 * Advertised peers whose tickets are outstanding. Frames hold too few routes for an honest link to come near
 * this.
 */
const MAX_UNVERIFIED_PEERS = 1024;
const MAX_SUSTAINED_UNVERIFIED_PEERS = 64;
const SUSTAINED_MS = 10_000;
/** After a bad signature, what this neighbour relays from that origin is dropped unchecked for this long. */
const ORIGIN_BLOCK_MS = 3000;

export class AbuseDetector {
  /** The link is to be closed, and the neighbour banned. */
  isAbusive = false;
  unverifiedCount = 0;
  private readonly work = new TokenBucket(WORK_RATE.perSecond, WORK_RATE.burst);
  private readonly controlMessages = new TokenBucket(
    CONTROL_MESSAGE_RATE.perSecond,
    CONTROL_MESSAGE_RATE.burst,
  );
  private readonly malformed = new TokenBucket(MALFORMED_RATE.perSecond, MALFORMED_RATE.burst);
  /** Since when many peers have been unverified, with no ticket for any. */
  private unverifiedSinceMs: number | undefined;
  private blockedUntilMs: Map<PeerId, number> | undefined;

  recordPacket(bytes: number, recordCount: number, nowMs: number): void {
    const work = recordCount + WORK_PER_PACKET * countPackets(bytes);
    if (!this.work.tryConsume(work, nowMs) || this.unverifiedCount > MAX_UNVERIFIED_PEERS)
      this.isAbusive = true;
  }

  recordMalformedPacket(nowMs: number): void {
    if (!this.malformed.tryConsume(1, nowMs)) this.isAbusive = true;
  }

  /** In a crowd with large states, tickets can be slow to follow, but they keep arriving. */
  recordVerifiedPeer(): void {
    this.unverifiedCount--;
    this.unverifiedSinceMs = undefined;
  }

  tryAcceptControlMessage(nowMs: number): boolean {
    return this.controlMessages.tryConsume(1, nowMs);
  }

  blockOrigin(origin: PeerId, nowMs: number): void {
    (this.blockedUntilMs ??= new Map()).set(origin, nowMs + ORIGIN_BLOCK_MS);
  }

  isOriginBlocked(origin: PeerId): boolean {
    return this.blockedUntilMs?.has(origin) ?? false;
  }

  tick(nowMs: number): void {
    if (this.unverifiedCount <= MAX_SUSTAINED_UNVERIFIED_PEERS) this.unverifiedSinceMs = undefined;
    else if (nowMs - (this.unverifiedSinceMs ??= nowMs) > SUSTAINED_MS) this.isAbusive = true;
    this.blockedUntilMs?.forEach((untilMs, origin, all) => nowMs > untilMs && all.delete(origin));
  }
}
