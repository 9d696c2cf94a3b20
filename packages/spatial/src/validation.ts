/**
 * Validates the boxes and points passed to the API. Each `validate…` returns a copy, because games reuse their
 * vectors.
 */
import { AoicastError, assertArgument, isBetween, type ErrorCode } from '@aoicast/base';
import { getAxes, containsBox, formatBox, type Axis } from './box.ts';
import type { Box, Point } from './types.ts';

/** Larger coordinates would overflow distance computations. */
const MAX_COORDINATE = 1e100;

export function validateBounds(bounds: Box): Box {
  assertBoxShape(bounds, 'bounds');
  const hasHeight = bounds.min?.z !== undefined || bounds.max?.z !== undefined;
  const validated = validateCorners(bounds, hasHeight ? ['x', 'y', 'z'] : ['x', 'y'], 'bounds');
  for (const axis of getAxes(validated)) {
    const [min = 0, max = 0] = [validated.min[axis], validated.max[axis]];
    assertArgument(max > min, 'bad-box', `bounds.max.${axis}`, `above bounds.min.${axis} (${min})`, max);
  }
  return validated;
}

/** `box` must have the dimensions of `bounds`, but need not lie inside them. */
export function validateBox(box: Box, bounds: Box, name: string): Box {
  assertBoxShape(box, name);
  const validated = validateCorners(box, getAxes(bounds), name);
  if (bounds.min.z === undefined) {
    const z = box.min.z ?? box.max.z;
    assertArgument(z === undefined, 'bad-box', `The z of ${name}`, 'left out, since the bounds have no z', z);
  }
  return validated;
}

export function assertInsideBounds(box: Box, bounds: Box, name: string): void {
  if (containsBox(bounds, box)) return;
  throw new AoicastError(
    'out-of-bounds',
    `${name} (${formatBox(box)}) must lie inside the bounds (${formatBox(bounds)}).`,
  );
}

/** `point.z` is ignored if `bounds` has no z, so that a player's position can be passed unchanged. */
export function validatePoint(point: Point, bounds: Box, name: string): Point {
  return validateCoordinates(point, getAxes(bounds), name, 'bad-position');
}

function assertBoxShape(box: Box, name: string): void {
  assertArgument(
    typeof box === 'object' && box !== null,
    'bad-box',
    name,
    '{ min: { x, y }, max: { x, y } }',
    box,
  );
}

function validateCorners(box: Box, axes: Axis[], name: string): Box {
  const min = validateCoordinates(box.min, axes, `${name}.min`, 'bad-box');
  const max = validateCoordinates(box.max, axes, `${name}.max`, 'bad-box');
  for (const axis of axes) {
    const expected = `at least ${name}.min.${axis} (${min[axis]})`;
    assertArgument(
      (max[axis] ?? 0) >= (min[axis] ?? 0),
      'bad-box',
      `${name}.max.${axis}`,
      expected,
      max[axis],
    );
  }
  return { min, max };
}

function validateCoordinates(point: Point, axes: Axis[], name: string, code: ErrorCode): Point {
  assertArgument(typeof point === 'object' && point !== null, code, name, `{ ${axes.join(', ')} }`, point);
  const copy: Point = { x: 0, y: 0 };
  for (const axis of axes) {
    const value = point[axis];
    const expected = `a finite number within ±${MAX_COORDINATE}`;
    assertArgument(
      isBetween(value, -MAX_COORDINATE, MAX_COORDINATE),
      code,
      `${name}.${axis}`,
      expected,
      value,
    );
    copy[axis] = value;
  }
  return copy;
}
