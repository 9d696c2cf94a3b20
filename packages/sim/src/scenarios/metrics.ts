/** Measures the visibility and the costs of a running scenario. */
import type { Traffic } from '../virtual-host.ts';
import type { PlayerPool, Player } from './player-pool.ts';
import { computeMean } from './statistics.ts';
import { SAMPLE_MS, VisibilitySampler, type VisibilityMetrics } from './visibility-sampler.ts';

export interface CostMetrics {
  /** IP bytes a second that a player sends, all included. */
  upload: number;
  packetsPerSecond: number;
  links: number;
  /** Opened a second for each player, whichever end dialled. */
  newLinks: number;
  /** Bytes a second to and from the server, for each player. */
  serverBytes: number;
}

export interface TimelineSample {
  atMs: number;
  seen: number;
  upload: number;
  links: number;
  newLinks: number;
}

export interface ScenarioMetrics extends VisibilityMetrics, CostMetrics {
  timeline: TimelineSample[];
}

/** Costs are means over the time that players were present and passed `isCounted`. */
export async function measureMetrics(
  pool: PlayerPool,
  durationMs: number,
  minAgeMs = 0,
  isCounted: (player: Player) => boolean = () => true,
): Promise<ScenarioMetrics> {
  const visibility = new VisibilitySampler(pool, minAgeMs);
  const timeline: TimelineSample[] = [];
  const steps: CostMetrics[] = [];
  for (let elapsedMs = 0; elapsedMs < durationMs; elapsedMs += SAMPLE_MS) {
    const before = pool.present.flatMap((player) =>
      player.world && isCounted(player)
        ? { world: player.world, traffic: pool.sim.traffic(player.world) }
        : [],
    );
    await pool.run(SAMPLE_MS);
    const step = before.map(({ world, traffic }) => computeCosts(traffic, pool.sim.traffic(world)));
    const { upload, links, newLinks } = averageCosts(step);
    timeline.push({ atMs: pool.sim.now, seen: visibility.sample(), upload, links, newLinks });
    for (const costs of step) steps.push(costs);
  }
  return { ...visibility.getMetrics(), ...averageCosts(steps), timeline };
}

function computeCosts(before: Traffic, after: Traffic): CostMetrics {
  const getRate = (counter: keyof Traffic): number => (1000 * (after[counter] - before[counter])) / SAMPLE_MS;
  return {
    upload: getRate('bytesSent'),
    packetsPerSecond: getRate('packetsSent'),
    links: after.linksOpen,
    newLinks: getRate('linksOpened'),
    serverBytes: getRate('serverBytes'),
  };
}

function averageCosts(costs: CostMetrics[]): CostMetrics {
  const getMean = (name: keyof CostMetrics): number => computeMean(costs.map((cost) => cost[name]));
  return {
    upload: getMean('upload'),
    packetsPerSecond: getMean('packetsPerSecond'),
    links: getMean('links'),
    newLinks: getMean('newLinks'),
    serverBytes: getMean('serverBytes'),
  };
}
