/** A neighbour's advertised route to one peer, and the local subscription to it. */
import type { Writer } from '@aoicast/base';
import type { Link, Retransmittable } from '../transport/link.ts';
import { COST_STEP_MS, writeRecord, type Heartbeat, type RouteMetric } from '../wire/packet.ts';
import type { PeerSnapshot } from '../wire/peer-snapshot.ts';
import { applyDelta } from '../wire/snapshot-delta.ts';
import { LAZY_DELAY_MS } from './outbound-route.ts';

/**
 * A route that was never subscribed to, packed into an integer: 12 bits of alias, 7 of hops, 11 of cost and 1
 * of low priority. Four routes in five stay so, and as objects they would be a seventh of a peer's memory.
 */
export type PackedInboundRoute = number;

/** The part of a `TrackedPeer` that its inbound routes use. */
export interface InboundRouteOwner {
  readonly inboundRoutes: (InboundRoute | PackedInboundRoute | undefined)[];
  readonly link: Link | undefined;
  readonly parent: InboundRoute | undefined;
  readonly snapshot: PeerSnapshot;
  readonly revision: number;
  readonly signedState: { version: number } | undefined;
  getUpstreamLinks(): Link[];
}

export class InboundRoute implements Retransmittable {
  private readonly peer: InboundRouteOwner;
  readonly link: Link;
  readonly alias: number;
  isQueued = false;
  costMs = 0;
  hops = 0;
  isLowPriority = false;
  isSubscribed = false;
  /** The route has stalled, and is the last choice until this time. */
  avoidUntilMs = 0;
  /** The last snapshot received over this route, which is the base of the next delta. */
  private last: { revision: number; snapshot: PeerSnapshot } | undefined;

  constructor(peer: InboundRouteOwner, link: Link, alias: number) {
    this.peer = peer;
    this.link = link;
    this.alias = alias;
  }

  /** A packed route is unpacked into a new object on each call, until that object is subscribed. */
  static get(peer: InboundRouteOwner, link: Link): InboundRoute | undefined {
    const stored = peer.inboundRoutes[link.index];
    if (typeof stored !== 'number') return stored;
    const route = new InboundRoute(peer, link, stored >> 19);
    route.hops = (stored >> 12) & 0x7f;
    route.costMs = ((stored >> 1) & 0x7ff) * COST_STEP_MS;
    route.isLowPriority = (stored & 1) === 1;
    return route;
  }

  static getAll(peer: InboundRouteOwner): InboundRoute[] {
    return peer.getUpstreamLinks().map((link) => InboundRoute.get(peer, link) as InboundRoute);
  }

  get isDirect(): boolean {
    return this.link === this.peer.link;
  }

  updateMetric({ costMs, hops, isLowPriority }: RouteMetric): void {
    const { peer, link, isDirect } = this;
    this.costMs = costMs;
    this.hops = isDirect ? 0 : Math.max(1, hops);
    this.isLowPriority = isLowPriority;
    // A direct route delivers heartbeats without a subscription.
    peer.inboundRoutes[link.index] =
      isDirect || peer.inboundRoutes[link.index] === this
        ? this
        : (this.alias << 19) | (this.hops << 12) | ((costMs / COST_STEP_MS) << 1) | Number(isLowPriority);
  }

  /** Subscribing again makes the neighbour resend its full snapshot. */
  subscribe(): void {
    this.isSubscribed = true;
    this.peer.inboundRoutes[this.link.index] = this;
    // A switch away from a working parent can wait to share a frame.
    const { parent } = this.peer;
    this.link.queue(this, parent && parent !== this && !parent.link.isDegraded ? LAZY_DELAY_MS / 2 : 0);
  }

  unsubscribe(): void {
    this.isSubscribed = false;
    if (!this.isDirect) this.last = undefined;
    this.link.queue(this, Infinity);
  }

  /** The snapshot that a heartbeat carries or refers to. Undefined if it depends on one that was lost. */
  resolveSnapshot({ worldMs, revision, snapshot, delta }: Heartbeat): PeerSnapshot | undefined {
    const { last, peer } = this;
    if (delta && last?.revision === ((revision - delta.revisionGap) & 0xff))
      snapshot = applyDelta(last.snapshot, delta, worldMs);
    if (snapshot) return (this.last = { revision, snapshot }).snapshot;
    // This neighbour's own snapshot comes first: the one stored under that revision may be another relay's
    // forgery.
    if (revision === last?.revision) return last.snapshot;
    return revision === peer.revision ? peer.snapshot : undefined;
  }

  write(writer: Writer): boolean {
    const { alias, peer } = this;
    if (peer.inboundRoutes[this.link.index] !== this) return false;
    const stateVersion = peer.signedState?.version ?? 0;
    // Without a parent, the stored snapshot may be so old that its revision number has wrapped around.
    const revision = peer.parent && peer.parent !== this ? peer.revision : undefined;
    writeRecord(
      writer,
      this.isSubscribed
        ? { kind: 'subscribe', alias, stateVersion, revision }
        : { kind: 'unsubscribe', alias },
    );
    return this.isSubscribed;
  }

  onLost(): void {
    this.link.queue(this, this.isSubscribed ? 0 : Infinity);
  }
}
