import type { PeerId } from '@aoicast/base';
import type { KeyRouting, RingStorage } from '../routing/key-routing.ts';
import type { RingNeighbours } from './ring-neighbours.ts';

/** The local peer's ring state, as the joiner, the merger and the finger table use it. `Chord` implements it. */
export interface ChordNode extends KeyRouting {
  readonly id: PeerId;
  readonly storage: RingStorage;
  readonly ringNeighbours: RingNeighbours;
  readonly isPredecessorAlive: boolean;
  createRing(): void;
  joinRing(successor: PeerId, remote: RingNeighbours): void;
  /** Makes `joiner` the predecessor. */
  admitJoiner(joiner: PeerId): void;
  /** Pings `peerId` if it would be a better successor than the current one. */
  considerSuccessor(peerId: PeerId): void;
}
