/**
 * Chord's ring (Stoica et al.), with Zave's corrections to stabilisation: a peer adopts a successor only once
 * that has responded, and takes its successor list in the same step; a predecessor is replaced only by a nearer
 * one, or after it times out. A ping is both `stabilize` and `notify`, and its response is a lease on the
 * sender's keys.
 */
import type { PeerId } from '@aoicast/base';
import { KeyRangeSet } from '../key-space/key-range-set.ts';
import { REPLICATION_FACTOR, type KeyRouting, type RingStorage } from '../routing/key-routing.ts';
import type { DhtNetwork } from '../rpc/dht-network.ts';
import type { ChordNode } from './chord-node.ts';
import { FingerTable } from './finger-table.ts';
import { RingJoiner } from './ring-joiner.ts';
import { RingMerger } from './ring-merger.ts';
import {
  computeReplicaRank,
  findPrimaryInLists,
  getPeerDistance,
  getRangeAfter,
  isBetweenPeers,
  NEIGHBOUR_LIST_LENGTH,
  trimNeighbourList,
  type RingNeighbours,
} from './ring-neighbours.ts';
import { RingPinger, type PingListener, type PingState } from './ring-pinger.ts';

const PING_INTERVAL_MS = 800;
/** Applies while a ping is unanswered or refused. Several retries fit in `FAILURE_TIMEOUT_MS`. */
const PING_RETRY_MS = 200;
/** After this the rest of the successor list is pinged, so that a live successor is known before one is needed. */
const SUSPECT_TIMEOUT_MS = 1600;
const FAILURE_TIMEOUT_MS = 2500;
/** Shorter than `FAILURE_TIMEOUT_MS` by more than two clocks can drift. */
const LEASE_MS = 2300;
/** How long a peer that has lost every successor searches for another, before it forms a ring of one. */
const SUCCESSOR_SEARCH_MS = 2000;
/** Long enough for a link to open through the server, at the second attempt. */
const TUNNEL_TIMEOUT_MS = 12_000;
/** After a long freeze the links are dead, and other members must not time out while new links open. */
const RESUME_GRACE_MS = 10_000;
/** A change of an adjacent peer blocks writes, so it is pushed at once. More distant changes are batched. */
const MIN_PUSH_INTERVAL_MS = { near: 50, far: 400 };

export class Chord implements ChordNode, PingListener {
  private readonly network: DhtNetwork;
  readonly storage: RingStorage;
  memberState: KeyRouting['memberState'] = 'joining';
  ringNeighbours: RingNeighbours = {
    version: 1,
    predecessors: [],
    successors: [],
    replicaStatus: new Uint8Array(),
  };
  primaryRange = KeyRangeSet.NONE;
  replicaRange = KeyRangeSet.NONE;
  forwardedRange = KeyRangeSet.NONE;
  leaseUntilMs = -Infinity;
  readonly id: PeerId;

  private readonly pinger: RingPinger;
  private readonly joiner: RingJoiner;
  private readonly merger: RingMerger;
  private readonly fingerTable: FingerTable;
  /** Peers that may be nearer than the successor, with the time at which to stop pinging them. */
  private readonly candidates = new Map<PeerId, number>();
  private lostSuccessorAtMs: number | undefined;
  private tickedAtMs: number;
  private lastPush = { ringNeighbours: this.ringNeighbours, atMs: -Infinity };

  constructor(network: DhtNetwork, storage: RingStorage) {
    this.network = network;
    this.storage = storage;
    const { port } = network.runtime;
    this.id = port.id;
    this.tickedAtMs = port.nowMs();
    this.pinger = new RingPinger(port, network.rpc, this);
    this.joiner = new RingJoiner(network, this);
    this.merger = new RingMerger(network, this);
    this.fingerTable = new FingerTable(network, this);
  }

  get predecessor(): PeerId | undefined {
    return this.ringNeighbours.predecessors[0];
  }

  get successor(): PeerId | undefined {
    const [next] = this.ringNeighbours.successors;
    const pingState = next && this.pinger.pingStates.get(next);
    return pingState && !pingState.hasLeft && pingState.ringNeighbours?.predecessors[0] === this.id
      ? next
      : undefined;
  }

