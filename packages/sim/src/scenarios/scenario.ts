/** A scenario, which the command line calls a scene: the players, their movement and the network. */
import type { Settings } from '@aoicast/core';
import { createSeededRandom, type Random } from '../random.ts';
import {
  createSimulationWithOverrides,
  type SimulationOverrides,
  type SimulationOptions,
} from '../simulation.ts';
import { PlayerPool, type PlayerOptions } from './player-pool.ts';
import { createRandomWalk, type RandomWalkOptions } from './random-walk.ts';

export interface Scenario extends RandomWalkOptions {
  peers: number;
  seed: number;
  options: PlayerOptions;
  /** How often each game calls `move`. */
  frameMs: number;
  jitterMs: number;
  loss: number;
  /** One way. By default each pair has its own, from 20 to 60 ms. */
  latencyMs?: SimulationOptions['latencyMs'];
  canLink?: SimulationOptions['canLink'];
  /** For baselines, which differ in more than their options. */
  settings?: Partial<Settings>;
}

export const JOIN_MS = 5000;
export const WARM_UP_MS = 10_000;

const COMMON = { seed: 1, options: { aoiRadius: 100 }, turnMs: 3000, frameMs: 50, jitterMs: 5, loss: 0.01 };

export const SCENARIOS = {
  walk: { ...COMMON, peers: 1000, width: 800, height: 600, speed: 10 },
  run: { ...COMMON, peers: 1000, width: 800, height: 600, speed: 30 },
  crowd: { ...COMMON, peers: 300, width: 120, height: 90, speed: 5 },
  sparse: { ...COMMON, peers: 1000, width: 4400, height: 3300, speed: 30 },
  room: { ...COMMON, peers: 8, width: 60, height: 45, speed: 10 },
  twitch: { ...COMMON, peers: 1000, width: 800, height: 600, speed: 20, turnMs: 400 },
  village: { ...COMMON, peers: 300, width: 438, height: 329, speed: 10 },
} satisfies Record<string, Scenario>;

/** A number in [0, 1) that depends on nothing but the seed and the two hosts, in either order. */
export function hashPair(seed: number, a: number, b: number): number {
  let hash = Math.imul(seed + 1, 0x9e3779b1);
  for (const host of a < b ? [a, b] : [b, a]) {
    hash = Math.imul(hash ^ host ^ (hash >>> 15), 0x85ebca6b);
    hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  }
  return ((hash ^ (hash >>> 16)) >>> 0) / 2 ** 32;
}

/** Returns an empty pool, and the random stream for its players' movement. */
export function openScenario(
  scenario: Scenario,
  platform?: SimulationOverrides['platform'],
): { pool: PlayerPool; random: Random } {
  const { seed, jitterMs, loss, canLink, settings } = scenario;
  const latencyMs = scenario.latencyMs ?? ((a: number, b: number) => 20 + 40 * hashPair(seed, a, b));
  const sim = createSimulationWithOverrides(
    { seed, latencyMs, jitterMs, loss, canLink },
    { settings, platform },
  );
  return {
    pool: new PlayerPool(sim, scenario.options, scenario.frameMs),
    random: createSeededRandom(seed, 3),
  };
}

/** The same scenario with more or fewer players, in a world that keeps their density. */
export function resizeScenario(scenario: Scenario, peers: number): Scenario {
  const scale = Math.sqrt(peers / scenario.peers);
  return { ...scenario, peers, width: scenario.width * scale, height: scenario.height * scale };
}

/** Has the scenario's players join, evenly over `JOIN_MS`, and runs the warm-up. */
export async function populateScenario(scenario: Scenario, pool: PlayerPool, random: Random): Promise<void> {
  for (let i = 0; i < scenario.peers; i++) {
    // A peer's ticks count from its join, so evenly spaced joins would put all ticks in phase.
    const atMs = pool.sim.now + (JOIN_MS * (i + hashPair(scenario.seed, i, i))) / scenario.peers;
    pool.schedule(atMs, () => pool.add(createRandomWalk(scenario, random, pool.sim.now)));
  }
  await pool.run(JOIN_MS + WARM_UP_MS);
}
