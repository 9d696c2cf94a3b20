/** One world of the paper's experiments: the real protocol, with every link limit lifted. */
import type { PlayerPool } from '@aoicast/sim/scenarios/player-pool';
import { createRandomWalk } from '@aoicast/sim/scenarios/random-walk';
import { openScenario, SCENARIOS } from '@aoicast/sim/scenarios/scenario';
import { computeMean } from '@aoicast/sim/scenarios/statistics';
import { computeIdealLinks } from './ideal.ts';

export interface Experiment {
  peers: number;
  iaoiRadius: number;
  /** In units a cycle. They are run one after another, by the same peers. */
  speeds: number[];
  /** From the last join to the first sample. */
  settleMs: number;
}

export interface LinkMetrics {
  mean: number;
  /** The most that any peer has in a sample, averaged over the samples. */
  max: number;
  /** For each peer, whichever end dialled. */
  newPerCycle: number;
}

export interface Measurement {
  peers: number;
  iaoiRadius: number;
  speed: number;
  simulated: LinkMetrics;
  exact: LinkMetrics;
}

/** The paper gives a cycle no length in time. */
export const CYCLE_MS = 1000;
/** Nor does it give the AOI a size. This is the least that holds its largest IAOI. */
export const AOI_RADIUS = 50;
const UNITS_BETWEEN_TURNS = 30;
const JOIN_MS = 2000;
const SPEED_UP_MS = 1000;
const MEASURE_MS = 2000;
const SAMPLE_MS = 200;

export async function runExperiment({
  peers,
  iaoiRadius,
  speeds,
  settleMs,
}: Experiment): Promise<Measurement[]> {
  const scenario = {
    ...SCENARIOS.walk,
    latencyMs: 0,
    jitterMs: 0,
    loss: 0,
    options: {
      aoiRadius: AOI_RADIUS,
      iaoiRadius,
      maxLinks: Infinity,
      dialsPerSecond: Infinity,
      maxUploadBytesPerSecond: Infinity,
    },
    settings: { lingerLinks: 0 },
  };
  const { pool, random } = openScenario(scenario);
  // Everyone walks at one unit a cycle, by a clock that runs faster for the higher speeds.
  const walk = { ...scenario, speed: 1000 / CYCLE_MS, turnMs: UNITS_BETWEEN_TURNS * CYCLE_MS };
  let clock = (nowMs: number): number => nowMs;
  for (let i = 0; i < peers; i++) {
    const trajectory = createRandomWalk(walk, random, 0);
    pool.schedule(JOIN_MS * random(), () => pool.add((nowMs) => trajectory(clock(nowMs))));
  }
  await pool.run(JOIN_MS + settleMs - SPEED_UP_MS);

  const measurements: Measurement[] = [];
  for (const speed of speeds) {
    const [sinceMs, shownMs] = [pool.sim.now, clock(pool.sim.now)];
    clock = (nowMs) => shownMs + speed * (nowMs - sinceMs);
    await pool.run(SPEED_UP_MS);
    measurements.push({ peers, iaoiRadius, speed, ...(await compareLinks(pool, iaoiRadius)) });
  }
  return measurements;
}

/** Each peer's open links at one instant, and how many all peers have opened so far. */
interface Sample {
  links: number[];
  opened: number;
}

async function compareLinks(
  pool: PlayerPool,
  iaoiRadius: number,
): Promise<Pick<Measurement, 'simulated' | 'exact'>> {
  const simulated: Sample[] = [];
  const exact: Sample[] = [];
  let earlier: Set<number>[] = [];
  let opened = 0;
  for (let elapsedMs = 0; elapsedMs <= MEASURE_MS; elapsedMs += SAMPLE_MS) {
    if (elapsedMs > 0) await pool.run(SAMPLE_MS);
    const traffic = pool.players.map(({ world }) => {
      if (!world) throw new Error('A peer had not been admitted when measuring began');
      return pool.sim.traffic(world);
    });
    simulated.push({
      links: traffic.map(({ linksOpen }) => linksOpen),
      opened: traffic.reduce((sum, { linksOpened }) => sum + linksOpened, 0),
    });

    const positions = pool.players.map(({ position }) => position);
    const ideal = computeIdealLinks(positions, iaoiRadius);
    opened += ideal.flatMap((links, i) => [...links].filter((other) => !earlier[i]?.has(other))).length;
    exact.push({ links: ideal.map(({ size }) => size), opened });
    earlier = ideal;
  }
  return {
    simulated: summarise(simulated, pool.players.length),
    exact: summarise(exact, pool.players.length),
  };
}

function summarise(samples: Sample[], peers: number): LinkMetrics {
  const opened = samples.map((sample) => sample.opened);
  return {
    mean: computeMean(samples.map(({ links }) => computeMean(links))),
    max: computeMean(samples.map(({ links }) => Math.max(...links))),
    newPerCycle: (Math.max(...opened) - Math.min(...opened)) / peers / (MEASURE_MS / CYCLE_MS),
  };
}
