/** Which cases a command line asks for. */
import { SCENARIOS } from '@aoicast/sim/scenarios/scenario';
import type { Case, Kind, ScenarioName, VariantName } from './cases.ts';
import { SCENARIO_TARGETS, type ScenarioTargets } from './targets.ts';

export const SUITES = ['scenes', 'flat', 'cpu', 'join', 'server'] as const;

export interface Selection {
  cases: (typeof SUITES)[number][];
  scenes: ScenarioName[];
  variants?: VariantName[];
  seeds?: number[];
  seconds?: number;
  sizes: number[];
  allEvents?: boolean;
}

const SCENE_SEEDS = [1, 2, 3];
const SCENE_SECONDS = 10;
const OTHER_SECONDS = 5;
/** At the crowd's density all are in each other's AOI, so each reads 100 positions. */
const FRAME_PEERS = 101;

/** A peer contacts the server every half minute, which a scene's few seconds would miss. */
const SERVER_SECONDS = 90;
const SERVER_PEERS = 40;

export function isTimed({ kind }: Case): boolean {
  return kind === 'ticks' || kind === 'pace' || kind === 'frames';
}

export function planCases(selection: Selection, allVariants: VariantName[]): Case[] {
  const { cases, scenes, variants, seeds, seconds, sizes, allEvents = false } = selection;

  function planAoicastCases(
    kind: Kind,
    scene: ScenarioName,
    peers = SCENARIOS[scene].peers,
    defaultSeconds = OTHER_SECONDS,
  ): Case[] {
    const rest = { variant: 'aoicast', seconds: seconds ?? defaultSeconds, events: false } as const;
    return (seeds ?? [1]).map((seed) => ({ kind, scene, peers, seed, ...rest }));
  }

  function planVariantCases(scene: ScenarioName, seed: number): Case[] {
    const targets: Partial<Record<ScenarioName, ScenarioTargets>> = SCENARIO_TARGETS;
    const defaultVariants: VariantName[] = targets[scene]?.gain === undefined ? ['aoicast'] : allVariants;
    return (variants ?? defaultVariants).map((variant) => ({
      kind: 'scene',
      scene,
      peers: SCENARIOS[scene].peers,
      variant,
      seed,
      seconds: seconds ?? SCENE_SECONDS,
      events: allEvents || variant === 'aoicast',
    }));
  }

  const suites = {
    // Seed by seed, so that a run that is cut short still covers every scene.
    scenes: (seeds ?? SCENE_SEEDS).flatMap((seed) =>
      scenes.flatMap((scene) => planVariantCases(scene, seed)),
    ),
    flat: sizes.flatMap((peers) => planAoicastCases('flat', 'walk', peers)),
    cpu: [
      ...planAoicastCases('ticks', 'walk'),
      ...planAoicastCases('pace', 'village'),
      ...planAoicastCases('frames', 'crowd', FRAME_PEERS),
    ],
    join: planAoicastCases('join', 'walk'),
    server: scenes.flatMap((scene) =>
      planAoicastCases('server', scene, Math.min(SERVER_PEERS, SCENARIOS[scene].peers), SERVER_SECONDS),
    ),
  };
  return cases.flatMap((suite) => suites[suite]);
}
