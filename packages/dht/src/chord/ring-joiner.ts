/**
 * The Chord join: the primary of a peer's position admits it, or the peer creates the ring. A primary admits
 * one joiner at a time, and the next only when that one has its rows, so no key passes to a peer that lacks
 * them.
 */
import { boolean, peerId, struct, union, type PeerId, type ValueOf } from '@aoicast/base';
import { RetryLaterError } from '../dht-runtime.ts';
import { getPeerPosition, KEY_SPACE_SIZE } from '../key-space/key-position.ts';
import { KeyRangeSet } from '../key-space/key-range-set.ts';
import type { DhtNetwork } from '../rpc/dht-network.ts';
import type { RpcStub } from '../rpc/rpc-method.ts';
import type { ChordNode } from './chord-node.ts';
import { getPeerDistance, ringNeighboursCodec } from './ring-neighbours.ts';

/** Peers further from the ring wait for it to grow nearer, which keeps the initial tunnels short. */
const MAX_JOIN_HOPS = 4;
const JOIN_TIMEOUT_MS = 10_000;
const QUEUE_TIMEOUT_MS = 1500;
const MAX_WAITING_JOINERS = 256;
/** Long enough for the beacons of an existing ring to arrive over the open links. */
const BEACON_WAIT_MS = 600;
/**
 * How long a peer searches for an existing ring before it creates one: when all earlier peers have left, when
 * the server is offline, and when the server lists an earlier peer that is unreachable. Each later peer waits
 * `perRank` longer.
 */
const RING_SEARCH_TIMEOUT_MS = {
  bootstrapPeersLeft: 3000,
  serverOffline: 5000,
  bootstrapUnreachable: 12_000,
  perRank: 2000,
};
const BOOTSTRAP_REFRESH_MS = 2000;

const joinResponse = union({
  accepted: { successor: peerId, ringNeighbours: ringNeighboursCodec },
  prefetch: { from: peerId, replicaRange: KeyRangeSet.codec },
});
type JoinResponse = ValueOf<typeof joinResponse>;

export class RingJoiner {
  private readonly network: DhtNetwork;
  private readonly chord: ChordNode;
  private readonly joinRpc: RpcStub<{ hasPrefetched: boolean }, JoinResponse>;
  private readonly waitingJoiners = new Map<PeerId, () => void>();
  private isRequesting = false;
  private hasPrefetched = false;
  private hasArrived = false;
  private hasSeenEarlierPeer = false;
  private noRingSinceMs: number;
  private bootstrapRefreshedAtMs: number;
  private readonly jitterFactor: number;

  constructor(network: DhtNetwork, chord: ChordNode) {
    this.network = network;
    this.chord = chord;
    const { port } = network.runtime;
    this.noRingSinceMs = this.bootstrapRefreshedAtMs = port.nowMs();
    this.jitterFactor = port.random();
    this.joinRpc = network.rpc.defineMethod({
      name: 'join',
      request: struct({ hasPrefetched: boolean }),
      response: joinResponse,
      authLevel: 'signature',
      handlerTimeMs: QUEUE_TIMEOUT_MS,
      handle: ({ hasPrefetched }, from) =>
        hasPrefetched || !chord.storage.requiresPrefetch
          ? this.enqueueJoiner(from.id)
          : { type: 'prefetch', from: chord.id, replicaRange: chord.replicaRange },
    });
  }

  tick(nowMs: number): void {
    const { ringDistances, runtime } = this.network;
    if (this.chord.memberState !== 'joining') return this.admitNextJoiner();
    if (!ringDistances.isRingReachable) return this.waitForRing(nowMs);
    this.noRingSinceMs = nowMs;
    this.hasSeenEarlierPeer = true;
    if (ringDistances.hops <= MAX_JOIN_HOPS && !this.isRequesting)
      void runtime.ignoreNetworkErrors(this.requestJoin());
  }

  /**
   * Admits the joiner nearest the middle of the primary range first, so that many joiners need only a few
   * rounds.
   */
  admitNextJoiner(): void {
    const { chord, waitingJoiners } = this;
    if (waitingJoiners.size === 0) return;
    const canAdmit = chord.storage.canAdmit && (chord.isAlone || chord.isPredecessorAlive);
    for (const [joiner, release] of waitingJoiners)
      if (!chord.primaryRange.has(getPeerPosition(joiner))) this.releaseJoiner(joiner, release);
    if (!canAdmit) return;
    const middle = (chord.predecessor ? getPeerDistance(chord.predecessor, chord.id) : KEY_SPACE_SIZE) / 2;
    const getOffsetFromMiddle = (joiner: PeerId): number =>
      Math.abs(getPeerDistance(joiner, chord.id) - middle);
    const [first] = [...waitingJoiners.keys()].sort(
      (a, b) => getOffsetFromMiddle(a) - getOffsetFromMiddle(b),
    );
    if (first) chord.admitJoiner(first);
  }

