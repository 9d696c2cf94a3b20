/** Replays recorded movement. */
import type { Point } from '@aoicast/base';
import type { Random } from '../random.ts';
import type { PlayerPool } from './player-pool.ts';
import type { Trajectory } from './random-walk.ts';

export interface Waypoint extends Point {
  atMs: number;
}

/** One player's waypoints, in order of time. */
export type Path = [Waypoint, ...Waypoint[]];

/** The timestamps of a trace are usually multiples of one interval, which would put the players' ticks in phase. */
const MAX_OFFSET_MS = 100;

function getEndMs(path: Path): number {
  return (path.at(-1) ?? path[0]).atMs;
}

export function getTraceDurationMs(paths: Path[]): number {
  return paths.reduce((latestMs, path) => Math.max(latestMs, getEndMs(path)), 0);
}

/** Goes straight from each waypoint to the next, and stays at the last. */
export function createTraceTrajectory(path: Path, offsetMs: number): Trajectory {
  let [from] = path;
  let next = 1;
  return (nowMs) => {
    const atMs = nowMs - offsetMs;
    let to = path[next];
    for (; to && to.atMs <= atMs; to = path[++next]) from = to;
    if (!to || atMs <= from.atMs) return { x: from.x, y: from.y };
    const ratio = (atMs - from.atMs) / (to.atMs - from.atMs);
    return { x: from.x + ratio * (to.x - from.x), y: from.y + ratio * (to.y - from.y) };
  };
}

/** As the pool runs from now, each player joins at its first waypoint and leaves after its last. */
export function replayTrace(paths: Path[], pool: PlayerPool, random: Random): void {
  for (const path of paths) {
    const offsetMs = pool.sim.now + MAX_OFFSET_MS * random();
    pool.schedule(offsetMs + path[0].atMs, () => {
      const player = pool.add(createTraceTrajectory(path, offsetMs));
      pool.schedule(offsetMs + getEndMs(path), () => pool.remove(player, 'leave'));
    });
  }
}