  get isAlone(): boolean {
    return this.memberState === 'member' && this.adjacentPeers.length === 0;
  }

  get adjacentPeers(): PeerId[] {
    return [...this.ringNeighbours.successors.slice(0, 1), ...this.ringNeighbours.predecessors.slice(0, 1)];
  }

  get replicaCount(): number {
    return Math.min(
      REPLICATION_FACTOR,
      1 + Math.max(this.ringNeighbours.successors.length, this.ringNeighbours.predecessors.length),
    );
  }

  get meanRangeSize(): number {
    const { predecessors, successors } = this.ringNeighbours;
    const span =
      getPeerDistance(predecessors.at(-1) ?? this.id, this.id) +
      getPeerDistance(this.id, successors.at(-1) ?? this.id);
    return span / Math.max(1, predecessors.length + successors.length);
  }

  get isPredecessorAlive(): boolean {
    const pingState = this.predecessor && this.pinger.pingStates.get(this.predecessor);
    return !!pingState && !pingState.hasLeft && this.nowMs - pingState.pingReceivedAtMs < FAILURE_TIMEOUT_MS;
  }

  findPrimary(position: number): PeerId | undefined {
    return this.memberState === 'member'
      ? findPrimaryInLists(this.ringNeighbours, this.id, position)
      : undefined;
  }

  getReplicaRank(position: number): number {
    return computeReplicaRank(this.ringNeighbours.predecessors, this.id, position);
  }

  publishReplicaStatus(replicaStatus: Uint8Array): void {
    this.ringNeighbours = { ...this.ringNeighbours, version: this.ringNeighbours.version + 1, replicaStatus };
    void Promise.resolve().then(() => this.pushNeighbours());
  }

  getReplicaStatus(peerId: PeerId): Uint8Array | undefined {
    return this.pinger.pingStates.get(peerId)?.ringNeighbours?.replicaStatus;
  }

  createRing(): void {
    this.memberState = 'member';
    this.storage.onRingCreated();
    this.setNeighbours([], []);
  }

  /** `successor` has just made the local peer its predecessor, in `remote`. */
  joinRing(successor: PeerId, remote: RingNeighbours): void {
    this.memberState = 'member';
    const predecessors = [...remote.predecessors.slice(1), successor].slice(0, NEIGHBOUR_LIST_LENGTH - 1);
    const [predecessor = successor] = predecessors;
    Object.assign(this.pinger.getPingState(successor), {
      ringNeighbours: remote,
      pongReceivedAtMs: this.nowMs,
      wasLinked: this.network.runtime.port.neighbours.has(successor),
    });
    this.pinger.getPingState(predecessor).pingReceivedAtMs = this.nowMs;
    this.setNeighbours(predecessors, [successor, ...remote.successors]);
  }

  admitJoiner(joiner: PeerId): void {
    this.pinger.getPingState(joiner).pingReceivedAtMs = this.nowMs;
    const { predecessors, successors } = this.ringNeighbours;
    if (successors.length === 0) this.pinger.getPingState(joiner).pongReceivedAtMs = this.nowMs;
    this.replacePredecessor([joiner, ...predecessors], successors.length > 0 ? successors : [joiner]);
  }

  considerSuccessor(peerId: PeerId): void {
    if (
      peerId === this.id ||
      !this.isBetterSuccessor(peerId) ||
      this.candidates.size >= 2 * NEIGHBOUR_LIST_LENGTH
    )
      return;
    this.candidates.set(peerId, this.nowMs + PING_INTERVAL_MS);
    this.ping(peerId, 3 * PING_RETRY_MS);
  }

  handlePing(from: PeerId, pingState: PingState): void {
    const { predecessor } = this;
    const predecessors = [from, ...(pingState.ringNeighbours?.predecessors ?? [])];
    if (!pingState.ringNeighbours) return;
    if (from === predecessor) this.setNeighbours(predecessors, this.ringNeighbours.successors);
    else if (!predecessor || !this.isPredecessorAlive || isBetweenPeers(predecessor, from, this.id)) {
      this.replacePredecessor(predecessors, this.ringNeighbours.successors);
    }
    this.considerSuccessor(from);
  }

