/** The state of one peer whose updates are tracked. The local peer has such an entry too. */
import { getLength, quantizeMotion, type PeerId, type TokenBucket } from '@aoicast/base';
import type { SiteStats } from '../metrics/stats.ts';
import type { QuotaAccount } from '../runtime/relay-rate-limiter.ts';
import type { MovingPoint } from '../topology/tracking-range.ts';
import { computePerturbation, type Site } from '../topology/triangulation.ts';
import type { AbuseDetector } from '../transport/abuse-detector.ts';
import { RELAY_DELAY_MS, type Link } from '../transport/link.ts';
import type { PeerSnapshot } from '../wire/peer-snapshot.ts';
import type { ShortId } from '../wire/short-id.ts';
import { readTicket, type Ticket } from '../wire/ticket.ts';
import { EventBuffer } from './event-buffer.ts';
import type { InboundRoute, InboundRouteOwner, PackedInboundRoute } from './inbound-route.ts';
import type { OutboundRoute, OutboundRouteOwner, PackedOutboundRoute } from './outbound-route.ts';
import type { SignedState } from './signed-state.ts';

/** A peer sends a heartbeat at least this often. */
export const HEARTBEAT_INTERVAL_MS = 800;
/** After this, its route is degraded: it is advertised to no new neighbour, and a candidate parent is tried. */
const OVERDUE_MS = HEARTBEAT_INTERVAL_MS + 650;
/** After this, it has timed out. With the delay of its last heartbeat, that is within 5 s of its last packet. */
const HEARTBEAT_TIMEOUT_MS = 3800;
/** Measured from the origin's timestamp, so that a relayed stale heartbeat cannot extend `expiresAtMs`. */
const MAX_HEARTBEAT_AGE_MS = 4700;
/** The cost of a route that is degraded, or leads through one. Higher than that of any real path. */
export const DEGRADED_COST_MS = 4000;

/** Arrays that grew on demand would take twice the memory, and there are two for each peer. */
const INITIAL_ROUTE_CAPACITY = 22;

/** A placeholder until the first heartbeat. A peer is not alive before that, so nothing reads it. */
const EMPTY_SNAPSHOT: PeerSnapshot = {
  motion: quantizeMotion(0, { x: 0, y: 0 }, { x: 0, y: 0, z: 0 }),
  teleportCount: 0,
  eventCount: 0,
  eventsBeforeJump: 0,
  stateVersion: 0,
};

export class TrackedPeer implements QuotaAccount, Site, MovingPoint, InboundRouteOwner, OutboundRouteOwner {
  readonly shortId: ShortId;
  readonly alias: number;
  /** The open links, by index. */
  private readonly links: readonly (Link | undefined)[];
  /** Empty while the peer is unverified. */
  id: PeerId = '';
  /** The abuse detector of the link that first advertised it, for as long as it is unverified. */
  firstAdvertiser: AbuseDetector | undefined;

  /** The position as of the last `updatePosition`. */
  x = 0;
  y = 0;
  vx = 0;
  vy = 0;
  speed = 0;
  perturbationX = 0;
  perturbationY = 0;

  snapshot = EMPTY_SNAPSHOT;
  revision = -1;
  /** The time of its newest heartbeat, on the shared clock. That is its sequence number as well. */
  heartbeatMs = 0;
  /** When that heartbeat arrived. */
  receivedAtMs = 0;
  expiresAtMs = 0;
  /** That heartbeat came unsigned from a relay. */
  isLastHeartbeatRelayed = false;

  /** By link index: the routes to this peer that neighbours advertise, and those advertised to them. */
  readonly inboundRoutes = new Array<InboundRoute | PackedInboundRoute | undefined>(INITIAL_ROUTE_CAPACITY);
  readonly outboundRoutes = new Array<OutboundRoute | PackedOutboundRoute | undefined>(
    INITIAL_ROUTE_CAPACITY,
  );
  link: Link | undefined;
  parent: InboundRoute | undefined;
  /** A second subscription, which becomes the parent once it delivers a feasible heartbeat. */
  candidateParent: InboundRoute | undefined;
  candidateSinceMs = 0;
  hops = 0;
  costMs = DEGRADED_COST_MS;
  /** The cost that is advertised to neighbours. */
  advertisedCostMs = 0;
  /** A better parent may be available. */
  hasRouteChange = false;

  /** Its index in the current triangulation, or -1. */
  site = -1;
  /** The local peer needs its updates itself, rather than only to forward them. */
  isNeeded = true;

