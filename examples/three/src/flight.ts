/** Turns the keys into movement. */
import type { Position } from 'aoicast';
import { getGroundHeight } from './terrain.ts';

const UNITS_PER_SECOND = 22;
const CLIMB_PER_SECOND = 12;
const RADIANS_PER_SECOND = 1.6;
const CLEARANCE = 3;
const CEILING = 70;

const pressedKeys = new Set<string>();
addEventListener('keydown', ({ code }) => pressedKeys.add(code));
addEventListener('keyup', ({ code }) => pressedKeys.delete(code));
addEventListener('blur', () => pressedKeys.clear());

const getAxis = (plus: string, minus: string): number =>
  Number(pressedKeys.has(plus)) - Number(pressedKeys.has(minus));

export function getStartPosition(): Position {
  return { x: 20 * Math.random(), y: 20 * Math.random(), z: 20, heading: 0 };
}

export function fly({ x, y, z = 0, heading = 0 }: Position, seconds: number): Position {
  heading += getAxis('KeyA', 'KeyD') * RADIANS_PER_SECOND * seconds;
  const units = getAxis('KeyW', 'KeyS') * UNITS_PER_SECOND * seconds;
  x += units * Math.cos(heading);
  y += units * Math.sin(heading);
  z += getAxis('KeyR', 'KeyF') * CLIMB_PER_SECOND * seconds;
  return { x, y, z: Math.max(Math.min(z, CEILING), Math.max(getGroundHeight(x, y), 0) + CLEARANCE), heading };
}
