/**
 * Infers motion states from a game's `move` calls. Games pass only positions, at any rate and with any jitter,
 * step across tiles, and stop by no longer calling; so the velocity estimate is conservative.
 */
import {
  MAX_SPEED_RADII,
  quantizeMotion,
  extrapolatePosition,
  getAngleDifference,
  type MotionState,
} from './motion-state.ts';
import type { Position, Velocity } from './position.ts';

/** Velocity is measured over at least this long, to average out the jitter of frame times. */
const WINDOW_MS = 30;
/** Calls further apart than this are separate jumps, not samples of one movement. */
const MAX_CALL_GAP_MS = 550;
/** A motion state stays valid until its error exceeds the distance covered in this time. */
const TOLERANCE_SECONDS = 0.03;
const HEADING_TOLERANCE = 0.03;

type Vector = Required<Velocity>;
const ZERO_VELOCITY: Vector = { x: 0, y: 0, z: 0 };

interface Sample {
  position: Position;
  atMs: number;
}

export class MotionEstimator {
  private readonly aoiRadius: number;
  private latest: Sample;
  /** Up to four samples, each at least a window after the one before. */
  private samples: Sample[];
  /** Where the current motion state began. */
  private origin: Sample;
  /** The longest recent pause between calls. */
  private callGapMs = 0;

  constructor(position: Position, nowMs: number, aoiRadius: number) {
    this.aoiRadius = aoiRadius;
    this.origin = this.latest = { position, atMs: nowMs };
    this.samples = [this.latest];
  }

  get position(): Position {
    return this.latest.position;
  }

  move(position: Position, nowMs: number): void {
    const gapMs = nowMs - this.latest.atMs;
    if (gapMs > MAX_CALL_GAP_MS) return this.jump(position, nowMs);
    if (gapMs >= 1) this.callGapMs = Math.max(gapMs, 0.8 * this.callGapMs);
    this.latest = { position, atMs: nowMs };
    if (nowMs - (this.samples.at(-1)?.atMs ?? -Infinity) >= WINDOW_MS) {
      this.samples = [...this.samples.slice(-3), this.latest];
    }
  }

  /** Discards the velocity history. */
  jump(position: Position, nowMs: number): void {
    this.origin = this.latest = { position, atMs: nowMs };
    this.samples = [this.latest];
  }

  /** Whether `motion`, which receivers extrapolate, is still within tolerance of the latest position. */
  isAccurate(motion: MotionState, nowMs: number, clockOffsetMs: number): boolean {
    const { position, atMs } = this.latest;
    const isMoving = motion.exponent !== undefined;
    if (isMoving && this.hasStopped(nowMs)) return false;
    const predicted = extrapolatePosition(motion, atMs + clockOffsetMs);
    if ((predicted.z === undefined) !== (position.z === undefined)) return false;

    const isHeadingAccurate =
      isMoving && predicted.heading !== undefined && position.heading !== undefined
        ? Math.abs(getAngleDifference(predicted.heading, position.heading)) <= HEADING_TOLERANCE
        : predicted.heading === position.heading;
    const tolerance = Math.hypot(motion.vx, motion.vy, motion.vz) * TOLERANCE_SECONDS;
    return isHeadingAccurate && getMagnitude(subtractVectors(predicted, position)) <= tolerance;
  }

  estimateMotion(nowMs: number, clockOffsetMs: number): MotionState {
    let velocity = this.hasStopped(nowMs) ? ZERO_VELOCITY : this.getRecentVelocity();
    if (this.latest.atMs - this.origin.atMs > WINDOW_MS) {
      // On a straight line, the whole of the last motion state gives a steadier estimate than the last window.
      const overall = computeVelocity(this.origin, this.latest);
      if (getMagnitude(subtractVectors(overall, velocity)) < 0.15 * getMagnitude(velocity))
        velocity = overall;
    }
    this.origin = this.latest;
    return quantizeMotion(Math.round(this.latest.atMs + clockOffsetMs), this.latest.position, velocity);
  }

  private hasStopped(nowMs: number): boolean {
    return nowMs - this.latest.atMs > 1.5 * this.callGapMs + 50;
  }

  private getRecentVelocity(): Vector {
    const windowed = [
      ...this.samples.filter(({ atMs }) => this.latest.atMs - atMs >= WINDOW_MS),
      this.latest,
    ];
    const [current = ZERO_VELOCITY, previous = ZERO_VELOCITY, earlier = ZERO_VELOCITY] = windowed
      .slice(1)
      .map((to, i) => computeVelocity(windowed[i] ?? to, to))
      .reverse();
    // A window that is far faster than the earlier ones contains a jump, which does not predict what follows.
    const velocity =
      getMagnitude(current) > 2 * Math.max(getMagnitude(previous), getMagnitude(earlier))
        ? previous
        : current;
    return getMagnitude(velocity) > MAX_SPEED_RADII * this.aoiRadius ? ZERO_VELOCITY : velocity;
  }
}

function subtractVectors(from: Velocity, to: Velocity): Vector {
  return { x: to.x - from.x, y: to.y - from.y, z: (to.z ?? 0) - (from.z ?? 0) };
}

function getMagnitude({ x, y, z }: Vector): number {
  return Math.sqrt(x * x + y * y + z * z);
}

function computeVelocity(from: Sample, to: Sample): Vector {
  const { x, y, z } = subtractVectors(from.position, to.position);
  const seconds = (to.atMs - from.atMs) / 1000;
  return { x: x / seconds, y: y / seconds, z: z / seconds };
}
