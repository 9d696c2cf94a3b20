/**
 * The receiving half of AOI-cast: for each tracked peer, selects one parent among the neighbours that advertise
 * a route to it.
 *
 * A new parent is first a candidate, subscribed to alongside the old one. It takes over only by delivering a
 * newer heartbeat, or the same one from no deeper in the tree than the local peer. No descendant of the local
 * peer can do either, so no loop forms: this is Babel's feasibility condition (RFC 8966).
 */
import { isPlausible } from '@aoicast/base';
import type { PeerContext } from '../runtime/peer-context.ts';
import type { Link } from '../transport/link.ts';
import type { SignedHeartbeat } from '../wire/consistency.ts';
import { SELF_ALIAS, type Heartbeat, type RouteUpdateRecord } from '../wire/packet.ts';
import { isSameSnapshot, type PeerSnapshot } from '../wire/peer-snapshot.ts';
import { computeShortId, type ShortId } from '../wire/short-id.ts';
import { InboundRoute } from './inbound-route.ts';
import { isSubscribed } from './outbound-route.ts';
import type { PeerTable } from './peer-table.ts';
import { DEGRADED_COST_MS, HEARTBEAT_INTERVAL_MS, type TrackedPeer } from './tracked-peer.ts';

/** A route must be this much faster to justify a switch. */
const SWITCH_MARGIN_MS = 30;
/** Long enough for a candidate to deliver the peer's next heartbeat. */
const CANDIDATE_TIMEOUT_MS = HEARTBEAT_INTERVAL_MS + 400;
/** The interval between subscriptions to a stalled peer, each through another neighbour. */
const RETRY_MS = 400;
const AVOID_MS = 3000;
/** Makes a degraded link cost more than any healthy route. */
const DEGRADED_PENALTY_MS = 1000;
/** Two or three more hops are acceptable to relieve an overloaded relay. */
const OVERLOAD_PENALTY_MS = 200;
const STATE_TIMEOUT_MS = 1200;
/** Clocks differ by less than this. A heartbeat from further ahead would mask the valid ones. */
const MAX_AHEAD_MS = 1500;

export class ParentSelector {
  private readonly context: PeerContext;
  private readonly peers: PeerTable;
  /** `hasReappeared` is true if the peer was unknown, overdue or expired until this heartbeat. */
  private readonly onHeartbeat: (peer: TrackedPeer, previous: PeerSnapshot, hasReappeared: boolean) => void;
  /** A heartbeat has come directly from its origin, and the previous one was relayed. */
  private readonly onDirectHeartbeat: (peer: TrackedPeer) => void;
  /** By link index, and then by the advertiser's alias. */
  private readonly peersByAlias: ((TrackedPeer | undefined)[] | undefined)[] = [];

  constructor(
    context: PeerContext,
    peers: PeerTable,
    onHeartbeat: (peer: TrackedPeer, previous: PeerSnapshot, hasReappeared: boolean) => void,
    onDirectHeartbeat: (peer: TrackedPeer) => void,
  ) {
    this.context = context;
    this.peers = peers;
    this.onHeartbeat = onHeartbeat;
    this.onDirectHeartbeat = onDirectHeartbeat;
  }

  handleLinkOpened(link: Link): void {
    this.peersByAlias[link.index] = [];
  }

  handleLinkClosed(link: Link, nowMs: number): void {
    for (const alias of this.peersByAlias[link.index]?.keys() ?? [])
      this.handleWithdrawal(link, alias, nowMs);
    this.peersByAlias[link.index] = undefined;
  }

  handleWithdrawal(link: Link, alias: number, nowMs: number): void {
    const peersByAlias = this.peersByAlias[link.index];
    const peer = peersByAlias?.[alias];
    if (!peer) return;
    const route = peer.inboundRoutes[link.index];
    peersByAlias[alias] = peer.inboundRoutes[link.index] = undefined;
    if (typeof route !== 'object') return;
    if (peer.link === link) peer.link = undefined;
    if (peer.candidateParent === route) peer.candidateParent = undefined;
    if (peer.parent === route) peer.parent = undefined;
    if (route.isSubscribed) this.updateParent(peer, nowMs);
  }

