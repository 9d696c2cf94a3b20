/** The sending half of AOI-cast: advertises and withdraws routes, and forwards updates to their subscribers. */
import { computeDivergenceMs, getDistance, type MotionState } from '@aoicast/base';
import type { PeerContext } from '../runtime/peer-context.ts';
import type { Link } from '../transport/link.ts';
import { MAX_COST_MS, MAX_HOPS, type SubscribeRecord } from '../wire/packet.ts';
import { encodePeerMessage } from '../wire/peer-message.ts';
import type { ForwardingPolicy } from './forwarding-policy.ts';
import { UPDATE_INTERVAL_MS, type LocalTopology } from './local-topology.ts';
import { COST_TOLERANCE_MS, isSubscribed, LAZY_DELAY_MS, OutboundRoute } from './outbound-route.ts';
import type { PeerTable } from './peer-table.ts';
import { DEGRADED_COST_MS, type TrackedPeer } from './tracked-peer.ts';

/** Added to the advertised cost of a peer that is tracked only for others. */
const UNNEEDED_COST_MS = 100;
/** At full overload, a change of motion at the edge of the receiver's AOI is delayed this much more. */
const OVERLOAD_DELAY_MS = 600;
/** A change of motion may be delayed until the receiver's error is this fraction of its distance from the peer. */
const APPARENT_ERROR = 0.002;
/** Each further hop adds less delay, so that the sum stays well below the timeout. */
const BASE_DELAY_MS = 350;
const DELAY_STEP_PER_HOP_MS = 50;
/** Existing and unlikely routes are evaluated in only one update of this many. */
const FULL_SCAN_INTERVAL = 3;
/** On a new link, the end that is nearer to a peer gets this long to advertise it first. */
const NEW_LINK_MS = 600;

export class RouteAdvertiser {
  private readonly context: PeerContext;
  private readonly peers: PeerTable;
  private readonly topology: LocalTopology;
  private readonly policy: ForwardingPolicy;
  private round = 0;

  constructor(context: PeerContext, peers: PeerTable, topology: LocalTopology, policy: ForwardingPolicy) {
    this.policy = policy;
    this.context = context;
    this.peers = peers;
    this.topology = topology;
  }

  /** The local peer's heartbeats are sent on every link without a subscription, and serve as its keep-alive. */
  handleLinkOpened(link: Link): void {
    new OutboundRoute(this.peers.localPeer, link, true).advertise(0, false, 0);
  }

  handleLinkClosed(link: Link): void {
    this.peers.localPeer.outboundRoutes[link.index] = undefined;
    for (const peer of this.peers.others) peer.outboundRoutes[link.index] = undefined;
  }

  /** Brings the advertised routes in line with the topology. */
  updateRoutes(nowMs: number): void {
    this.round++;
    for (const peer of this.peers.others) {
      this.updatePeerRoutes(peer, (this.round + peer.alias) % FULL_SCAN_INTERVAL === 0, nowMs);
    }
  }

  updatePeerRoutes(peer: TrackedPeer, isFullScan: boolean, nowMs: number): void {
    if (!peer.isAlive(nowMs) || !peer.upstreamLink || peer.hops >= MAX_HOPS || peer.isUnverified) {
      for (const link of peer.getDownstreamLinks()) OutboundRoute.get(peer, link)?.withdraw();
      return;
    }
    const costMs = Math.min(MAX_COST_MS, peer.costMs + (peer.isNeeded ? 0 : UNNEEDED_COST_MS));
    isFullScan ||= Math.abs(costMs - peer.advertisedCostMs) > COST_TOLERANCE_MS;
    if (isFullScan) peer.advertisedCostMs = costMs;
    for (const neighbour of this.topology.linked) {
      const { link } = neighbour;
      if (!link || peer === neighbour) continue;
      if (peer.outboundRoutes[link.index] === undefined) {
        const isNew = nowMs - link.openedAtMs < NEW_LINK_MS;
        this.advertiseIfUseful(peer, neighbour, link, isNew ? link.isFromNewPeer : isFullScan);
      } else if (isFullScan || this.policy.isPushBased) {
        const route = OutboundRoute.get(peer, link);
        if (route) this.updateRoute(peer, route, neighbour);
      }
    }
  }

  handleSubscribe(link: Link, subscription: SubscribeRecord): void {
    const peer = this.peers.getByAlias(subscription.alias);
    const route = peer && OutboundRoute.get(peer, link);
    if (!route) return;
    route.subscribe(subscription);
    this.sendState(peer, route, link);
    if (peer.signedHeartbeat && peer.requiresSignature(peer.heartbeatMs))
      this.context.relayLimiter.trySend(link, peer.signedHeartbeat.message, 'paced', peer, link);
  }

