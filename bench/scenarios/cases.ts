/** The kinds of case that the benchmark runs, each in a process of its own. */
import { runScenario, type ScenarioResult } from '@aoicast/sim/scenarios/run-scenario';
import { resizeScenario, SCENARIOS } from '@aoicast/sim/scenarios/scenario';
import { VARIANTS } from '@aoicast/sim/scenarios/variants';
import { timeFrames, timePace, timeTicks, type FrameCost, type Pace, type TickCost } from './cpu.ts';
import { timeJoins, type JoinTimes } from './join-time.ts';
import { measureInnerCost, type InnerCost } from './scaling.ts';

export type ScenarioName = keyof typeof SCENARIOS;
export type VariantName = keyof typeof VARIANTS;

export interface ResultByKind {
  scene: ScenarioResult;
  flat: InnerCost;
  ticks: TickCost;
  pace: Pace;
  frames: FrameCost;
  join: JoinTimes;
  server: ScenarioResult;
}

export type Kind = keyof ResultByKind;

export interface Case<K extends Kind = Kind> {
  kind: K;
  scene: ScenarioName;
  /** The scenario's world grows or shrinks to keep their density. */
  peers: number;
  variant: VariantName;
  seed: number;
  seconds: number;
  events: boolean;
}

/** A later result of the same name replaces an earlier one. */
export function getCaseName({ kind, scene, peers, variant, seed }: Case): string {
  return `${kind}: ${scene}, ${peers} peers, ${variant}, seed ${seed}`;
}

export async function runCase(benchCase: Case): Promise<ResultByKind[Kind]> {
  const scenario = VARIANTS[benchCase.variant]({
    ...resizeScenario(SCENARIOS[benchCase.scene], benchCase.peers),
    seed: benchCase.seed,
  });
  const durationMs = 1000 * benchCase.seconds;
  switch (benchCase.kind) {
    case 'scene':
    case 'server':
      return runScenario(scenario, { durationMs, events: benchCase.events });
    case 'flat':
      return measureInnerCost(scenario, durationMs);
    case 'ticks':
      return timeTicks(scenario, durationMs);
    case 'pace':
      return timePace(scenario, durationMs);
    case 'frames':
      return timeFrames(scenario, durationMs);
    case 'join':
      return timeJoins(scenario);
  }
}
