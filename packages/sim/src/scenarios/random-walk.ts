import type { Point } from '@aoicast/base';
import type { Random } from '../random.ts';

/** A player's true position by time. Times never decrease from one call to the next. */
export type Trajectory = (nowMs: number) => Point;

export interface RandomWalkOptions {
  width: number;
  height: number;
  /** In units a second. */
  speed: number;
  /** The mean time between turns. */
  turnMs: number;
}

/** Starts anywhere, goes straight, turns to a random direction at random times, and bounces off the walls. */
export function createRandomWalk(
  { width, height, speed, turnMs }: RandomWalkOptions,
  random: Random,
  startMs: number,
): Trajectory {
  // The walk is on an infinite plane, which is reflected into the world at the walls.
  let x = width * random();
  let y = height * random();
  let legStartMs = startMs;
  let legEndMs = startMs;
  let direction = 0;

  function getPointAt(atMs: number): Point {
    const distance = (speed * (atMs - legStartMs)) / 1000;
    return { x: x + distance * Math.cos(direction), y: y + distance * Math.sin(direction) };
  }

  return (nowMs) => {
    while (nowMs >= legEndMs) {
      ({ x, y } = getPointAt(legEndMs));
      legStartMs = legEndMs;
      legEndMs -= turnMs * Math.log(1 - random());
      direction = 2 * Math.PI * random();
    }
    const point = getPointAt(nowMs);
    return { x: reflectIntoRange(point.x, width), y: reflectIntoRange(point.y, height) };
  };
}

function reflectIntoRange(value: number, size: number): number {
  const phase = Math.abs(value) % (2 * size);
  return phase > size ? 2 * size - phase : phase;
}
