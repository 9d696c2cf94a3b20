import type { PeerId, Position, Velocity } from '@aoicast/base';
import type { Status } from '../metrics/stats.ts';

export type LeaveReason = 'range' | 'quit' | 'timeout';

/** A peer in `world.peers`. It is updated until it leaves, and then keeps its last position. */
export interface VisiblePeer {
  readonly id: PeerId;
  readonly user: string | undefined;
  readonly state: object;
  readonly position: Position;
  readonly velocity: Velocity;
  readonly ageMs: number;
  readonly hops: number;
}

/** An event, message or request that has passed validation. */
export interface Incoming {
  type: string;
  data: unknown;
  /** `data` as it was encoded. It may be a view of a larger packet. */
  payload: Uint8Array;
  sentAtMs: number;
}

/**
 * The protocol's callbacks to the game. For each peer, `enter` and `leave` alternate, and all else falls
 * between them. No method may throw.
 */
export interface Listener {
  /** Called on every tick after the join. */
  tick(nowMs: number): void;
  enter(peer: VisiblePeer): void;
  /** Most games read positions every frame instead, and then no `move` events are computed. */
  hasMoveHandler(): boolean;
  move(id: PeerId): void;
  state(id: PeerId): void;
  event(id: PeerId, incoming: Incoming, delivery: 'unreliable' | 'event' | 'message'): void;
  gap(id: PeerId, missed: number): void;
  leave(id: PeerId, reason: LeaveReason): void;
  /** Resolves to the response, or to undefined if the game has no handler for the type by `expiresAtMs`. */
  request(id: PeerId, incoming: Incoming, expiresAtMs: number): Promise<{ data: unknown } | undefined>;
  status(status: Status, reason: string | undefined): void;
}