  handlePong(from: PeerId, { ringNeighbours }: PingState, pingedAtMs: number): void {
    if (!ringNeighbours) return;
    const [previous] = this.ringNeighbours.successors;
    if (from !== previous) {
      if (!this.isBetterSuccessor(from)) return;
      if (previous && this.isResponsive(previous)) this.merger.introduce(previous, from);
    }
    this.lostSuccessorAtMs = undefined;
    if (ringNeighbours.predecessors[0] === this.id) {
      this.leaseUntilMs = Math.max(this.leaseUntilMs, Math.min(pingedAtMs, this.nowMs) + LEASE_MS);
    }
    this.setNeighbours(this.ringNeighbours.predecessors, [from, ...ringNeighbours.successors]);
    for (const peerId of ringNeighbours.predecessors.filter((peerId) =>
      isBetweenPeers(this.id, peerId, from),
    )) {
      this.network.router.addPathVia(peerId, from);
      this.considerSuccessor(peerId);
    }
  }

  removePeer(peerId: PeerId): void {
    const { predecessors, successors } = this.ringNeighbours;
    if (this.memberState !== 'member' || ![...predecessors, ...successors].includes(peerId)) return;
    this.pinger.getPingState(peerId).hasLeft = true;
    this.stabilise(this.nowMs);
  }

  tick(nowMs: number): void {
    const frozenMs = nowMs - this.tickedAtMs;
    this.tickedAtMs = nowMs;
    if (frozenMs > PING_INTERVAL_MS)
      this.pinger.extendTimeouts(frozenMs + (frozenMs > FAILURE_TIMEOUT_MS ? RESUME_GRACE_MS : 0));
    this.joiner.tick(nowMs);
    if (this.memberState !== 'member') return;
    this.stabilise(nowMs);
    this.pushNeighbours();
    this.merger.tick(nowMs);
    this.network.runtime.port.hold([...this.fingerTable.getDesiredLinks(nowMs), ...this.merger.foreignPeers]);
    this.pinger.evictExpired(nowMs);
  }

  leave(): void {
    this.memberState = 'leaving';
    this.primaryRange = KeyRangeSet.NONE;
    this.network.runtime.port.hold([]);
    for (const peerId of new Set(this.adjacentPeers)) this.pinger.send('leave', peerId);
  }

  private get nowMs(): number {
    return this.network.runtime.port.nowMs();
  }

  private isResponsive(peerId: PeerId, timeoutMs = FAILURE_TIMEOUT_MS): boolean {
    const pingState = this.pinger.pingStates.get(peerId);
    return !!pingState && !pingState.hasLeft && this.nowMs - pingState.pongReceivedAtMs < timeoutMs;
  }

  /**
   * If a tunnelled successor stops responding together with most of the list, the tunnel has more probably
   * failed than the peers. Dropping them would split the ring of a connected world.
   */
  private hasFailed(next: PeerId): boolean {
    if (this.isResponsive(next)) return false;
    const { successors } = this.ringNeighbours;
    const silent = successors.filter(
      (peerId) => !this.isResponsive(peerId) && !this.pinger.getPingState(peerId).hasLeft,
    );
    const isTunnelLost = !this.pinger.getPingState(next).wasLinked && 2 * silent.length > successors.length;
    return !isTunnelLost || !this.isResponsive(next, TUNNEL_TIMEOUT_MS);
  }

  private isBetterSuccessor(peerId: PeerId): boolean {
    const [next] = this.ringNeighbours.successors;
    return !next || (peerId !== next && (this.hasFailed(next) || isBetweenPeers(this.id, peerId, next)));
  }

  private stabilise(nowMs: number): void {
    for (const [peerId, deadlineMs] of this.candidates) {
      if (nowMs > deadlineMs || !this.isBetterSuccessor(peerId)) this.candidates.delete(peerId);
      else this.ping(peerId, 3 * PING_RETRY_MS);
    }
    const [next, ...others] = this.ringNeighbours.successors;
    if (next) {
      const { unansweredCount } = this.pinger.getPingState(next);
      const isHealthy = unansweredCount === 0 && this.successor === next;
      this.ping(next, isHealthy ? PING_INTERVAL_MS : PING_RETRY_MS);
      if (this.isResponsive(next, SUSPECT_TIMEOUT_MS)) return;
      for (const peerId of others) this.ping(peerId, PING_INTERVAL_MS);
      if (!this.hasFailed(next)) return;
    } else if (!this.predecessor) return;
    this.findNewSuccessor(nowMs);
  }

