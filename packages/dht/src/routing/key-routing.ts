/**
 * Key-based routing, as the other layers need it: the primary and the replicas of each key. `Chord` implements
 * it. So could any protocol that assigns each member one contiguous range of the key space.
 */
import type { PeerId } from '@aoicast/base';
import type { KeyRangeSet } from '../key-space/key-range-set.ts';

/** If a fifth of the peers fail at once, all eight replicas of a key are lost with probability 1 in 400,000. */
export const REPLICATION_FACTOR = 8;

export interface KeyRouting {
  readonly memberState: 'joining' | 'member' | 'leaving';
  /** The keys whose primary is the local peer. Empty unless it is a member. */
  readonly primaryRange: KeyRangeSet;
  /** The keys that the local peer stores, as primary or as replica. */
  readonly replicaRange: KeyRangeSet;
  /** The part of `replicaRange` that the successor also stores. */
  readonly forwardedRange: KeyRangeSet;
  /** The only peer whose chain writes are accepted. It changes before the local peer claims any of its keys. */
  readonly predecessor: PeerId | undefined;
  /** The first replica of `primaryRange`. Undefined unless that peer has the local one as its predecessor. */
  readonly successor: PeerId | undefined;
  readonly isAlone: boolean;
  /** Until this time on the local clock, the successor will not take over `primaryRange`. */
  readonly leaseUntilMs: number;
  /** The successor and predecessor, which are always routable, through a tunnel if necessary. */
  readonly adjacentPeers: readonly PeerId[];
  /** How many peers store each key: `REPLICATION_FACTOR`, or every member of a smaller ring. */
  readonly replicaCount: number;
  /** The mean size of the primary ranges of nearby members. Zero while none is known. */
  readonly meanRangeSize: number;
  /** Undefined if `position` is beyond the neighbour lists. */
  findPrimary(position: number): PeerId | undefined;
  /** How many known peers precede the local one in the replica chain of `position`. */
  getReplicaRank(position: number): number;
  /** Sets a few opaque bytes that are kept up to date at the predecessor and successor. */
  publishReplicaStatus(replicaStatus: Uint8Array): void;
  getReplicaStatus(peerId: PeerId): Uint8Array | undefined;
  tick(nowMs: number): void;
  /** Called when `peerId` has announced that it is leaving. */
  removePeer(peerId: PeerId): void;
  leave(): void;
}

/** The callbacks from the routing protocol to the store above it. */
export interface RingStorage {
  /** The local peer has created a ring, so no rows exist elsewhere. */
  onRingCreated(): void;
  /** A property of `KeyRouting` has changed. Called before any further message is handled. */
  onRingChanged(): void;
  /**
   * Whether the local peer and its predecessor both have their rows, so that a joiner may be inserted between
   * them.
   */
  readonly canAdmit: boolean;
  /** Whether a joiner should copy the rows before it joins, since writes are blocked while a member copies them. */
  readonly requiresPrefetch: boolean;
  prefetchRows(from: PeerId, replicaRange: KeyRangeSet): Promise<void>;
}
