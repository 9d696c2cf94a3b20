import { AoicastError } from '../errors.ts';
import { MAX_COORDINATE_RADII } from '../limits.ts';
import { assertArgument, formatValue, isBetween } from '../validation.ts';
import type { Position } from './position.ts';

/** Far more rotations than any game accumulates, and few enough to quantise as a safe integer. */
const MAX_HEADING = 1e12;

/** Returns a copy, since games reuse their vectors. */
export function validatePosition(position: Position, aoiRadius: number): Position {
  assertArgument(
    typeof position === 'object' && position !== null,
    'bad-position',
    'position',
    '{ x, y }',
    position,
  );
  const { x, y, z, heading } = position;
  const limit = MAX_COORDINATE_RADII * aoiRadius;
  const copy: Position = { x: validateCoordinate('x', x, limit), y: validateCoordinate('y', y, limit) };
  if (z !== undefined) copy.z = validateCoordinate('z', z, limit);
  if (heading !== undefined) copy.heading = validateCoordinate('heading', heading, MAX_HEADING);
  return copy;
}

function validateCoordinate(name: string, value: number, limit: number): number {
  if (isBetween(value, -limit, limit)) return value;
  throw new AoicastError(
    'bad-position',
    `position.${name} must be a finite number between ${-limit} and ${limit}, got ${formatValue(value)}.`,
  );
}
