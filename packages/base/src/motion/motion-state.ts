/**
 * Dead reckoning: a peer publishes a position and a velocity, and sends no update while they predict its
 * motion.
 */
import { MAX_COORDINATE_RADII } from '../limits.ts';
import { getLength, type Position, type Velocity } from './position.ts';

export interface MotionState {
  /** When the peer was at `x`, `y`, on the shared clock. */
  readonly startMs: number;
  readonly x: number;
  readonly y: number;
  readonly z: number | undefined;
  readonly heading: number | undefined;
  /** In units a second. */
  readonly vx: number;
  readonly vy: number;
  readonly vz: number;
  /**
   * Velocities are whole multiples of 2^exponent, and coordinates of four times that. So precision
   * follows speed, whatever a game's unit. Undefined at rest, where coordinates are exact.
   */
  readonly exponent: number | undefined;
}

export const COORDINATE_STEPS = 4;
export const HEADING_STEP = 2 ** -8;
export const MAX_EXPONENT = 256;
/** Anything faster, in AOI radii a second, is a series of jumps and is not extrapolated. */
export const MAX_SPEED_RADII = 10;

/** Rounds a motion state to the precision of the wire, so that its owner predicts exactly what receivers do. */
export function quantizeMotion(startMs: number, from: Position, velocity: Required<Velocity>): MotionState {
  const { x, y, z, heading } = from;
  const speed = Math.hypot(velocity.x, velocity.y, velocity.z);
  if (speed === 0) return { startMs, x, y, z, heading, vx: 0, vy: 0, vz: 0, exponent: undefined };

  const extent = Math.max(Math.abs(x), Math.abs(y), Math.abs(z ?? 0));
  // Far from the origin, slow motion gets coarser steps, so that coordinates stay safe integers.
  const exponent = Math.floor(Math.log2(Math.max(speed / 512, extent / 2 ** 48, 2 ** -200)));
  const step = 2 ** exponent;
  return {
    startMs,
    x: roundTo(x, COORDINATE_STEPS * step),
    y: roundTo(y, COORDINATE_STEPS * step),
    z: z === undefined ? z : roundTo(z, COORDINATE_STEPS * step),
    heading: heading === undefined ? heading : roundTo(heading, HEADING_STEP),
    vx: roundTo(velocity.x, step),
    vy: roundTo(velocity.y, step),
    vz: z === undefined ? 0 : roundTo(velocity.z, step),
    exponent,
  };
}

/** Whether an honest peer could have produced it, and so whether it is safe to compute with and to forward. */
export function isPlausible(motion: MotionState, worldMs: number, aoiRadius: number): boolean {
  const { startMs, x, y, z = 0, exponent } = motion;
  const extent = Math.max(Math.abs(x), Math.abs(y), Math.abs(z));
  // Twice the sender's limits, to allow for rounding.
  const radii = 2 * aoiRadius;
  if (extent > MAX_COORDINATE_RADII * radii || getSpeed(motion) > MAX_SPEED_RADII * radii) return false;
  return (
    exponent === undefined ||
    (Math.abs(exponent) <= MAX_EXPONENT &&
      extent <= 2 ** (exponent + 50) &&
      Math.abs(worldMs - startMs) < 2 ** 40)
  );
}

function roundTo(value: number, step: number): number {
  // Adding zero turns -0 into 0, as the wire would.
  return Math.round(value / step) * step + 0;
}

export function extrapolatePosition(motion: MotionState, worldMs: number): Position {
  const seconds = (worldMs - motion.startMs) / 1000;
  const position: Position = { x: motion.x + motion.vx * seconds, y: motion.y + motion.vy * seconds };
  if (motion.z !== undefined) position.z = motion.z + motion.vz * seconds;
  if (motion.heading !== undefined) position.heading = motion.heading;
  return position;
}

export function getSpeed({ vx, vy, vz }: MotionState): number {
  return getLength(getLength(vx, vy), vz);
}

/** The signed angle from one heading to another, from -π to π. */
export function getAngleDifference(from: number, to: number): number {
  const difference = to - from;
  return difference - 2 * Math.PI * Math.round(difference / (2 * Math.PI));
}

/** A snapshot repeats its motion state even when only its counters have changed. */
export function isSameMotion(a: MotionState, b: MotionState): boolean {
  const isSamePosition = a.x === b.x && a.y === b.y && a.z === b.z && a.heading === b.heading;
  if (!isSamePosition || a.exponent !== b.exponent) return false;
  return (
    a.exponent === undefined || (a.startMs === b.startMs && a.vx === b.vx && a.vy === b.vy && a.vz === b.vz)
  );
}

/** How long after `worldMs` two motion states are certain to stay within `error` of each other. */
export function computeDivergenceMs(a: MotionState, b: MotionState, error: number, worldMs: number): number {
  const from = extrapolatePosition(a, worldMs);
  const to = extrapolatePosition(b, worldMs);
  const margin = error - Math.hypot(to.x - from.x, to.y - from.y, (to.z ?? 0) - (from.z ?? 0));
  if (margin <= 0 || from.heading !== to.heading) return 0;
  return (1000 * margin) / Math.hypot(b.vx - a.vx, b.vy - a.vy, b.vz - a.vz);
}
