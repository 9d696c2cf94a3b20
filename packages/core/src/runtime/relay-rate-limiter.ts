/**
 * Keeps the traffic that other peers cause within the upload budget: relayed events, state and unicast, and
 * retransmissions. Each origin and each neighbour has its own quota, so a flood starves no other peer. Beyond
 * its quota, any peer may use the spare budget.
 */
import { TokenBucket } from '@aoicast/base';
import { PACKET_OVERHEAD_BYTES, type TrafficMeter } from '../metrics/traffic-meter.ts';
import type { DeliveryMode } from '../wire/peer-message.ts';

/** The quota as a fraction of the budget, and how many seconds of it accumulate for bursts. */
const QUOTA = { ratio: 0.25, burstSeconds: 4 };
const SPARE_SECONDS = 25;

/** The rest is for what cannot be counted here: keep-alives and SCTP retransmissions. */
const USABLE_RATIO = 0.95;

/** The local rate of events and state is a moving average over about this long. */
const LOCAL_RATE_WINDOW_MS = 2000;

/** A tracked peer, a link or a unicast session. Most never need a bucket. */
export interface QuotaAccount {
  quotaBucket: TokenBucket | undefined;
  readonly isOrigin?: boolean;
}

/** The part of a `Link` that the limiter sends on. */
export interface MessageSink {
  readonly hasMessages: boolean;
  sendMessage(message: Uint8Array, delivery: DeliveryMode): void;
}

export class RelayRateLimiter {
  private readonly budgetPerSecond: number;
  private readonly meter: TrafficMeter;
  private tickedAtMs: number;
  private spareBytes: number;
  /** Granted since the last tick, and so perhaps not yet counted as sent. */
  private grantedBytes = 0;
  private countedBytes = 0;
  private localBytesPerSecond = 0;

  constructor(budgetPerSecond: number, meter: TrafficMeter, tickedAtMs: number) {
    this.budgetPerSecond = budgetPerSecond;
    this.meter = meter;
    this.tickedAtMs = tickedAtMs;
    this.spareBytes = SPARE_SECONDS * budgetPerSecond;
  }

  /** `requester` is a neighbour that requests data of `account`. */
  tryAcquire(bytes: number, account: QuotaAccount, requester?: QuotaAccount): boolean {
    const nowMs = this.tickedAtMs;
    const bucket = this.getBucket(account);
    // Requesters cannot exhaust an origin's quota, and so cannot block the forwarding of its new events.
    const isWithinQuota =
      !requester ||
      (bucket.getAvailable(nowMs) > bucket.capacity / 2 &&
        this.getBucket(requester).tryConsume(bytes, nowMs));
    const charge = account.isOrigin ? bytes / this.originQuotaFactor : bytes;
    if (!(isWithinQuota && bucket.tryConsume(charge, nowMs)) && this.grantedBytes >= this.spareBytes)
      return false;
    this.grantedBytes += bytes;
    return true;
  }

  /** Returns false if the message is over the budget, and dropped. */
  trySend(
    link: MessageSink,
    message: Uint8Array,
    delivery: DeliveryMode,
    account: QuotaAccount,
    requester?: QuotaAccount,
  ): boolean {
    const isGranted = this.tryAcquire(computeCost(link, message, delivery), account, requester);
    if (isGranted) link.sendMessage(message, delivery);
    else this.meter.drop('over-budget');
    return isGranted;
  }

  /** The local peer's events and state are never refused. */
  sendLocal(link: MessageSink, message: Uint8Array, delivery: DeliveryMode): void {
    this.localBytesPerSecond += (1000 * computeCost(link, message, delivery)) / LOCAL_RATE_WINDOW_MS;
    link.sendMessage(message, delivery);
  }

  tick(nowMs: number): void {
    const earnedBytes = (USABLE_RATIO * this.budgetPerSecond * (nowMs - this.tickedAtMs)) / 1000 || 0;
    const spareBytes = this.spareBytes + earnedBytes - (this.meter.totalSentBytes - this.countedBytes);
    // A deficit is carried for a second, to compensate for the overshoot of a large message.
    this.spareBytes = Math.max(
      -this.budgetPerSecond,
      Math.min(SPARE_SECONDS * this.budgetPerSecond, spareBytes),
    );
    this.countedBytes = this.meter.totalSentBytes;
    this.grantedBytes = 0;
    this.localBytesPerSecond *= Math.exp((this.tickedAtMs - nowMs) / LOCAL_RATE_WINDOW_MS);
    this.tickedAtMs = nowMs;
  }

  /**
   * If the local game emits more than the budget allows, a peer that emits as much is not flooding. Dropping
   * its events would save nothing, since the children would request them again.
   */
  private get originQuotaFactor(): number {
    const excess = this.localBytesPerSecond / this.budgetPerSecond - (1 - QUOTA.ratio);
    return 1 + Math.max(0, excess) / QUOTA.ratio;
  }

  private getBucket(account: QuotaAccount): TokenBucket {
    const perSecond = QUOTA.ratio * this.budgetPerSecond;
    return (account.quotaBucket ??= new TokenBucket(perSecond, QUOTA.burstSeconds * perSecond));
  }
}

function computeCost(link: MessageSink, message: Uint8Array, delivery: DeliveryMode): number {
  const needsPacket = delivery !== 'paced' && !link.hasMessages;
  return message.length + (needsPacket ? PACKET_OVERHEAD_BYTES : 0);
}
