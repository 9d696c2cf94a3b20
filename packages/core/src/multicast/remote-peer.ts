/** A peer as the game holds it in `world.peers`, and the smoothed motion behind it. */
import {
  ErrorSmoother,
  extrapolatePosition,
  SmoothedMotion,
  type Position,
  type Velocity,
} from '@aoicast/base';
import type { VisiblePeer } from '../runtime/listener.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import type { TrackedPeer } from './tracked-peer.ts';

const GET_PRESENTER = Symbol('getPresenter');

/**
 * Safe to log, spread and put behind a Proxy. A `#private` field would throw with a Proxy as the receiver, and
 * a deep Proxy would wrap the protocol's state through a plain field, so the presenter is held in a closure.
 */
class RemotePeer implements VisiblePeer {
  readonly id: string;
  readonly user: string | undefined;
  state: object;
  declare private readonly [GET_PRESENTER]: () => PeerPresenter;

  constructor(presenter: PeerPresenter, state: object) {
    this.id = presenter.peer.id;
    this.user = presenter.peer.signedState?.user;
    this.state = state;
    Object.defineProperty(this, GET_PRESENTER, { value: () => presenter, configurable: true });
  }

  get position(): Position {
    return this[GET_PRESENTER]().getPosition();
  }

  get velocity(): Velocity {
    return this[GET_PRESENTER]().getVelocity();
  }

  get ageMs(): number {
    return this[GET_PRESENTER]().getAgeMs();
  }

  get hops(): number {
    return this[GET_PRESENTER]().peer.hops;
  }
}

/** Computes the position that the game is shown for one peer. */
export class PeerPresenter {
  private readonly context: PeerContext;
  readonly peer: TrackedPeer;
  readonly remotePeer: RemotePeer;
  private readonly smoothedMotion: SmoothedMotion;
  private leftAtMs: number | undefined;

  constructor(context: PeerContext, peer: TrackedPeer, state: object) {
    this.context = context;
    this.peer = peer;
    this.smoothedMotion = new SmoothedMotion(peer.snapshot.motion);
    this.remotePeer = new RemotePeer(this, state);
  }

  getPosition(atMs = this.leftAtMs ?? this.context.platform.nowMs()): Position {
    return this.smoothedMotion.getPosition(this.context.clock.getExactTimeMs(atMs), atMs);
  }

  getVelocity(): Velocity {
    return this.smoothedMotion.getVelocity();
  }

  getAgeMs(): number {
    return Math.max(0, this.context.clock.getTimeMs() - this.peer.heartbeatMs);
  }

  updateMotion(snap: boolean, nowMs: number): void {
    const shown = this.getPosition(nowMs);
    const previous = this.smoothedMotion.motion;
    const { motion } = this.peer.snapshot;
    const actual = extrapolatePosition(motion, this.context.clock.getExactTimeMs(nowMs));
    const smoother = snap
      ? undefined
      : new ErrorSmoother(shown, actual, nowMs, motion.startMs - previous.startMs);
    this.smoothedMotion.applyCorrection(motion, smoother);
  }

  /** Whether the position has changed since the previous call. */
  hasMoved(nowMs: number): boolean {
    return this.smoothedMotion.hasMoved(nowMs);
  }

  freeze(nowMs: number): void {
    this.leftAtMs = nowMs;
  }
}