  handleRouteUpdate(
    link: Link,
    { shortId, alias, metric, heartbeat }: RouteUpdateRecord,
    nowMs: number,
  ): void {
    const isFirst = shortId !== undefined;
    const route = isFirst ? this.addRoute(link, shortId, alias, nowMs) : this.findRoute(link, alias);
    const peer = this.peersByAlias[link.index]?.[alias];
    if (!route || !peer) return;
    if (metric) {
      const isWorse = metric.costMs > route.costMs || metric.isLowPriority;
      const isCheaper = metric.costMs + link.costMs < peer.costMs - SWITCH_MARGIN_MS;
      peer.hasRouteChange ||= route === peer.parent ? isWorse : isCheaper;
      route.updateMetric(metric);
    }
    if (heartbeat && !peer.hasLeft) this.handleHeartbeat(peer, route, heartbeat, isFirst, nowMs);
    if (isFirst && !peer.upstreamLink) this.updateParent(peer, nowMs);
  }

  updateParent(peer: TrackedPeer, nowMs: number): void {
    if (!this.shouldSubscribe(peer, nowMs)) {
      this.releaseRoute(peer, peer.parent);
      this.releaseRoute(peer, peer.candidateParent);
      peer.costMs = DEGRADED_COST_MS;
      return;
    }
    const isOverdue = peer.isAlive(nowMs) && peer.isOverdue(nowMs);
    this.updateCandidate(peer, isOverdue, nowMs);
    const { parent, candidateParent } = peer;
    // While a candidate is about to take over, the old cost is kept: updating the whole subtree would cost
    // more.
    if (isOverdue || (!candidateParent && (!parent || parent.link.isDegraded)))
      peer.costMs = DEGRADED_COST_MS;
    else if (parent) peer.costMs = parent.costMs + parent.link.costMs;
  }

  private updateCandidate(peer: TrackedPeer, isOverdue: boolean, nowMs: number): void {
    const { parent } = peer;
    const isStalled = !parent || peer.isOverdue(nowMs) || this.isStateLate(peer, nowMs);
    const waitedMs = nowMs - peer.candidateSinceMs;
    if (peer.candidateParent) {
      if (waitedMs < (isOverdue ? RETRY_MS : CANDIDATE_TIMEOUT_MS)) return;
      peer.candidateParent.avoidUntilMs = nowMs + AVOID_MS;
    } else if (
      parent &&
      (waitedMs < RETRY_MS ||
        !(isStalled || peer.hasRouteChange || parent.link.isDegraded || parent.link.isRemoteOverloaded))
    ) {
      return;
    }

    peer.hasRouteChange = false;
    const best = this.findBestRoute(peer, nowMs);
    const isBetter =
      best &&
      (isStalled || computeRouteMetric(best, nowMs) < computeRouteMetric(parent, nowMs) - SWITCH_MARGIN_MS);
    if (!isBetter || best !== peer.candidateParent) this.releaseRoute(peer, peer.candidateParent);
    if (isBetter) (peer.candidateParent = best).subscribe();
    if (isStalled) parent?.subscribe();
    if (isStalled || isBetter) peer.candidateSinceMs = nowMs;
  }

  private findRoute(link: Link, alias: number): InboundRoute | undefined {
    const peer = this.peersByAlias[link.index]?.[alias];
    return peer && InboundRoute.get(peer, link);
  }

  /** The route is stored on its peer by the first `updateMetric`, which the same record causes. */
  private addRoute(link: Link, shortId: ShortId, alias: number, nowMs: number): InboundRoute | undefined {
    const peersByAlias = this.peersByAlias[link.index];
    if (!peersByAlias || shortId === this.peers.localPeer.shortId) return undefined;
    const known = this.findRoute(link, alias);
    if (known && peersByAlias[alias]?.shortId === shortId) {
      // The neighbour may have withdrawn the route in a lost frame, which also ended the subscription.
      if (known.isSubscribed) known.subscribe();
      return known;
    }
    this.handleWithdrawal(link, alias, nowMs);
    const peer = this.peers.getOrAdd(shortId, link);
    if (!peer) return void this.context.meter.drop('over-limit');
    const replaced = InboundRoute.get(peer, link);
    if (replaced) this.handleWithdrawal(link, replaced.alias, nowMs);

    const route = new InboundRoute(peer, link, alias);
    peersByAlias[alias] = peer;
    if (alias === SELF_ALIAS && shortId === computeShortId(link.peerId, this.context.id)) {
      // Its ticket was verified during the dial.
      this.peers.identify(peer, link.peerId);
      if (peer.id === link.peerId) peer.link = link;
    }
    if (this.context.settings.forwarding.isPushBased) route.subscribe();
    return route;
  }

