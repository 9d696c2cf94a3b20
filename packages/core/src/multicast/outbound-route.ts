/**
 * The route to one peer, as advertised to one neighbour. It tracks what the neighbour has, and sends the
 * difference.
 */
import type { Writer } from '@aoicast/base';
import type { Link, Retransmittable } from '../transport/link.ts';
import { writeRecord, type Heartbeat, type RouteMetric, type SubscribeRecord } from '../wire/packet.ts';
import type { PeerSnapshot } from '../wire/peer-snapshot.ts';
import { computeShortId } from '../wire/short-id.ts';
import { computeDelta } from '../wire/snapshot-delta.ts';

/** How long an update that changes no displayed position may wait to share a frame. */
export const LAZY_DELAY_MS = 250;
/** Smaller changes of cost are not advertised. */
export const COST_TOLERANCE_MS = 30;
const ROUTE_FAILURE_COST_MS = 1000;
const NONE = -1;
/** Frames are numbered from 1. */
const ACKED = 0;

/** The state that only a subscribed route needs, which is one route in six. */
export class SubscriptionState {
  /** The newest state version that the neighbour has or will get. Undefined until its subscription says. */
  stateVersion: number | undefined;
  hops = 0;
  hasNewHeartbeat = false;
  snapshotFrame = NONE;
  sentRevision = NONE;
  /** The snapshot of that revision, if it was sent over this route. */
  sentSnapshot: PeerSnapshot | undefined;
}

/** An acknowledged, unsubscribed route, packed into an integer: twice its cost, plus 1 for low priority. */
export type PackedOutboundRoute = number;

export function isSubscribed(
  route: OutboundRoute | PackedOutboundRoute | undefined,
): route is OutboundRoute & { subscription: SubscriptionState } {
  return typeof route === 'object' && route.subscription !== undefined;
}

/** The part of a `TrackedPeer` that its outbound routes use. */
export interface OutboundRouteOwner {
  readonly id: string;
  readonly alias: number;
  readonly outboundRoutes: (OutboundRoute | PackedOutboundRoute | undefined)[];
  readonly hops: number;
  readonly advertisedCostMs: number;
  readonly heartbeatMs: number;
  readonly snapshot: PeerSnapshot;
  readonly revision: number;
}

export class OutboundRoute implements Retransmittable {
  private readonly peer: OutboundRouteOwner;
  readonly link: Link;
  isQueued = false;
  /** Set while the neighbour is subscribed. */
  subscription: SubscriptionState | undefined;
  private costMs = 0;
  private isLowPriority = false;
  // Frame numbers and revisions are recorded at send time, and reset if the frame is lost.
  private shortIdFrame = NONE;
  private metricFrame = NONE;
  private lastFrame = NONE;

  /** Call `advertise` next. */
  constructor(peer: OutboundRouteOwner, link: Link, isPushed: boolean) {
    this.peer = peer;
    this.link = link;
    if (isPushed) this.subscription = new SubscriptionState();
  }

  /** A packed route is unpacked into a new object on each call, until that object has something to send. */
  static get(peer: OutboundRouteOwner, link: Link): OutboundRoute | undefined {
    const stored = peer.outboundRoutes[link.index];
    if (typeof stored !== 'number') return stored;
    const route = new OutboundRoute(peer, link, false);
    route.costMs = stored >> 1;
    route.isLowPriority = (stored & 1) === 1;
    route.shortIdFrame = route.metricFrame = ACKED;
    return route;
  }

  advertise(costMs: number, isLowPriority: boolean, waitMs = LAZY_DELAY_MS): void {
    const riseMs = costMs - this.costMs;
    // A subscriber is sent the current cost, so an idle route is updated only for a large drop or a failure.
    const hasCostChanged = this.subscription
      ? Math.abs(riseMs) > COST_TOLERANCE_MS || this.peer.hops !== this.subscription.hops
      : riseMs < -2 * COST_TOLERANCE_MS || riseMs > ROUTE_FAILURE_COST_MS;
    if (!hasCostChanged && isLowPriority === this.isLowPriority && this.metricFrame !== NONE) return;
    this.costMs = costMs;
    this.isLowPriority = isLowPriority;
    this.invalidateMetric();
    if (this.subscription) this.link.queue(this, riseMs > ROUTE_FAILURE_COST_MS ? 0 : waitMs);
    else this.link.queueLowPriority(this, waitMs);
  }

