/** What every player does and when: the same for each library, and for the simulator. */
import { createSeededRandom } from '../../packages/sim/src/random.ts';
import {
  createRandomWalk,
  type Trajectory,
  type RandomWalkOptions,
} from '../../packages/sim/src/scenarios/random-walk.ts';

export const AOI_RADIUS = 100;
/** Games move and draw this often. */
export const FRAME_MS = 50;
/** Positions go out this often at most. It is aoicast's default. */
export const UPDATE_MS = 100;
const EVENT_INTERVAL_MS = 5000;
const JOIN_INTERVAL_MS = 400;
const SETTLE_MS = 5400;

export interface Workload extends RandomWalkOptions {
  name: string;
  players: number;
  seed: number;
  /** How long to measure for, once all have joined and settled. */
  windowMs: number;
}

const WALK = { speed: 10, turnMs: 3000 };

export const MAPS = {
  // The window holds two of aoicast's refreshes with its server, and two or three of socket.io's pings.
  spread: { ...WALK, name: 'Spread out', width: 480, height: 360, windowMs: 60_000 },
  bunched: { ...WALK, name: 'Bunched', width: 60, height: 45, windowMs: 25_000 },
};

export function createTrajectory(workload: Workload, player: number): Trajectory {
  return createRandomWalk(workload, createSeededRandom(workload.seed, player), 0);
}

export function getJoinAtMs(player: number): number {
  return player * JOIN_INTERVAL_MS;
}

export function getMeasurementWindow({ players, windowMs }: Workload): { startMs: number; endMs: number } {
  const startMs = getJoinAtMs(players) + SETTLE_MS;
  return { startMs, endMs: startMs + windowMs };
}

/** Whether the player has a small event to broadcast between two frames. Players take turns. */
export function isEventDue({ players }: Workload, player: number, lastMs: number, nowMs: number): boolean {
  const countEvents = (atMs: number): number => Math.floor(atMs / EVENT_INTERVAL_MS + player / players);
  return countEvents(nowMs) > countEvents(lastMs);
}