  /** The first signed heartbeat overrides all relayed ones, whatever their timestamps. */
  handleSignedHeartbeat(
    peer: TrackedPeer,
    link: Link,
    { heartbeatMs, revision, snapshot }: SignedHeartbeat,
    isFirst: boolean,
  ): void {
    const nowMs = this.context.platform.nowMs();
    if (!this.isValidHeartbeat(peer, heartbeatMs, snapshot, nowMs)) return;
    const route = InboundRoute.get(peer, link);
    const overridesRelays = isFirst && !peer.parent?.isDirect;
    const isNewer = heartbeatMs > peer.heartbeatMs;
    if (route?.isSubscribed) this.adoptIfFeasible(peer, route, heartbeatMs, snapshot, isNewer, nowMs);
    if (isNewer || overridesRelays) this.applyHeartbeat(peer, heartbeatMs, revision, snapshot, nowMs);
  }

  private handleHeartbeat(
    peer: TrackedPeer,
    route: InboundRoute,
    heartbeat: Heartbeat,
    isFirst: boolean,
    nowMs: number,
  ): void {
    const { worldMs: heartbeatMs, revision } = heartbeat;
    if (route.isDirect) this.context.clock.checkAgainstNeighbour(heartbeatMs, nowMs);
    const snapshot = (route.isSubscribed || route.isDirect) && route.resolveSnapshot(heartbeat);
    if (!snapshot || !this.isValidHeartbeat(peer, heartbeatMs, snapshot, nowMs)) return;
    // The stored heartbeat can be in the future only if the local clock has stepped back since.
    const isLater =
      heartbeatMs > peer.heartbeatMs || peer.heartbeatMs > this.context.clock.getTimeMs(nowMs) + MAX_AHEAD_MS;
    const isNewer = isLater && (route.isDirect || !peer.requiresSignature(heartbeatMs));

    if (route.isDirect && isFirst && route !== peer.parent)
      this.setParent(peer, route, snapshot.eventCount, nowMs);
    this.adoptIfFeasible(peer, route, heartbeatMs, snapshot, isNewer, nowMs);
    if (!isNewer) return;
    this.applyHeartbeat(peer, heartbeatMs, revision, snapshot, nowMs);
    if (route.isDirect && peer.isLastHeartbeatRelayed) this.onDirectHeartbeat(peer);
    peer.isLastHeartbeatRelayed = !route.isDirect;
  }

  /** Makes a candidate, or any route if there is no parent, the parent if it meets the feasibility condition. */
  private adoptIfFeasible(
    peer: TrackedPeer,
    route: InboundRoute,
    heartbeatMs: number,
    snapshot: PeerSnapshot,
    isNewer: boolean,
    nowMs: number,
  ): void {
    const isAsNew = heartbeatMs === peer.heartbeatMs && route.hops <= peer.hops;
    const isCandidate = route === peer.candidateParent || !peer.parent;
    if (isCandidate && (route.isDirect || isNewer || isAsNew))
      this.setParent(peer, route, snapshot.eventCount, nowMs);
    if (route === peer.parent) peer.hops = route.hops + 1;
  }

  private applyHeartbeat(
    peer: TrackedPeer,
    heartbeatMs: number,
    revision: number,
    snapshot: PeerSnapshot,
    nowMs: number,
  ): void {
    const previous = peer.snapshot;
    const hasReappeared = peer.isOverdue(nowMs) || !peer.isAlive(nowMs);
    // Outbound routes compare snapshots by identity, so an equal copy would be forwarded as a change.
    if (!isSameSnapshot(snapshot, previous)) peer.snapshot = snapshot;
    const hasState = peer.signedState && peer.signedState.version >= snapshot.stateVersion;
    peer.stateLateSinceMs = hasState ? undefined : (peer.stateLateSinceMs ?? nowMs);
    if (hasReappeared && !peer.isVisible && snapshot.stateVersion > (peer.signedState?.version ?? 1))
      peer.awaitedState = { version: snapshot.stateVersion, untilMs: nowMs + 2 * STATE_TIMEOUT_MS };
    peer.revision = revision;
    peer.recordHeartbeat(heartbeatMs, nowMs, this.context.clock.getTimeMs(nowMs));
    this.onHeartbeat(peer, previous, hasReappeared);
  }

