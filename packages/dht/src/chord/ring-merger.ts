/**
 * Merges rings. A member periodically has itself introduced to its closest preceding peer, starting from a
 * random neighbour. Within one ring that peer is its predecessor, and nothing changes. In another ring, that
 * peer adopts it as successor and introduces its previous successor onward, so the two rings interleave member
 * by member.
 */
import { nothing, peerId, type PeerId } from '@aoicast/base';
import { getPeerPosition } from '../key-space/key-position.ts';
import type { DhtNetwork } from '../rpc/dht-network.ts';
import type { RpcStub } from '../rpc/rpc-method.ts';
import type { ChordNode } from './chord-node.ts';
import { getPeerDistance } from './ring-neighbours.ts';

const MERGE_INTERVAL_MS = 1000;
/** A member introduces itself in one round of this many, or in every round while its predecessor has failed. */
const SELF_INTRODUCTION_ROUNDS = 8;

export class RingMerger {
  private readonly network: DhtNetwork;
  private readonly chord: ChordNode;
  /**
   * Bootstrap peers whose position is in the local primary range, so they are not in this ring. They need a
   * link.
   */
  foreignPeers: PeerId[] = [];
  private readonly introduceRpc: RpcStub<PeerId, void>;
  private nextRunAtMs = 0;
  private neighboursVersion = 0;

  constructor(network: DhtNetwork, chord: ChordNode) {
    this.network = network;
    this.chord = chord;
    this.introduceRpc = network.rpc.defineMethod({
      name: 'meet',
      request: peerId,
      response: nothing,
      authLevel: 'none',
      handle: (subject, from) => {
        network.router.addPathVia(subject, from.id);
        this.forwardIntroduction(subject);
      },
    });
  }

  introduce(subject: PeerId, to: PeerId): void {
    this.introduceRpc.sendNotification({ type: 'peer', id: to }, subject);
  }

  tick(nowMs: number): void {
    if (nowMs < this.nextRunAtMs) return;
    this.nextRunAtMs = nowMs + MERGE_INTERVAL_MS;
    const { chord } = this;
    const { port } = this.network.runtime;
    this.foreignPeers = (port.seniors() ?? []).filter(
      (id) => id !== chord.id && chord.primaryRange.has(getPeerPosition(id)),
    );

    const members = this.network.ringDistances.getNeighboursInState('member');
    // While the ring is changing, the neighbour lists lag, and every joiner would appear to be in another ring.
    const isStable = chord.ringNeighbours.version === this.neighboursVersion;
    this.neighboursVersion = chord.ringNeighbours.version;
    for (const member of isStable ? members : []) {
      const primary = chord.findPrimary(getPeerPosition(member));
      if (primary !== undefined && primary !== member) this.forwardIntroduction(member);
    }
    const first = members[Math.floor(port.random() * members.length)];
    const isDue = !chord.isPredecessorAlive || port.random() * SELF_INTRODUCTION_ROUNDS < 1;
    if (first && isDue) this.introduce(chord.id, first);
  }

  /** Each hop is strictly closer before `subject`, so forwarding terminates. */
  private forwardIntroduction(subject: PeerId): void {
    const { chord } = this;
    const { predecessors, successors } = chord.ringNeighbours;
    if (chord.memberState !== 'member' || subject === chord.id || successors.includes(subject)) return;
    const findClosestPreceding = (known: PeerId[]): PeerId | undefined =>
      known
        .filter(
          (peerId) =>
            peerId !== subject && getPeerDistance(peerId, subject) < getPeerDistance(chord.id, subject),
        )
        .sort((a, b) => getPeerDistance(a, subject) - getPeerDistance(b, subject))[0];
    const linked = [...this.network.ringDistances.getNeighboursInState('member'), ...chord.adjacentPeers];
    const next = findClosestPreceding(linked) ?? findClosestPreceding(predecessors.slice(0, 3));
    if (next) this.introduce(subject, next);
    else chord.considerSuccessor(subject);
  }
}
