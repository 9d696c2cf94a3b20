export interface Point {
  x: number;
  y: number;
}

export interface Disc extends Point {
  radius: number;
}

export const ORIGIN: Point = { x: 0, y: 0 };

export function getDistance(a: Point, b: Point): number {
  return Math.hypot(a.x - b.x, a.y - b.y);
}

export function getBearing(from: Point, to: Point): number {
  return Math.atan2(to.y - from.y, to.x - from.x);
}

export function moveAlong(from: Point, angle: number, units: number): Point {
  return { x: from.x + Math.cos(angle) * units, y: from.y + Math.sin(angle) * units };
}

/** How far along a ray the point nearest to `target` lies. */
export function projectOnRay(from: Point, angle: number, target: Point): number {
  return (target.x - from.x) * Math.cos(angle) + (target.y - from.y) * Math.sin(angle);
}

export function turnToward(heading: number, target: number, maxRadians: number): number {
  const turn = Math.atan2(Math.sin(target - heading), Math.cos(target - heading));
  return heading + Math.sign(turn) * Math.min(Math.abs(turn), maxRadians);
}

export function findNearest<Item extends { position: Point }>(
  items: Iterable<Item>,
  to: Point,
  maxDistance = Infinity,
): Item | undefined {
  let found: Item | undefined;
  for (const item of items) {
    const units = getDistance(item.position, to);
    if (units < maxDistance) [found, maxDistance] = [item, units];
  }
  return found;
}

export function getRandomPointIn(disc: Disc): Point {
  return moveAlong(disc, Math.random() * 2 * Math.PI, Math.sqrt(Math.random()) * disc.radius);
}

/** A number in [0, 1) that looks random, and is the same for every player. */
export function computeNoise(...seeds: number[]): number {
  let hash = 0x9e3779b9;
  for (const seed of seeds) {
    hash = Math.imul(hash ^ seed, 0x85ebca6b);
    hash = Math.imul(hash ^ (hash >>> 15), 0xc2b2ae35);
    hash ^= hash >>> 13;
  }
  return (hash >>> 0) / 2 ** 32;
}