  private setParent(peer: TrackedPeer, route: InboundRoute, eventCount: number, nowMs: number): void {
    const { parent } = peer;
    if (!parent && !peer.isVisible) peer.events.startAfter(eventCount);
    if (parent && (peer.isOverdue(nowMs) || this.isStateLate(peer, nowMs))) {
      parent.avoidUntilMs = nowMs + AVOID_MS;
    }
    // The subscription has returned the current cost, which the idle advertisement may have understated.
    if (!route.isDirect && computeRouteMetric(route, nowMs) >= computeRouteMetric(parent, nowMs))
      return this.releaseRoute(peer, route);
    this.releaseRoute(peer, parent);
    if (peer.candidateParent !== route) this.releaseRoute(peer, peer.candidateParent);
    peer.candidateParent = undefined;
    peer.parent = route;
    peer.costMs = route.costMs + route.link.costMs;
    if (!route.isSubscribed) route.subscribe();
  }

  private releaseRoute(peer: TrackedPeer, route: InboundRoute | undefined): void {
    if (!route) return;
    if (peer.parent === route) peer.parent = undefined;
    if (peer.candidateParent === route) peer.candidateParent = undefined;
    if (!this.context.settings.forwarding.isPushBased) route.unsubscribe();
  }

  private shouldSubscribe(peer: TrackedPeer, nowMs: number): boolean {
    // A route that outlasts a leave message may lead to a peer that has returned. Its signed state will show
    // that.
    if (peer.hasLeft && nowMs < peer.expiresAtMs) return false;
    if (peer.isNeeded && peer.isAlive(nowMs)) return true;
    return (
      peer.outboundRoutes.some(isSubscribed) ||
      InboundRoute.getAll(peer).some((route) => !route.isLowPriority)
    );
  }

  private isStateLate(peer: TrackedPeer, nowMs: number): boolean {
    return nowMs - (peer.stateLateSinceMs ?? nowMs) > STATE_TIMEOUT_MS;
  }

  private findBestRoute(peer: TrackedPeer, nowMs: number): InboundRoute | undefined {
    let best: InboundRoute | undefined;
    for (const route of InboundRoute.getAll(peer)) {
      if (route === peer.parent || (!route.isDirect && isSubscribed(peer.outboundRoutes[route.link.index])))
        continue;
      if (computeRouteMetric(route, nowMs) < computeRouteMetric(best, nowMs)) best = route;
    }
    return best;
  }

  private isValidHeartbeat(
    peer: TrackedPeer,
    heartbeatMs: number,
    snapshot: PeerSnapshot,
    nowMs: number,
  ): boolean {
    const { clock, settings, meter } = this.context;
    const worldMs = clock.getTimeMs(nowMs);
    const isValid =
      heartbeatMs <= worldMs + MAX_AHEAD_MS &&
      (snapshot === peer.snapshot || isPlausible(snapshot.motion, worldMs, settings.aoiRadius));
    if (!isValid) meter.drop('bad-heartbeat');
    return isValid;
  }
}

/** A direct link is never replaced by a relay that is merely faster, since no third peer can tamper with it. */
function computeRouteMetric(route: InboundRoute | undefined, nowMs: number): number {
  if (!route) return Infinity;
  const penaltyMs =
    (nowMs < route.avoidUntilMs ? AVOID_MS : 0) +
    (route.link.isDegraded ? DEGRADED_PENALTY_MS : 0) +
    (route.link.isRemoteOverloaded && !route.isDirect ? OVERLOAD_PENALTY_MS : 0);
  const costMs =
    route.costMs + route.link.costMs + penaltyMs + (route.isLowPriority ? 2 * SWITCH_MARGIN_MS : 0);
  return route.isDirect ? costMs - route.link.rttMs / 2 : costMs;
}