  /** Called while the successor is considered failed. */
  private findNewSuccessor(nowMs: number): void {
    const { predecessors, successors } = this.ringNeighbours;
    const fallback = successors.find((peerId) => this.isResponsive(peerId, SUSPECT_TIMEOUT_MS));
    const remote = fallback && this.pinger.getPingState(fallback).ringNeighbours;
    if (remote) {
      this.lostSuccessorAtMs = undefined;
      this.setNeighbours(predecessors, [fallback, ...remote.successors]);
      return this.ping(fallback, 0);
    }
    this.lostSuccessorAtMs ??= nowMs;
    const members = this.network.ringDistances.getNeighboursInState('member');
    const known = [...successors, ...predecessors, ...members].filter(
      (id) => !this.pinger.getPingState(id).hasLeft,
    );
    const searchedMs = nowMs - this.lostSuccessorAtMs;
    if (searchedMs > PING_RETRY_MS) for (const peerId of known) this.ping(peerId, PING_INTERVAL_MS);
    if (known.length > 0 && (searchedMs < SUCCESSOR_SEARCH_MS || this.isPredecessorAlive)) return;
    this.lostSuccessorAtMs = undefined;
    this.setNeighbours([], []);
  }

  private ping(peerId: PeerId, minIntervalMs: number): void {
    const { pingSentAtMs, hasLeft } = this.pinger.getPingState(peerId);
    if (!hasLeft && this.nowMs - pingSentAtMs >= minIntervalMs) this.pinger.send('ping', peerId);
  }

  private replacePredecessor(predecessors: PeerId[], successors: PeerId[]): void {
    const previous = this.isPredecessorAlive ? this.predecessor : undefined;
    this.setNeighbours(predecessors, successors);
    if (previous) this.pinger.send('pong', previous);
  }

  private setNeighbours(newPredecessors: PeerId[], newSuccessors: PeerId[]): void {
    const { id, ringNeighbours } = this;
    const predecessors = trimNeighbourList(newPredecessors, (peerId) => getPeerDistance(peerId, id));
    const successors = trimNeighbourList(newSuccessors, (peerId) => getPeerDistance(id, peerId));
    const isSame =
      `${predecessors} ${successors}` === `${ringNeighbours.predecessors} ${ringNeighbours.successors}`;
    if (!isSame || this.primaryRange.isEmpty) {
      this.ringNeighbours = { ...ringNeighbours, predecessors, successors };
      this.primaryRange = getRangeAfter(predecessors[0], id);
      this.replicaRange = getRangeAfter(predecessors[REPLICATION_FACTOR - 1], id);
      this.forwardedRange = getRangeAfter(predecessors[REPLICATION_FACTOR - 2], id);
      this.publishReplicaStatus(ringNeighbours.replicaStatus);
      this.network.ringDistances.update(this.memberState);
    }
    this.storage.onRingChanged();
    this.joiner.admitNextJoiner();
  }

  /** Sends changed neighbour lists to both adjacent peers without waiting for the next ping. */
  private pushNeighbours(): void {
    const { ringNeighbours, nowMs, lastPush } = this;
    if (this.memberState !== 'member' || lastPush.ringNeighbours === ringNeighbours) return;
    const isFar =
      lastPush.ringNeighbours.replicaStatus === ringNeighbours.replicaStatus &&
      lastPush.ringNeighbours.predecessors[0] === ringNeighbours.predecessors[0] &&
      lastPush.ringNeighbours.successors[0] === ringNeighbours.successors[0];
    if (nowMs - lastPush.atMs < MIN_PUSH_INTERVAL_MS[isFar ? 'far' : 'near']) return;
    this.lastPush = { ringNeighbours, atMs: nowMs };
    const [next] = ringNeighbours.successors;
    if (next) this.ping(next, 0);
    if (this.predecessor && this.isPredecessorAlive) this.pinger.send('pong', this.predecessor);
  }
}
