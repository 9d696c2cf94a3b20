/** The range in which peers are tracked. It exceeds the AOI, so that a peer is known before it enters. */
import type { Point } from '@aoicast/base';

export interface MovingPoint extends Point {
  vx: number;
  vy: number;
  speed: number;
}

// In AOI radii. A peer is advertised before it enters and kept after it leaves, with hysteresis on both.
export const ENTER_RADII = 1.1;
export const LEAVE_RADII = 1.16;
export const ADVERTISE_RADII = 1.1;
export const KEEP_RADII = 1.17;

/** A move of more than this is a jump: it ends among unknown peers. */
export const JUMP_RADII = 0.5;

/** Time to receive a route, subscribe, and get the peer's state: Genovali and Ricci's annulus rule. */
const LOOK_AHEAD_SECONDS = 0.7;
/** Either peer may turn toward the other at any moment, so speed in any direction counts for this long. */
const TURN_MARGIN_SECONDS = 0.15;
const MAX_LOOK_AHEAD_RADII = 1;

/** Whether two peers are within `radii`, or soon will be. */
export function isInTrackingRange(a: MovingPoint, b: MovingPoint, radii: number, aoiRadius: number): boolean {
  const x = b.x - a.x;
  const y = b.y - a.y;
  const squared = x * x + y * y;
  const range = radii * aoiRadius;
  if (squared <= range * range) return true;
  const separation = Math.sqrt(squared);
  const closingSpeed = (x * (a.vx - b.vx) + y * (a.vy - b.vy)) / separation;
  const lookAhead =
    Math.max(0, closingSpeed) * LOOK_AHEAD_SECONDS + (a.speed + b.speed) * TURN_MARGIN_SECONDS;
  return separation <= range + Math.min(lookAhead, MAX_LOOK_AHEAD_RADII * aoiRadius);
}

/** The time until two peers are `range` apart, if neither turns. */
export function computeSecondsInRange(a: MovingPoint, b: MovingPoint, range: number): number {
  const x = b.x - a.x;
  const y = b.y - a.y;
  const vx = b.vx - a.vx;
  const vy = b.vy - a.vy;
  const speedSquared = vx * vx + vy * vy;
  if (speedSquared === 0) return Infinity;
  const radialTerm = x * vx + y * vy;
  const discriminant = radialTerm * radialTerm + speedSquared * (range * range - x * x - y * y);
  return discriminant < 0 ? 0 : Math.max(0, (Math.sqrt(discriminant) - radialTerm) / speedSquared);
}
