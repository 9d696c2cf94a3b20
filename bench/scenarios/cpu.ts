/** The protocol's processor time. These use the wall clock, so they need an idle core. */
import { promiseHooks } from 'node:v8';
import { openScenario, populateScenario, type Scenario } from '@aoicast/sim/scenarios/scenario';
import { computeMean, computePercentile } from '@aoicast/sim/scenarios/statistics';
import { withPlatformHooks, type Call } from './platform-hooks.ts';

const TICK_MS = 100;

/** Runs while the protocol's code does, and is paused while the simulator's does. */
class Stopwatch {
  elapsedMs = 0;
  private isRunning = false;
  private sinceMs = 0;

  /** Wraps `call`, so that the stopwatch runs, or is paused, until it returns. */
  wrap<Args extends unknown[], Result>(shouldRun: boolean, call: Call<Args, Result>): Call<Args, Result> {
    return (...args) => {
      const wasRunning = this.isRunning;
      this.set(shouldRun);
      try {
        return call(...args);
      } finally {
        this.set(wasRunning);
      }
    };
  }

  /** Also runs during the continuations of promises made while it ran. Returns a function that ends this. */
  followPromises(): () => void {
    const timed = new WeakSet<Promise<unknown>>();
    return promiseHooks.createHook({
      init: (promise) => this.isRunning && timed.add(promise),
      before: (promise) => timed.has(promise) && this.set(true),
      after: (promise) => timed.has(promise) && this.set(false),
    }) as () => void;
  }

  private set(shouldRun: boolean): void {
    const nowMs = performance.now();
    if (this.isRunning) this.elapsedMs += nowMs - this.sinceMs;
    this.sinceMs = nowMs;
    this.isRunning = shouldRun;
  }
}

/** Each is for one peer and 100 ms. */
export interface TickCost {
  /** With `move`, and the collector's pauses that fall in it. Without WebRTC and real cryptography. */
  protocolMs: number;
  /** The protocol, the simulator and the stopwatch together. */
  wholeMs: number;
  /** Mocked here, so their real cost comes on top. */
  verifications: number;
}

export async function timeTicks(scenario: Scenario, durationMs: number): Promise<TickCost> {
  const stopwatch = new Stopwatch();
  let verifications = 0;
  const { pool, random } = openScenario(scenario, (platform) =>
    withPlatformHooks(
      { ...platform, verify: (...args) => (verifications++, platform.verify(...args)) },
      {
        inward: (callback) => stopwatch.wrap(true, callback),
        outward: (call) => stopwatch.wrap(false, call),
      },
    ),
  );
  pool.onJoined.add((_, world) => (world.move = stopwatch.wrap(true, world.move)));
  await populateScenario(scenario, pool, random);

  const stopFollowing = stopwatch.followPromises();
  stopwatch.elapsedMs = verifications = 0;
  const startMs = performance.now();
  await pool.run(durationMs);
  const wholeMs = performance.now() - startMs;
  stopFollowing();
  const ticks = (scenario.peers * durationMs) / TICK_MS;
  return {
    protocolMs: stopwatch.elapsedMs / ticks,
    wholeMs: wholeMs / ticks,
    verifications: verifications / ticks,
  };
}

export interface Pace {
  /** Wall time over virtual time, with nothing being measured. Real time is 1. */
  slowdown: number;
}

export async function timePace(scenario: Scenario, durationMs: number): Promise<Pace> {
  const { pool, random } = openScenario(scenario);
  await populateScenario(scenario, pool, random);
  const startMs = performance.now();
  await pool.run(durationMs);
  return { slowdown: (performance.now() - startMs) / durationMs };
}

export interface FrameCost {
  meanMs: number;
  p99Ms: number;
  /** Read in each frame. */
  positions: number;
}

/** Times what a game does in each frame: it calls `move`, and reads where everyone is. */
export async function timeFrames(scenario: Scenario, durationMs: number): Promise<FrameCost> {
  const { pool, random } = openScenario(scenario);
  await populateScenario(scenario, pool, random);
  const timesMs: number[] = [];
  let positions = 0;
  for (const { world } of pool.players) {
    if (!world) continue;
    const { move } = world;
    world.move = (to) => {
      const startMs = performance.now();
      move(to);
      // Uses what it reads, or the compiler could skip the reading.
      for (const { position } of world.peers.values()) if (isFinite(position.x + position.y)) positions++;
      timesMs.push(performance.now() - startMs);
    };
  }
  await pool.run(durationMs);
  return {
    meanMs: computeMean(timesMs),
    p99Ms: computePercentile(timesMs, 0.99),
    positions: positions / timesMs.length,
  };
}
