/**
 * Routes fragments to a peer or a key over open links, and never dials. Each hop goes to the neighbour nearest
 * the target in the key space, in either direction, so the game's links also serve as fingers. If two peers
 * cannot link, the reverse path of one's last packet serves the other as a tunnel.
 */
import { BoundedMap, encode, type PeerId } from '@aoicast/base';
import type { ServicePort } from '@aoicast/core';
import { getPeerPosition, getRingDistance } from '../key-space/key-position.ts';
import type { KeyRouting } from './key-routing.ts';
import { MAX_HOPS, packet, type PacketOfType, type Target } from './packet.ts';
import type { RingDistanceTable } from './ring-distance-table.ts';

/**
 * Enough to bypass a few failed or unlinkable peers, and few enough that a packet to a departed peer is soon
 * dropped.
 */
const MAX_BACKTRACKS = 6;
const MAX_PATHS = 2048;
const PATH_TTL_MS = 10_000;
/** A path younger than this is replaced only by one of equal or shorter length. */
const PATH_HOLD_MS = 1500;
/** Relayed packets are dropped and counted if the next link's send buffer exceeds this. */
const MAX_RELAY_BACKLOG_BYTES = 2 * 2 ** 20;

export interface DeliveryOptions {
  /** Not retransmitted if lost. Applies only between neighbours. */
  lossy?: boolean;
  /** Delayed in order to share a packet. Applies only between neighbours. */
  lazy?: boolean;
  /** Overrides the first hop with this neighbour, or with a random member if true. */
  alternateFirstHop?: PeerId | boolean;
}

type RoutedPacket = PacketOfType<'routed'>;

export class KeyRouter {
  private readonly port: ServicePort;
  private readonly ringDistances: RingDistanceTable;
  private readonly getRing: () => KeyRouting;
  /** `origin` is unverified unless `isDirect`. */
  private readonly deliver: (fragment: Uint8Array, origin: PeerId, isDirect: boolean) => void;
  /** When another peer's packet was last relayed. */
  relayedAtMs = -Infinity;
  /** Each path ends with its destination. */
  private readonly paths = new BoundedMap<PeerId, { hops: PeerId[]; learntAtMs: number }>(MAX_PATHS);

  constructor(
    port: ServicePort,
    ringDistances: RingDistanceTable,
    getRing: () => KeyRouting,
    deliver: (fragment: Uint8Array, origin: PeerId, isDirect: boolean) => void,
  ) {
    this.port = port;
    this.ringDistances = ringDistances;
    this.getRing = getRing;
    this.deliver = deliver;
  }

  get isRingReachable(): boolean {
    return this.ringDistances.isRingReachable;
  }

  isLocalTarget(target: Target): boolean {
    if (target.type === 'peer') return target.id === this.port.id;
    return target.type === 'key'
      ? this.getRing().primaryRange.has(target.position)
      : this.getRing().memberState === 'member';
  }

  isNeighbour(target: Target): boolean {
    return target.type === 'peer' && this.port.neighbours.has(target.id);
  }

  /** Returns false if there is no next hop. */
  send(
    target: Target,
    fragment: Uint8Array,
    { lossy, lazy, alternateFirstHop }: DeliveryOptions = {},
  ): boolean {
    if (target.type === 'peer' && this.isNeighbour(target)) {
      return this.port.send(target.id, encode(packet, { type: 'direct', fragment }), {
        reliable: !lossy,
        lazy,
      });
    }
    const routed: RoutedPacket = {
      type: 'routed',
      target,
      visitedPeers: [],
      route: [],
      backtrackCount: 0,
      fragment,
    };
    const [first] = alternateFirstHop === true ? this.sampleMembers(1) : [alternateFirstHop];
    return this.followRoute(routed, (first && this.getPath(first)) || []) || this.forward(routed);
  }

  /** Up to `count` neighbours that are ring members, from a random offset. */
  sampleMembers(count: number): PeerId[] {
    const members = this.ringDistances.getNeighboursInState('member');
    const first = Math.floor(this.port.random() * members.length);
    return [...members.splice(first), ...members].slice(0, count);
  }

  receive(from: PeerId, routed: RoutedPacket): void {
    routed.visitedPeers.push(from);
    if (this.isLocalTarget(routed.target)) {
      const [origin = from] = routed.visitedPeers;
      this.storePath(origin, routed.visitedPeers.reverse());
      this.deliver(routed.fragment, origin, false);
    } else if (routed.visitedPeers.length >= MAX_HOPS || !this.forward(routed)) {
      this.port.drop('no-route');
    } else {
      this.relayedAtMs = this.port.nowMs();
    }
  }

