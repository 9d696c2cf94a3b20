/** Box geometry and encoding. A box includes its edges. The z axis counts only if both operands have it. */
import { float, optional, struct, type Codec } from '@aoicast/base';
import type { Box, Point } from './types.ts';

export type Axis = keyof Point;

const pointFields = struct({ x: float, y: float, z: optional(float) });
const point: Codec<Point> = {
  write: (w, { x, y, z }) => pointFields.write(w, { x, y, z }),
  read(r) {
    const { x, y, z } = pointFields.read(r);
    return z === undefined ? { x, y } : { x, y, z };
  },
};
export const boxCodec: Codec<Box> = struct({ min: point, max: point });

export function getAxes({ min }: Box): Axis[] {
  return min.z === undefined ? ['x', 'y'] : ['x', 'y', 'z'];
}

export function copyBox({ min, max }: Box): Box {
  return { min: { ...min }, max: { ...max } };
}

function computeGap(minA = -Infinity, maxA = Infinity, minB = -Infinity, maxB = Infinity): number {
  return Math.max(0, minA - maxB, minB - maxA);
}

/** The distance between the nearest edges of `a` and `b`: 0 if they intersect. */
export function getBoxDistance(a: Box, b: Box): number {
  return Math.hypot(
    computeGap(a.min.x, a.max.x, b.min.x, b.max.x),
    computeGap(a.min.y, a.max.y, b.min.y, b.max.y),
    computeGap(a.min.z, a.max.z, b.min.z, b.max.z),
  );
}

export function getDistanceToPoint(box: Box, point: Point): number {
  return getBoxDistance(box, { min: point, max: point });
}

export function intersectsBox(a: Box, b: Box): boolean {
  return getBoxDistance(a, b) === 0;
}

export function containsBox(outer: Box, inner: Box): boolean {
  return getDistanceToPoint(outer, inner.min) === 0 && getDistanceToPoint(outer, inner.max) === 0;
}

export function formatBox(box: Box): string {
  return getAxes(box)
    .map((axis) => `${axis} ${box.min[axis]} to ${box.max[axis]}`)
    .join(', ');
}
