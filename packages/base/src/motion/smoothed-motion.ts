import type { ErrorSmoother } from './error-smoother.ts';
import { extrapolatePosition, type MotionState } from './motion-state.ts';
import type { Position, Velocity } from './position.ts';

/** The displayed motion of a remote object: its latest motion state, plus the fading error of the last correction. */
export class SmoothedMotion {
  motion: MotionState;
  private smoother: ErrorSmoother | undefined;
  private hasNewCorrection = false;

  constructor(motion: MotionState) {
    this.motion = motion;
  }

  get isAtRest(): boolean {
    return this.smoother === undefined && this.motion.exponent === undefined;
  }

  /** `worldTimeMs` is on the clock of `motion`, and `nowMs` on that of the smoother. */
  getPosition(worldTimeMs: number, nowMs: number): Position {
    const position = extrapolatePosition(this.motion, worldTimeMs);
    this.smoother?.apply(position, nowMs);
    return position;
  }

  getVelocity(): Velocity {
    const { vx: x, vy: y, vz, z } = this.motion;
    return z === undefined ? { x, y } : { x, y, z: vz };
  }

  /** Without a `smoother`, the position snaps to `motion`. */
  applyCorrection(motion: MotionState, smoother: ErrorSmoother | undefined): void {
    this.motion = motion;
    this.smoother = smoother;
    this.hasNewCorrection = true;
  }

  /** Whether the position has changed since the previous call. */
  hasMoved(nowMs: number): boolean {
    const hasMoved = this.hasNewCorrection || !this.isAtRest;
    this.hasNewCorrection = false;
    if (this.smoother?.isOver(nowMs)) this.smoother = undefined;
    return hasMoved;
  }
}
