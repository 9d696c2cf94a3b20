/** Runs a scenario from its first join to its last sample. */
import { DRAIN_MS, measureEventDelivery, type EventMetrics } from './event-delivery.ts';
import { measureMetrics, type ScenarioMetrics } from './metrics.ts';
import type { PlayerPool } from './player-pool.ts';
import { JOIN_MS, openScenario, populateScenario, WARM_UP_MS, type Scenario } from './scenario.ts';
import { replayTrace, type Path } from './trace.ts';

export interface RunOptions {
  /** How long to measure for: once without events, and as long again with them. */
  durationMs: number;
  events: boolean;
  /** Younger players are neither expected to see nor to be seen. */
  minAgeMs?: number;
  /** Replaces the scenario's random walks, and is measured from its start. */
  trace?: Path[];
  /** Called with the fraction done, from 0 to 1. */
  onProgress?: (ratio: number) => void;
}

export interface ScenarioResult extends ScenarioMetrics {
  events?: EventMetrics;
}

export async function runScenario(scenario: Scenario, options: RunOptions): Promise<ScenarioResult> {
  const { durationMs, events, minAgeMs, trace, onProgress } = options;
  const totalMs = (trace ? 0 : JOIN_MS + WARM_UP_MS) + durationMs + (events ? durationMs + DRAIN_MS : 0);
  let elapsedMs = 0;

  async function start(): Promise<PlayerPool> {
    const { pool, random } = openScenario(scenario);
    pool.onFrame.add(() => onProgress?.(Math.min(1, (elapsedMs += scenario.frameMs) / totalMs)));
    if (trace) replayTrace(trace, pool, random);
    else await populateScenario(scenario, pool, random);
    return pool;
  }

  const pool = await start();
  const metrics = await measureMetrics(pool, durationMs, minAgeMs);
  if (!events) return metrics;
  // A random walk never ends, but a trace has to be replayed.
  return {
    ...metrics,
    events: await measureEventDelivery(trace ? await start() : pool, durationMs, minAgeMs),
  };
}