  handleUnsubscribe(link: Link, alias: number): void {
    const peer = this.peers.getByAlias(alias);
    const route = peer?.outboundRoutes[link.index];
    if (typeof route === 'object' && peer !== this.peers.localPeer) route.subscription = undefined;
  }

  /** `previous` is the motion state that the children have been extrapolating, if it has changed. */
  forwardHeartbeat(peer: TrackedPeer, previous: MotionState | undefined): void {
    const { meter, settings } = this.context;
    const lazyMs = settings.usesDeadReckoning
      ? Math.max(0, Math.min(LAZY_DELAY_MS, BASE_DELAY_MS - DELAY_STEP_PER_HOP_MS * peer.hops))
      : 0;
    const isRoutine = !previous && meter.overloadLevel === 0;
    for (const route of peer.outboundRoutes) {
      if (!isSubscribed(route)) continue;
      const child = isRoutine ? undefined : this.topology.getNeighbour(route.link);
      const range = child ? getDistance(child, peer) : 0;
      const divergenceMs = previous
        ? computeDivergenceMs(previous, peer.snapshot.motion, APPARENT_ERROR * range, peer.heartbeatMs)
        : Infinity;
      const distanceRatio = Math.min(1, 0.25 + range / settings.aoiRadius);
      route.queueHeartbeat(
        Math.round(Math.min(lazyMs, divergenceMs) + meter.overloadLevel * distanceRatio * OVERLOAD_DELAY_MS),
      );
    }
  }

  forwardState(peer: TrackedPeer): void {
    for (const route of peer.outboundRoutes) if (isSubscribed(route)) this.sendState(peer, route);
  }

  /** Resends the current state, to carry a renewed ticket that came without a new one. */
  forwardTicket(peer: TrackedPeer): void {
    for (const route of peer.outboundRoutes)
      if (isSubscribed(route) && route.subscription.stateVersion) route.subscription.stateVersion = 0;
    this.forwardState(peer);
  }

  /** If the rate limiter refuses the message, the child finds the state overdue and subscribes again. */
  private sendState(peer: TrackedPeer, { subscription, link }: OutboundRoute, requester?: Link): void {
    const { id, signedState } = peer;
    if (
      !signedState ||
      subscription?.stateVersion === undefined ||
      subscription.stateVersion >= signedState.version
    )
      return;
    const ticket = subscription.stateVersion < signedState.ticketSince ? signedState.ticket : undefined;
    const message = encodePeerMessage({ kind: 'state', origin: id, ticket, signed: signedState.signed });
    const { relayLimiter } = this.context;
    if (peer === this.peers.localPeer && !requester) relayLimiter.sendLocal(link, message, 'paced');
    else if (!relayLimiter.trySend(link, message, 'paced', peer, requester)) return;
    subscription.stateVersion = signedState.version;
  }

  private advertiseIfUseful(
    peer: TrackedPeer,
    neighbour: TrackedPeer,
    link: Link,
    isFullScan: boolean,
  ): void {
    if (peer.costMs >= DEGRADED_COST_MS || link.isDegraded || this.isUpstream(peer, link)) return;
    // An overloaded peer still advertises routes that no other may have, but only in a full scan.
    if (this.context.meter.isOverloaded && !isFullScan) return;
    if (!this.policy.shouldAdvertise(peer, neighbour, this.topology, isFullScan)) return;
    if (!this.policy.isRelevant(this.topology, peer, neighbour, false)) return;
    const route = new OutboundRoute(peer, link, this.policy.isPushBased);
    // A route that is advertised ahead of need can wait to share a frame: the slower the peers move, the
    // longer.
    const isEarly = getDistance(peer, neighbour) > this.topology.aoiRadius;
    route.advertise(
      peer.advertisedCostMs,
      false,
      isEarly ? (this.topology.updateIntervalMs - UPDATE_INTERVAL_MS.min) / 2 : 0,
    );
  }

  private updateRoute(peer: TrackedPeer, route: OutboundRoute, neighbour: TrackedPeer): void {
    const { link } = route;
    const isRelevant = this.policy.isRelevant(this.topology, peer, neighbour, true);
    if (this.isUpstream(peer, link) || (!isRelevant && (this.policy.isPushBased || !route.subscription)))
      route.withdraw();
    else route.advertise(peer.advertisedCostMs, !isRelevant);
  }

  /** Split horizon: advertising a route back to its upstream could only create a loop. */
  private isUpstream(peer: TrackedPeer, link: Link): boolean {
    return link === peer.upstreamLink && !this.policy.isPushBased;
  }
}