  private releaseJoiner(joiner: PeerId, release: () => void): void {
    this.waitingJoiners.delete(joiner);
    release();
  }

  private async enqueueJoiner(joiner: PeerId): Promise<JoinResponse> {
    const { chord, waitingJoiners } = this;
    if (waitingJoiners.size >= MAX_WAITING_JOINERS || joiner === chord.id) throw new RetryLaterError();
    const released = new Promise<void>((release) => waitingJoiners.set(joiner, release));
    this.admitNextJoiner();
    await this.network.runtime.withTimeout(QUEUE_TIMEOUT_MS, released);
    waitingJoiners.delete(joiner);
    if (chord.predecessor !== joiner) throw new RetryLaterError();
    return { type: 'accepted', successor: chord.id, ringNeighbours: chord.ringNeighbours };
  }

  private async requestJoin(): Promise<void> {
    const { chord } = this;
    this.isRequesting = true;
    try {
      const target = { type: 'key', position: getPeerPosition(chord.id) } as const;
      const { hasPrefetched } = this;
      const response = await this.joinRpc.sendRequest(
        target,
        { hasPrefetched },
        { timeoutMs: JOIN_TIMEOUT_MS },
      );
      if (response.type === 'prefetch') {
        await chord.storage.prefetchRows(response.from, response.replicaRange);
        this.hasPrefetched = true;
        return;
      }
      const { successor, ringNeighbours } = response;
      for (const peerId of ringNeighbours.predecessors.slice(1, 2))
        this.network.router.addPathVia(peerId, successor);
      if (chord.memberState === 'joining')
        chord.joinRing(successor, { ...ringNeighbours, replicaStatus: ringNeighbours.replicaStatus.slice() });
    } finally {
      this.isRequesting = false;
    }
  }

  /**
   * The server lists the peers that opened the DHT first. The first of them creates the ring, and the rest link
   * to it.
   */
  private waitForRing(nowMs: number): void {
    const { port, world } = this.network.runtime;
    const bootstrapPeers = port.seniors();
    const others = bootstrapPeers?.filter((peerId) => peerId !== port.id) ?? port.acquaintances().slice(0, 3);
    if (nowMs - this.bootstrapRefreshedAtMs > BOOTSTRAP_REFRESH_MS) {
      this.bootstrapRefreshedAtMs = nowMs;
      port.refreshSeniors();
    }
    // A dial also fails if its peer leaves meanwhile. A peer that the server lists alone is not isolated from
    // anything.
    const isOnlyPeer = bootstrapPeers?.length === 1 && bootstrapPeers[0] === port.id;
    const isIsolated = world.status === 'isolated' && !isOnlyPeer;
    if (isIsolated) this.noRingSinceMs = nowMs;
    const noRingMs = nowMs - this.noRingSinceMs;
    this.hasArrived ||= !port.isArriving;
    if (noRingMs > BEACON_WAIT_MS)
      port.hold(port.neighbours.size === 0 || noRingMs > 4 * BEACON_WAIT_MS ? others : []);

    const rank = bootstrapPeers?.indexOf(port.id);
    this.hasSeenEarlierPeer ||= rank !== undefined && rank !== 0;
    if (!this.hasArrived || isIsolated || noRingMs < this.getSearchTimeoutMs(rank)) return;
    // Without the server, a ring may exist just beyond a neighbour that does not run the DHT.
    if (bootstrapPeers ?? world.stats().links.every(({ peerId }) => port.neighbours.has(peerId)))
      this.chord.createRing();
  }

  private getSearchTimeoutMs(rank: number | undefined): number {
    const { bootstrapPeersLeft, serverOffline, bootstrapUnreachable, perRank } = RING_SEARCH_TIMEOUT_MS;
    if (rank === undefined) return serverOffline + 2 * perRank * this.jitterFactor;
    if (rank === 0) return this.hasSeenEarlierPeer ? bootstrapPeersLeft : 0;
    return bootstrapUnreachable + perRank * (rank > 0 ? rank : 4 + 2 * this.jitterFactor);
  }
}