  /** The peer has a newer heartbeat. */
  queueHeartbeat(waitMs: number): void {
    if (this.subscription) this.subscription.hasNewHeartbeat = true;
    this.link.queue(this, waitMs);
  }

  /** The neighbour switches to this route once it has seen its metric and a heartbeat. */
  subscribe({ stateVersion, revision }: SubscribeRecord): void {
    const subscription = (this.subscription = new SubscriptionState());
    subscription.stateVersion = stateVersion;
    subscription.sentRevision = revision ?? NONE;
    this.invalidateMetric();
    this.costMs = this.peer.advertisedCostMs;
    this.queueHeartbeat(0);
  }

  withdraw(): void {
    this.peer.outboundRoutes[this.link.index] = undefined;
    this.link.queue(this, this.subscription ? 0 : LAZY_DELAY_MS);
  }

  write(writer: Writer, frame: number): boolean {
    const { peer, subscription, link } = this;
    const current = peer.outboundRoutes[link.index];
    if (current !== this) {
      if (current === undefined) writeRecord(writer, { kind: 'withdraw', alias: peer.alias });
      return false;
    }

    this.lastFrame = frame;
    const isFirstRecord = this.shortIdFrame === NONE;
    if (isFirstRecord) this.shortIdFrame = frame;
    const metric = isFirstRecord || this.metricFrame === NONE ? this.buildMetric(frame) : undefined;
    const heartbeat =
      subscription && (isFirstRecord || subscription.hasNewHeartbeat)
        ? this.buildHeartbeat(subscription, frame, isFirstRecord)
        : undefined;
    const shortId = isFirstRecord ? computeShortId(peer.id, link.peerId) : undefined;
    if (metric || heartbeat)
      writeRecord(writer, { kind: 'route-update', alias: peer.alias, shortId, metric, heartbeat });
    return (
      isFirstRecord ||
      (heartbeat !== undefined && (metric ?? heartbeat.snapshot ?? heartbeat.delta) !== undefined)
    );
  }

  onLost(frame: number): void {
    const { subscription } = this;
    // The deltas that were sent after a lost snapshot cannot be decoded either.
    const isSnapshotLost = subscription !== undefined && frame <= subscription.snapshotFrame;
    const isUrgent = frame === this.shortIdFrame || isSnapshotLost;
    if (frame === this.shortIdFrame) this.shortIdFrame = NONE;
    if (frame === this.metricFrame) this.metricFrame = NONE;
    if (isSnapshotLost) [subscription.sentRevision, subscription.sentSnapshot] = [NONE, undefined];
    this.queueHeartbeat(isUrgent ? 0 : LAZY_DELAY_MS);
  }

  onAcked(frame: number): void {
    if (this.subscription || this.isQueued || frame !== this.lastFrame) return;
    const { outboundRoutes } = this.peer;
    if (outboundRoutes[this.link.index] === this)
      outboundRoutes[this.link.index] = (this.costMs << 1) | Number(this.isLowPriority);
  }

  private invalidateMetric(): void {
    this.metricFrame = NONE;
    this.peer.outboundRoutes[this.link.index] = this;
  }

  private buildMetric(frame: number): RouteMetric {
    const { hops } = this.peer;
    this.metricFrame = frame;
    if (this.subscription) this.subscription.hops = hops;
    return { costMs: this.costMs, hops, isLowPriority: this.isLowPriority };
  }

  private buildHeartbeat(subscription: SubscriptionState, frame: number, isFirstRecord: boolean): Heartbeat {
    const { heartbeatMs: worldMs, revision, snapshot } = this.peer;
    subscription.hasNewHeartbeat = false;
    // A snapshot can be corrected under the same revision, if a relay had falsified it.
    const isKnown =
      revision === subscription.sentRevision && snapshot === (subscription.sentSnapshot ?? snapshot);
    if (isKnown && !isFirstRecord) return { worldMs, revision, snapshot: undefined, delta: undefined };

    const base = isFirstRecord ? undefined : subscription.sentSnapshot;
    const delta =
      base && computeDelta(base, snapshot, (revision - subscription.sentRevision) & 0xff, worldMs);
    subscription.snapshotFrame = frame;
    subscription.sentRevision = revision;
    subscription.sentSnapshot = snapshot;
    return { worldMs, revision, snapshot: delta ? undefined : snapshot, delta };
  }
}
