/**
 * Chooses the peers to link to. The desired set is the Voronoi neighbours and the internal AOI (IAOI), as in
 * Genovali and Ricci. But a WebRTC link costs half a second and 6 kB, so dials are rate-limited and links
 * linger; a desired peer without a link is relayed by a neighbour meanwhile.
 */
import { getDistance } from '@aoicast/base';
import type { LocalTopology } from '../multicast/local-topology.ts';
import { isSubscribed } from '../multicast/outbound-route.ts';
import type { TrackedPeer } from '../multicast/tracked-peer.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import { computeSecondsInRange, KEEP_RADII } from '../topology/tracking-range.ts';
import type { Dialer } from '../transport/dialer.ts';
import type { Link } from '../transport/link.ts';
import type { LinkSet } from '../transport/link-set.ts';

/** The default IAOI: a group of up to this many others is a full mesh. */
const DEFAULT_IAOI_PEERS = 12;
/** With fewer links than this, desired peers inside the AOI are dialled regardless of the dial budget. */
const LOW_LINK_COUNT = 7;
/** With fewer than this, so are those outside it, and no link is drained. */
const MIN_LINKS = 3;
/** A direction is uncovered if no neighbour is within this many radii of the AOI's edge there. */
const COVER_RADII = 0.97;
/** A required neighbour in the AOI needs no urgent dial if it is at most this many hops away. */
const MAX_DETOUR_HOPS = 4;
const ARRIVAL_DIALS = 6;
/** The capacity of the dial token bucket. */
const MAX_DIAL_TOKENS = 2;
const MAX_OUTBOUND_DIALS = 8;
/** A dial that takes longer than this no longer counts as an expected link. */
const EXPECTED_DIAL_MS = 1500;
/** A link that neither end desires is closed once its peer is this far away. */
const LINGER_RADII = 2;
/** Time for the routes on a link to move off it. */
const DRAIN_MS = 950;
/** How long a link is exempt from draining after it opens, or after it proves to be the only route to a peer. */
const GRACE_MS = 2500;
/** Players turn, so a longer predicted time in range ranks no higher. */
const HORIZON_SECONDS = 12;

export class LinkPlanner {
  private readonly context: PeerContext;
  private readonly topology: LocalTopology;
  private readonly links: LinkSet;
  private readonly dialer: Dialer;
  private readonly dial: (peer: TrackedPeer, isUrgent: boolean) => boolean;
  /** The distance to the farthest peer of the IAOI. */
  iaoiRadius = 0;
  /** The local edges of the relative neighbourhood graph: the few Voronoi edges that keep the overlay connected. */
  requiredNeighbours: TrackedPeer[] = [];
  private desiredPeers = new Set<TrackedPeer>();
  private dialTokens = ARRIVAL_DIALS;
  private plannedAtMs: number;

  constructor(
    context: PeerContext,
    topology: LocalTopology,
    links: LinkSet,
    dialer: Dialer,
    dial: (peer: TrackedPeer, isUrgent: boolean) => boolean,
  ) {
    this.context = context;
    this.topology = topology;
    this.links = links;
    this.dialer = dialer;
    this.dial = dial;
    this.plannedAtMs = context.platform.nowMs();
  }

  /** After a jump, every link has to be replaced. */
  handleJump(): void {
    this.dialTokens = ARRIVAL_DIALS;
  }

  handleLinkOpened(link: Link, nowMs: number): void {
    if (this.context.settings.lingerLinks > 0) link.keepUntilMs = nowMs + GRACE_MS;
  }

  /** While `isSearching`, no link is drained, since any of them may be the route to the new position. */
  plan(nowMs: number, isSearching: boolean): void {
    const { dialsPerSecond } = this.context.settings;
    const newTokens =
      (dialsPerSecond * (1 - this.context.meter.overloadLevel) * (nowMs - this.plannedAtMs)) / 1000;
    this.dialTokens = Math.max(
      this.dialTokens,
      Math.min(MAX_DIAL_TOKENS, this.dialTokens + (newTokens || 0)),
    );
    this.plannedAtMs = nowMs;

    this.requiredNeighbours = this.findRequiredNeighbours(nowMs);
    const bulk = this.topology.sites.filter((peer) => nowMs < peer.bulkUntilMs);
    this.desiredPeers = new Set([...this.topology.voronoi, ...this.findIaoi(), ...bulk]);
    for (const link of this.links.all) {
      const peer = this.topology.getNeighbour(link);
      link.isDesiredLocally = !peer || isSearching || this.desiredPeers.has(peer);
    }
    this.dialDesiredPeers(nowMs);
    this.finishDraining(nowMs);
    this.startDraining(nowMs);
  }

