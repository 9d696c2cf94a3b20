export interface Point {
  x: number;
  y: number;
}

/** In any unit. The AOI is measured on `x` and `y` only. */
export interface Position extends Point {
  z?: number;
  /** In radians. It is smoothed along the shorter arc. */
  heading?: number;
}

export interface Velocity extends Point {
  z?: number;
}

export function getLength(x: number, y: number): number {
  // Several times faster than Math.hypot, and coordinates are far from overflowing.
  return Math.sqrt(x * x + y * y);
}

export function getDistance(a: Point, b: Point): number {
  return getLength(a.x - b.x, a.y - b.y);
}

/** A missing `z` counts as 0. */
export function getDistance3d(a: Position, b: Position): number {
  return getLength(getDistance(a, b), (a.z ?? 0) - (b.z ?? 0));
}