  getPath(peerId: PeerId): PeerId[] | undefined {
    if (this.port.neighbours.has(peerId)) return [peerId];
    const path = this.paths.get(peerId);
    return path && this.port.nowMs() - path.learntAtMs < PATH_TTL_MS ? path.hops : undefined;
  }

  /** `viaPeerId` has referred to `peerId`, and so probably has a path to it. */
  addPathVia(peerId: PeerId, viaPeerId: PeerId): void {
    const path = this.getPath(viaPeerId);
    if (path && !this.getPath(peerId)) this.storePath(peerId, [...path, peerId]);
  }

  private storePath(peerId: PeerId, path: PeerId[]): void {
    const hops = removeLoops([this.port.id, ...path]).slice(1, MAX_HOPS);
    const cached = this.paths.get(peerId);
    const learntAtMs = this.port.nowMs();
    if (cached && cached.hops.length < hops.length && learntAtMs - cached.learntAtMs < PATH_HOLD_MS) return;

    this.paths.set(peerId, { hops, learntAtMs });
  }

  private forward(routed: RoutedPacket): boolean {
    const { target, visitedPeers, route } = routed;
    const ring = this.getRing();
    const destination =
      target.type === 'key'
        ? ring.findPrimary(target.position)
        : target.type === 'peer'
          ? target.id
          : undefined;
    const isEligible =
      destination !== undefined && (target.type === 'peer' || !visitedPeers.includes(destination));
    if (isEligible && this.port.neighbours.has(destination))
      return this.sendToNeighbour(routed, destination, []);
    if (this.followRoute(routed, route)) return true;
    const isRevisit = visitedPeers.includes(this.port.id);
    if (isEligible && !isRevisit && this.followRoute(routed, this.getPath(destination) ?? [])) return true;

    if (target.type === 'anyMember' || ring.memberState !== 'member') {
      const next = this.ringDistances.getNextHopToRing((peerId) => !visitedPeers.includes(peerId));
      return next !== undefined && this.sendToNeighbour(routed, next, []);
    }
    const position = target.type === 'peer' ? getPeerPosition(target.id) : target.position;
    return this.forwardGreedily(routed, isEligible ? getPeerPosition(destination) : position);
  }

  /** Skips ahead to the last peer of `route` that has a usable link to the local peer. */
  private followRoute(routed: RoutedPacket, route: PeerId[]): boolean {
    const index = route.findLastIndex((peerId) => this.isLinkUsable(peerId));
    const next = route[index];
    return next !== undefined && this.sendToNeighbour(routed, next, route.slice(index + 1));
  }

  /** A leaving peer's links are all draining, but stay open until its key handoff ends. */
  private isLinkUsable(peerId: PeerId): boolean {
    const neighbour = this.port.neighbours.get(peerId);
    if (!neighbour?.doubtful) return neighbour !== undefined;
    return (
      this.getRing().memberState === 'leaving' ||
      this.ringDistances.neighbourBeacons.get(peerId)?.memberState === 'leaving'
    );
  }

  private forwardGreedily(routed: RoutedPacket, position: number): boolean {
    const { neighbours, id } = this.port;
    const tunnelled = this.getRing().adjacentPeers.filter((peerId) => !neighbours.has(peerId));
    let best: PeerId[] | undefined;
    let minDistance = Infinity;
    for (const peerId of [...neighbours.keys(), ...tunnelled]) {
      const distance = getRingDistance(getPeerPosition(peerId), position);
      if (distance >= minDistance || routed.visitedPeers.includes(peerId)) continue;
      const path = this.getPath(peerId);
      const isLinkUsable = path?.some((hop) => this.isLinkUsable(hop));
      if (isLinkUsable && (this.ringDistances.isMember(peerId) || tunnelled.includes(peerId))) {
        [best, minDistance] = [path, distance];
      }
    }
    if (minDistance >= getRingDistance(getPeerPosition(id), position)) routed.backtrackCount++;
    return best !== undefined && routed.backtrackCount <= MAX_BACKTRACKS && this.followRoute(routed, best);
  }

  private sendToNeighbour(routed: RoutedPacket, next: PeerId, route: PeerId[]): boolean {
    const backlog = this.port.neighbours.get(next)?.bufferedBytes ?? 0;
    if (routed.visitedPeers.length > 0 && backlog > MAX_RELAY_BACKLOG_BYTES) this.port.drop('over-limit');
    else this.port.send(next, encode(packet, { ...routed, route }));
    return true;
  }
}

function removeLoops(path: PeerId[]): PeerId[] {
  const hops: PeerId[] = [];
  for (const hop of path) {
    const earlierIndex = hops.indexOf(hop);
    if (earlierIndex < 0) hops.push(hop);
    else hops.length = earlierIndex + 1;
  }
  return hops;
}
