/**
 * The event region of Douglas et al. (cited in docs/entities.md): a square of half-width h around the position at which its subject last
 * registered. The subject registers again only after moving c·h, so at speed v it updates the index at most v /
 * (c·h) times a second.
 *
 * A small region costs index updates, and a large one costs traffic with every peer that it overlaps. Each
 * registration moves h toward the minimum of their sum.
 */
import type { Position } from '@aoicast/base';
import type { Box } from '@aoicast/spatial';

/** The parameter c of Douglas et al. */
export const HYSTERESIS = 0.5;
/** The bounds of h, in AOI radii. */
export const MIN_HALF_WIDTH = 0.6;
export const MAX_HALF_WIDTH = 3;
/** The duration of a put and the following query. The subject must not cross the rest of its region in less. */
const MIN_REGISTRATION_MS = 2000;
/** The total traffic of a put and a query. */
const REGISTRATION_BYTES = 30_000;
/** The traffic that each overlap causes. */
const OVERLAP_BYTES_PER_SECOND = 300;
const SCALE_FACTORS = [0.6, 0.8, 1, 1.25, 1.6];

export interface RegionConditions {
  /** In units a second. */
  speed: number;
  /** How many other regions this one overlaps and exchanges updates with. */
  overlapCount: number;
  /** The duration of the last registration. */
  registrationMs: number;
  /** The local upload as a ratio of its limit. Above 1, overlaps cost more and the region shrinks. */
  load: number;
}

export function computeNextHalfWidth(
  halfWidth: number,
  aoiRadius: number,
  conditions: RegionConditions,
): number {
  const { speed, overlapCount, registrationMs, load } = conditions;
  const computeCost = (h: number): number =>
    (REGISTRATION_BYTES * speed) / (HYSTERESIS * h) +
    OVERLAP_BYTES_PER_SECOND *
      Math.max(1, load ** 2) *
      Math.max(1, overlapCount) *
      ((h + aoiRadius) / (halfWidth + aoiRadius)) ** 2;
  const cheapest = SCALE_FACTORS.map((factor) => factor * halfWidth).reduce((a, b) =>
    computeCost(b) < computeCost(a) ? b : a,
  );
  const minSafeHalfWidth = (speed * Math.max(MIN_REGISTRATION_MS, registrationMs)) / 1000 / (1 - HYSTERESIS);
  return Math.min(
    Math.max(cheapest, minSafeHalfWidth, MIN_HALF_WIDTH * aoiRadius),
    MAX_HALF_WIDTH * aoiRadius,
  );
}

export class EventRegion {
  centre: Position;
  private readonly aoiRadius: number;
  halfWidth: number;
  private centredAtMs: number;

  constructor(centre: Position, nowMs: number, aoiRadius: number) {
    this.centre = centre;
    this.aoiRadius = aoiRadius;
    this.halfWidth = MIN_HALF_WIDTH * aoiRadius;
    this.centredAtMs = nowMs;
  }

  needsRecentre(position: Position): boolean {
    return getChebyshevDistance(this.centre, position) > HYSTERESIS * this.halfWidth;
  }

  recentre(position: Position, nowMs: number, conditions: Omit<RegionConditions, 'speed'>): void {
    const displacement = getChebyshevDistance(this.centre, position);
    // A teleport carries no information about speed.
    const speed =
      displacement > MAX_HALF_WIDTH * this.aoiRadius
        ? 0
        : (1000 * displacement) / Math.max(1, nowMs - this.centredAtMs);
    this.halfWidth = computeNextHalfWidth(this.halfWidth, this.aoiRadius, { ...conditions, speed });
    this.centre = position;
    this.centredAtMs = nowMs;
  }
}

/** The largest distance along any axis, since the region is a square. */
function getChebyshevDistance(a: Position, b: Position): number {
  return Math.max(Math.abs(a.x - b.x), Math.abs(a.y - b.y), Math.abs((a.z ?? 0) - (b.z ?? 0)));
}

export function clampToBox({ min, max }: Box, position: Position): Position {
  const clamp = (value: number, from = -Infinity, to = Infinity) => Math.min(Math.max(value, from), to);
  const inside = { ...position, x: clamp(position.x, min.x, max.x), y: clamp(position.y, min.y, max.y) };
  if (min.z !== undefined) inside.z = clamp(position.z ?? 0, min.z, max.z);
  return inside;
}

/** Clamped to `bounds`. `halfHeight` is `Infinity` for a subject that ignores z, as an AOI does. */
export function createBoxAround(
  bounds: Box,
  { x, y, z = 0 }: Position,
  halfWidth: number,
  halfHeight = halfWidth,
): Box {
  const getCorner = (sign: number) =>
    clampToBox(bounds, {
      x: x + sign * halfWidth,
      y: y + sign * halfWidth,
      ...(bounds.min.z !== undefined && { z: z + sign * halfHeight }),
    });
  return { min: getCorner(-1), max: getCorner(1) };
}

/** Ignores z. */
export function containsPoint({ min, max }: Box, { x, y }: Position): boolean {
  return x >= min.x && x <= max.x && y >= min.y && y <= max.y;
}

/** Up to four boxes that cover `box` minus `known`, ignoring z. */
export function getUncoveredStrips(known: Box, box: Box): Box[] {
  const strips: Box[] = [];
  let { min, max } = box;
  if (min.x > known.max.x || max.x < known.min.x || min.y > known.max.y || max.y < known.min.y) return [box];
  for (const axis of ['x', 'y'] as const) {
    if (min[axis] < known.min[axis]) {
      strips.push({ min, max: { ...max, [axis]: known.min[axis] } });
      min = { ...min, [axis]: known.min[axis] };
    }
    if (max[axis] > known.max[axis]) {
      strips.push({ min: { ...min, [axis]: known.max[axis] }, max });
      max = { ...max, [axis]: known.max[axis] };
    }
  }
  return strips;
}
