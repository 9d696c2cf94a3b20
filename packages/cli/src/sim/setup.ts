/** Converts the flags of `aoicast sim` to a scenario. */
import { AoicastError } from '@aoicast/base';
import { resolveSettings } from '@aoicast/sdk';
import {
  getTraceDurationMs,
  createMatrixLatency,
  SCENARIOS,
  VARIANTS,
  type Path,
  type RunOptions,
  type Scenario,
} from '@aoicast/sim';
import { readLatency } from './read-latency.ts';
import { readTrace } from './read-trace.ts';

export const MAX_PEERS = 20_000;
export const MAX_SECONDS = 3600;
export const DEFAULT_SECONDS = 10;

export type ScenarioName = keyof typeof SCENARIOS;

export interface ScenarioFlags {
  peers?: number;
  world?: { width: number; height: number };
  speed?: number;
  turnTime?: number;
  aoiRadius?: number;
  iaoiRadius?: number;
  loss?: number;
  jitter?: number;
  latency?: string;
  trace?: string;
  frameRate: number;
  scale: number;
  minAge: number;
  seed: number;
  seconds?: number;
  variant: keyof typeof VARIANTS;
  events: boolean;
}

/** The parameters of a run, for its report. */
export interface Conditions {
  variant: string;
  peers: number;
  movement:
    | { scene: string; width: number; height: number; speed: number; turnSeconds: number }
    | { trace: string; frameRate: number; scale: number };
  aoiRadius: number;
  iaoiRadius: number | undefined;
  /** The file of round trips. */
  latency: string | undefined;
  jitterMs: number;
  loss: number;
  seed: number;
  seconds: number;
  minAgeSeconds: number;
}

export interface Setup {
  scenario: Scenario;
  runOptions: RunOptions;
  conditions: Conditions;
}

export function createSetup(name: ScenarioName, flags: ScenarioFlags): Setup {
  const { variant, seed, latency, frameRate, scale } = flags;
  const base = SCENARIOS[name];
  const { peers = base.peers, speed = base.speed, turnTime: turnSeconds = base.turnMs / 1000 } = flags;
  const { aoiRadius = base.options.aoiRadius, iaoiRadius } = flags;
  const { loss = base.loss, jitter: jitterMs = base.jitterMs } = flags;
  const { width, height } = flags.world ?? base;
  const options = { aoiRadius, iaoiRadius };
  // Rejects invalid radii now, and not in every peer's join.
  resolveSettings({ ...options, position: { x: 0, y: 0 } });
  if (iaoiRadius !== undefined && variant !== 'aoicast' && variant !== 'compass')
    throw new AoicastError('bad-option', `--variant ${variant} sets its own IAOI. Leave out --iaoi-radius.`);

  const trace = flags.trace === undefined ? undefined : readTrace(flags.trace, frameRate, scale);
  const seconds = trace ? getReplaySeconds(trace, flags.seconds) : (flags.seconds ?? DEFAULT_SECONDS);
  const latencyMs = latency === undefined ? undefined : createMatrixLatency(readLatency(latency), seed);
  const walk = { peers, width, height, speed, turnMs: 1000 * turnSeconds };
  return {
    scenario: VARIANTS[variant]({ ...base, ...walk, options, seed, loss, jitterMs, latencyMs }),
    runOptions: { durationMs: 1000 * seconds, events: flags.events, minAgeMs: 1000 * flags.minAge, trace },
    conditions: {
      variant,
      peers: trace?.filter(([first]) => first.atMs < 1000 * seconds).length ?? peers,
      movement:
        flags.trace === undefined
          ? { scene: name, width, height, speed, turnSeconds }
          : { trace: flags.trace, frameRate, scale },
      ...options,
      latency,
      jitterMs,
      loss,
      seed,
      seconds,
      minAgeSeconds: flags.minAge,
    },
  };
}

function getReplaySeconds(trace: Path[], limit = Infinity): number {
  const seconds = Math.min(limit, getTraceDurationMs(trace) / 1000);
  const createTraceError = (problem: string): AoicastError =>
    new AoicastError('bad-data', `The trace ${problem}`);
  if (seconds === 0) throw createTraceError('has only one frame, so there is nothing to replay.');
  if (seconds > MAX_SECONDS)
    throw createTraceError(
      `lasts ${seconds} s, and the limit is ${MAX_SECONDS}. Check --frame-rate, or give --seconds.`,
    );
  if (trace.length > MAX_PEERS)
    throw createTraceError(`has ${trace.length} players, and the limit is ${MAX_PEERS}.`);
  return seconds;
}