  private findIaoi(): TrackedPeer[] {
    const { sites, mesh, localPeer, aoiRadius } = this.topology;
    const { iaoiRadius } = this.context.settings;
    if (iaoiRadius === 0) return [];
    let inside = sites.filter(
      (peer) => peer !== localPeer && getDistance(peer, localPeer) <= (iaoiRadius ?? aoiRadius),
    );
    if (iaoiRadius === undefined && inside.length > DEFAULT_IAOI_PEERS) {
      const separations = Float64Array.from(inside, ({ site }) => mesh.getSeparation(0, site)).sort();
      inside = inside.filter(
        ({ site }) => mesh.getSeparation(0, site) <= (separations[DEFAULT_IAOI_PEERS - 1] ?? 0),
      );
    }
    this.iaoiRadius = iaoiRadius ?? Math.max(0, ...inside.map((peer) => getDistance(peer, localPeer)));
    return inside;
  }

  /** A neighbour is required unless a linkable third peer is nearer to both ends than they are to each other. */
  private findRequiredNeighbours(nowMs: number): TrackedPeer[] {
    const { mesh, voronoi } = this.topology;
    const usable = voronoi.filter((peer) => peer.link ?? !this.dialer.backoff.isWaiting(peer.id, nowMs));
    return usable.filter(({ site }) => {
      const span = mesh.getSeparation(0, site);
      return !usable.some(
        (other) => Math.max(mesh.getSeparation(0, other.site), mesh.getSeparation(site, other.site)) < span,
      );
    });
  }

  private dialDesiredPeers(nowMs: number): void {
    const { localPeer, aoiRadius } = this.topology;
    const isUnlimited = this.context.settings.dialsPerSecond === Infinity;
    const recentDials = this.dialer.dials.filter((dial) => nowMs - dial.sinceMs < EXPECTED_DIAL_MS);
    let outboundDials = recentDials.filter((dial) => dial.isOutbound).length;
    let expectedLinks =
      this.links.all.filter((link) => !link.isDraining && !link.isDegraded).length + recentDials.length;

    for (const peer of this.rankCandidates(nowMs, expectedLinks)) {
      if (outboundDials >= MAX_OUTBOUND_DIALS && !isUnlimited) return;
      const isInAoi = getDistance(peer, localPeer) <= aoiRadius;
      const isUrgent = this.isUrgentDial(peer, isInAoi, expectedLinks, nowMs);
      const isExempt =
        isUnlimited || isUrgent || this.isExemptFromBudget(peer, isInAoi, expectedLinks, outboundDials);
      // Beyond the AOI, a link that is not required saves one hop for one peer, and its Delaunay edge soon
      // flips.
      const tokenCost = isExempt ? 0 : isInAoi ? 1 : MAX_DIAL_TOKENS;
      if (this.dialTokens < tokenCost || !this.dial(peer, isUrgent)) continue;
      this.dialTokens -= tokenCost;
      outboundDials++;
      expectedLinks++;
    }
  }

  /** An urgent dial is exempt from the budget, and may take a slot that the other end reserves. */
  private isUrgentDial(peer: TrackedPeer, isInAoi: boolean, expectedLinks: number, nowMs: number): boolean {
    if (nowMs < peer.bulkUntilMs) return true;
    // A push-based tree has no route around a missing Voronoi link.
    if (this.context.settings.forwarding.isPushBased && this.topology.voronoi.includes(peer)) return true;
    return (
      this.requiredNeighbours.includes(peer) &&
      (!isInAoi || peer.hops > MAX_DETOUR_HOPS || expectedLinks < LOW_LINK_COUNT)
    );
  }

  private isExemptFromBudget(
    peer: TrackedPeer,
    isInAoi: boolean,
    expectedLinks: number,
    outboundDials: number,
  ): boolean {
    if (!isInAoi) return expectedLinks < MIN_LINKS;
    return expectedLinks < LOW_LINK_COUNT || (outboundDials === 0 && this.isInUncoveredDirection(peer));
  }

  /**
   * Links drift, and may all end up on one side. Peers that approach from the other side are then never
   * advertised.
   */
  private isInUncoveredDirection(peer: TrackedPeer): boolean {
    const { localPeer, linked, aoiRadius } = this.topology;
    const scale = aoiRadius / getDistance(peer, localPeer);
    const edge = {
      x: localPeer.x + scale * (peer.x - localPeer.x),
      y: localPeer.y + scale * (peer.y - localPeer.y),
    };
    const covers = (other: TrackedPeer): boolean => getDistance(other, edge) < COVER_RADII * aoiRadius;
    return covers(peer) && !linked.some((other) => covers(other) && !other.isOverdue(this.plannedAtMs));
  }

