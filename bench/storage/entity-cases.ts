/** The benchmark cases for entities. */
import type { BenchmarkCase } from './benchmark-case.ts';
import { runTakeContention, runFaultCase, type Fault } from './entity-faults.ts';
import type { EntityFixtureOptions } from './entity-fixture.ts';
import { measureVisibility, runMigrationCase, type MigrationMetrics } from './entity-scenarios.ts';

/** About three others in each AOI. */
const AREA_PER_PEER = 9800;

function createOptions(
  peers: number,
  seed: number,
  overrides: Partial<EntityFixtureOptions> = {},
): EntityFixtureOptions {
  return { peers, seed, side: Math.round(Math.sqrt(peers * AREA_PER_PEER)), speed: 0, ...overrides };
}

function createFaultCase(fault: Fault, description: string, peers: number, seeds: number): BenchmarkCase {
  return {
    description: `${description}, during calls and takes. Target: no confirmed operation is lost or duplicated.`,
    peers: [peers],
    seeds,
    async run(peerCount, seed) {
      const { orphanedMs, ...counts } = await runFaultCase(createOptions(peerCount, seed), fault);
      if (fault !== 'a fifth crash') return counts;
      return { ...counts, 'slowest orphan, ms': Math.max(0, ...orphanedMs) };
    },
  };
}

function createMigrationCase(turnsEveryTick: boolean): BenchmarkCase {
  return {
    description:
      `Spawners move away from wolves that turn ${turnsEveryTick ? 'at every tick' : 'every 3 s'}, and the nearest player calls each ` +
      "once a second. The wolves' traffic is what they add to the scene. Target: half the call delay or traffic.",
    peers: [100],
    seeds: 3,
    async run(peers, seed) {
      const runScenario = (wolves: number, migrate: boolean) =>
        runMigrationCase(createOptions(peers, seed, { speed: 3, migrate, turnsEveryTick }), wolves, 16);
      const wolves = Math.ceil(0.2 * peers);
      const [none, staying, migrating] = [
        await runScenario(0, true),
        await runScenario(wolves, false),
        await runScenario(wolves, true),
      ];
      const getTrafficPerWolf = ({ bytesPerSecond }: MigrationMetrics): number =>
        (bytesPerSecond - none.bytesPerSecond) / wolves;
      return {
        'write call, staying, ms': staying.addMs,
        'write call, migrating, ms': migrating.addMs,
        'write call, ratio': migrating.addMs / staying.addMs,
        'read call, staying, ms': staying.readMs,
        'read call, migrating, ms': migrating.readMs,
        'read call, ratio': migrating.readMs / staying.readMs,
        'B/s per wolf, staying': getTrafficPerWolf(staying),
        'B/s per wolf, migrating': getTrafficPerWolf(migrating),
        'traffic, ratio': getTrafficPerWolf(migrating) / getTrafficPerWolf(staying),
        'migrations per wolf': migrating.migrations / wolves,
      };
    },
  };
}

export const ENTITY_CASES: Record<string, BenchmarkCase> = {
  'entity-sight': {
    description:
      'Walking players, with ten still entities and one moving for each. Targets: 999 in 1,000 listed; ' +
      'index updates within the bound v / (c·h).',
    peers: [200],
    seeds: 1,
    async run(peers, seed) {
      const metrics = await measureVisibility(
        createOptions(peers, seed, { speed: 10 }),
        10 * peers,
        peers,
        15,
      );
      return {
        'missed in a million': 1e6 * (1 - metrics.listed),
        'stale in a million': 1e6 * metrics.stale,
        'error p99': metrics.error,
        'upload, B/s': metrics.uploadBytesPerSecond,
        'index updates a minute': 60 * metrics.updatesPerSecond,
        'their bound': 60 * metrics.boundPerSecond,
        'all spawned, ms': metrics.spawnedInMs,
      };
    },
  },
  'entity-takes': {
    description:
      '2,000 coins a seed with three takers each, at 5% loss, while every owner crashes and players join. ' +
      'Target: one winner for each.',
    peers: [16],
    seeds: 2,
    run: async (peers, seed) => ({
      ...(await runTakeContention(createOptions(peers, seed, { loss: 0.05, side: 1200 }), 10, 200)),
    }),
  },
  'entity-crash': createFaultCase(
    'a fifth crash',
    'A fifth of the peers crash at once (orphans should tick in 8,000 ms)',
    25,
    100,
  ),
  'entity-churn': createFaultCase(
    'churn',
    'For a minute, 1% of the peers depart each second, half of them by crashing',
    100,
    1,
  ),
  'entity-exodus': createFaultCase('all but one leave', 'All peers but one leave at once', 50, 3),
  'entity-migration': createMigrationCase(false),
  'entity-migration-lively': createMigrationCase(true),
};