  signedState: SignedState | undefined;
  /** A later ticket than that of `signedState`, which no known server key has signed. */
  unverifiedTicket: Uint8Array | undefined;
  /** Since when its snapshot has referred to a newer state version than the stored one. */
  stateLateSinceMs: number | undefined;
  /**
   * Its state version when it was discovered. An older one may be cached here or at a relay, and it must not
   * enter with that.
   */
  awaitedState: { version: number; untilMs: number } | undefined;
  /** The newest state that passed validation. */
  state: object | undefined;
  readonly events = new EventBuffer();
  isVisible = false;
  /** It is about to leave, once its earlier events have been delivered. */
  pendingLeave: { finalSequence: number; earliestMs: number; latestMs: number } | undefined;

  /** Its newest signed heartbeat. */
  signedHeartbeat: { message: Uint8Array; heartbeatMs: number; untilMs: number } | undefined;
  /**
   * Its update count at the last consistency check, and at the one before, which every honest neighbour has
   * reached by now.
   */
  lastCheckedCount = 0;
  settledCount = 0;
  quotaBucket: TokenBucket | undefined;
  readonly isOrigin = true;
  /** Until this time, enough unicast data is queued for it to justify a direct link. */
  bulkUntilMs = 0;

  /** The epoch of its newest leave message, or -1. */
  leaveEpoch = -1;

  constructor(shortId: ShortId, alias: number, links: readonly (Link | undefined)[]) {
    this.shortId = shortId;
    this.alias = alias;
    this.links = links;
  }

  /** No ticket has proved its id. Until one does, it is not triangulated, dialled, visible or advertised. */
  get isUnverified(): boolean {
    return this.id === '';
  }

  /** It has sent a leave message, and no state of a later epoch shows that it has returned. */
  get hasLeft(): boolean {
    return this.leaveEpoch >= 0 && this.leaveEpoch >= (this.signedState?.epoch ?? 0);
  }

  /** The links on which a route to it is advertised. */
  getUpstreamLinks(): Link[] {
    return this.getLinksWith(this.inboundRoutes);
  }

  getAlternateLinks(): Link[] {
    return this.getUpstreamLinks().filter((link) => link !== this.parent?.link);
  }

  /** The links to which the local peer advertises it. */
  getDownstreamLinks(): Link[] {
    return this.getLinksWith(this.outboundRoutes);
  }

  identify(id: PeerId): void {
    this.firstAdvertiser?.recordVerifiedPeer();
    this.firstAdvertiser = undefined;
    this.id = id;
    this.perturbationX = computePerturbation(id, 0);
    this.perturbationY = computePerturbation(id, 1);
  }

  updatePosition(worldMs: number): void {
    const { motion } = this.snapshot;
    const seconds = (worldMs - motion.startMs) / 1000;
    this.x = motion.x + motion.vx * seconds;
    this.y = motion.y + motion.vy * seconds;
    this.vx = motion.vx;
    this.vy = motion.vy;
    this.speed = getLength(motion.vx, motion.vy);
  }

  recordHeartbeat(heartbeatMs: number, nowMs: number, worldMs: number): void {
    this.heartbeatMs = heartbeatMs;
    this.receivedAtMs = nowMs;
    this.expiresAtMs = nowMs + Math.min(HEARTBEAT_TIMEOUT_MS, MAX_HEARTBEAT_AGE_MS - (worldMs - heartbeatMs));
  }

  isAlive(nowMs: number): boolean {
    return nowMs < this.expiresAtMs && !this.hasLeft;
  }

  isOverdue(nowMs: number): boolean {
    return nowMs - this.receivedAtMs > OVERDUE_MS;
  }

  isReachable(nowMs: number): boolean {
    return this.parent !== undefined && this.isAlive(nowMs) && !this.isOverdue(nowMs);
  }

  /** Whether a relayed heartbeat with this timestamp must be signed. */
  requiresSignature(heartbeatMs: number): boolean {
    return this.signedHeartbeat !== undefined && heartbeatMs < this.signedHeartbeat.untilMs;
  }

  getTicket(): Ticket {
    if (!this.signedState)
      throw new Error('getTicket() was called before the signed state of the peer arrived.');
    return readTicket(this.signedState.ticket);
  }

  getStats(): SiteStats {
    const { id, x, y, costMs } = this;
    // The cost is that of forwarding onward, so it includes the wait for the next local frame.
    const delayMs = costMs < DEGRADED_COST_MS ? Math.max(0, costMs - RELAY_DELAY_MS) : undefined;
    return { peerId: id, x, y, via: this.upstreamLink?.peerId, delayMs };
  }

  /** The next hop toward it. */
  get upstreamLink(): Link | undefined {
    return (this.parent ?? this.candidateParent)?.link;
  }

  private getLinksWith(entries: readonly unknown[]): Link[] {
    return this.links.filter(
      (link, index): link is Link => link !== undefined && entries[index] !== undefined,
    );
  }
}