  /** Those that will stay in range longest come first, and of those the nearest. */
  private rankCandidates(nowMs: number, expectedLinks: number): TrackedPeer[] {
    const { localPeer, aoiRadius, sites } = this.topology;
    const isDiallable = (peer: TrackedPeer): boolean =>
      !peer.link &&
      peer.isReachable(nowMs) &&
      !this.dialer.isLinkedOrDialling(peer.id) &&
      !this.dialer.backoff.isWaiting(peer.id, nowMs);
    let diallable = [...this.desiredPeers].filter(isDiallable);
    // If no desired peer can be linked to, any nearby peer serves as a relay.
    if (diallable.length === 0 && expectedLinks < Math.min(this.desiredPeers.size, LOW_LINK_COUNT / 2)) {
      diallable = sites.filter((peer) => peer !== localPeer && isDiallable(peer));
    }
    return diallable
      .map((peer) => ({
        peer,
        secondsInRange: Math.min(
          HORIZON_SECONDS,
          computeSecondsInRange(localPeer, peer, KEEP_RADII * aoiRadius),
        ),
        range: getDistance(peer, localPeer),
      }))
      .sort((a, b) => b.secondsInRange - a.secondsInRange || a.range - b.range)
      .map(({ peer }) => peer);
  }

  private startDraining(nowMs: number): void {
    const { localPeer, aoiRadius, linked } = this.topology;
    const activePeers = linked.filter(({ link }) => link && !link.isDraining);
    const drainingCount = this.links.all.filter((link) => link.isDraining).length;
    const freeCapacity = this.dialer.getFreeCapacity(false) + drainingCount;
    // Until the required links are open, the old ones keep the local peer connected.
    if (
      freeCapacity >= 0 &&
      !this.requiredNeighbours.every((peer) => peer.link ?? peer.hops <= MAX_DETOUR_HOPS)
    )
      return;
    if (activePeers.length <= MIN_LINKS && freeCapacity >= 0) return;

    const closable = activePeers.filter((peer) => nowMs >= (peer.link?.keepUntilMs ?? 0));
    const undesired = closable.filter(({ link }) => !link?.isDesiredLocally && !link?.isDesiredRemotely);
    const far = undesired.filter((peer) => getDistance(peer, localPeer) > LINGER_RADII * aoiRadius);
    const surplus =
      Math.max(activePeers.length - this.context.settings.lingerLinks, 1 - freeCapacity) - far.length;
    const near = surplus > 0 ? this.sortByRouteCount(undesired.filter((peer) => !far.includes(peer))) : [];
    const toDrain = [...far, ...near.slice(0, surplus)];
    // The slots reserved for urgent links are in use, so even a desired link must close.
    if (toDrain.length === 0 && freeCapacity < 0) {
      toDrain.push(
        ...this.sortByRouteCount(closable.filter((peer) => !this.requiredNeighbours.includes(peer))).slice(
          0,
          1,
        ),
      );
    }
    for (const { link } of toDrain) link?.setDraining(nowMs);
  }

  private finishDraining(nowMs: number): void {
    const waitMs = this.context.settings.lingerLinks > 0 ? DRAIN_MS : 0;
    for (const link of this.links.all) {
      if (link.drainingSinceMs === undefined || nowMs - link.drainingSinceMs < waitMs) continue;
      const peer = this.topology.getNeighbour(link);
      const isRelevant = peer && (peer.isVisible || this.topology.voronoi.includes(peer));
      const isOnlyRoute =
        (isRelevant && hasNoOtherRoute(peer)) ||
        this.topology.sites.some(
          (other) => other.upstreamLink === link && this.isUnlinkable(other) && hasNoOtherRoute(other),
        );
      if (isOnlyRoute && waitMs > 0) {
        link.setDraining(undefined);
        link.keepUntilMs = nowMs + GRACE_MS;
      } else {
        this.links.close(link);
      }
    }
  }

  /** A visible peer whose last dial failed ICE cannot be expected to get a direct link. */
  private isUnlinkable({ id, isVisible }: TrackedPeer): boolean {
    return isVisible && this.dialer.backoff.getLastStage(id) === 'connecting';
  }

  /** Fewest first, counting routes in both directions. That preserves the shortcuts across a crowd. */
  private sortByRouteCount(neighbours: TrackedPeer[]): TrackedPeer[] {
    const countRoutes = ({ link }: TrackedPeer): number =>
      this.topology.sites.filter(
        (peer) => link && (peer.upstreamLink === link || isSubscribed(peer.outboundRoutes[link.index])),
      ).length;
    return neighbours
      .map((peer) => ({ peer, routeCount: countRoutes(peer) }))
      .sort((a, b) => a.routeCount - b.routeCount)
      .map(({ peer }) => peer);
  }
}

function hasNoOtherRoute(peer: TrackedPeer): boolean {
  return peer.getUpstreamLinks().every((link) => link.isDraining);
}
