/** The benchmark cases for the spatial index. */
import { REPLICATION_FACTOR } from '@aoicast/dht/routing/key-routing';
import type { BenchmarkCase } from './benchmark-case.ts';
import { countLostItems, crashOneFifth, leaveAllButOne, runChurn, runContention } from './index-faults.ts';
import { IndexFixture, type IndexFixtureOptions } from './index-fixture.ts';
import {
  countWrongResults,
  getStorageStats,
  measureLatency,
  measureQueryLatency,
  mutateItems,
  SETTLE_MS,
} from './index-queries.ts';

const IDLE_SECONDS = 5;

async function createFilledFixture(options: IndexFixtureOptions, items: number): Promise<IndexFixture> {
  const fixture = await IndexFixture.create(options);
  await fixture.fill(items);
  return fixture;
}

function createQueryCase(dimensions: 2 | 3): BenchmarkCase {
  return {
    description: `90 range and nearest queries in ${dimensions} dimensions against brute force, after puts, moves and removals.`,
    peers: [1, 2, 3, 50, 1000],
    seeds: 1,
    async run(peers, seed) {
      const fixture = await createFilledFixture({ peers, seed, dimensions }, 500);
      await mutateItems(fixture, 200);
      return { wrong: await countWrongResults(fixture, 90) };
    },
  };
}

function measureHeapBytes(): number {
  globalThis.gc?.();
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}

export const INDEX_CASES: Record<string, BenchmarkCase> = {
  'index-2d': createQueryCase(2),
  'index-3d': createQueryCase(3),
  'index-cost': {
    description:
      'Targets: a median query of 500 ms with 200 peers and 800 ms with 1,000; idle maintenance of 2,000 B/s; ' +
      'no peer storing over ten times the mean.',
    peers: [200, 1000],
    seeds: 1,
    async run(peers, seed) {
      const fixture = await IndexFixture.createWithoutIndex({ peers, seed });
      const { worlds, sim } = fixture;
      async function measureUpload(settleMs: number): Promise<number> {
        const getBytesSent = (): number =>
          worlds.reduce((sum, world) => sum + sim.traffic(world).bytesSent, 0);
        await sim.run(settleMs);
        const before = getBytesSent();
        await sim.run(1000 * IDLE_SECONDS);
        return (getBytesSent() - before) / IDLE_SECONDS / peers;
      }
      const withoutIndex = await measureUpload(SETTLE_MS / 2);
      const formedInMs = await fixture.openAll();
      await fixture.fill(1000);
      const maintenance = (await measureUpload(SETTLE_MS)) - withoutIndex;
      const { mean, max } = getStorageStats(fixture);
      const query = await measureQueryLatency(fixture, 100);
      const nearest = await measureLatency(fixture, 50, () =>
        fixture.pickPeer().index.nearest(fixture.createBox(0).min, 5),
      );
      const put = await measureLatency(fixture, 50, (callIndex) =>
        fixture.put(fixture.createItem(`timed ${callIndex}`)),
      );
      return {
        'ring formed, ms': formedInMs,
        'query median, ms': query.medianMs,
        'query p95, ms': query.p95Ms,
        'nearest 5 median, ms': nearest.medianMs,
        'put median, ms': put.medianMs,
        'idle maintenance, B/s': maintenance,
        'max stored / mean': max / mean,
        'wrong results of 90': await countWrongResults(fixture, 90),
      };
    },
  },
  'index-memory': {
    description: "The whole process's heap. Target: ten times the items take at most ten times as much.",
    peers: [3],
    seeds: 1,
    async run(peers, seed) {
      const fixture = await createFilledFixture({ peers, seed }, 1);
      async function measureHeapAfterPuts(items: number): Promise<number> {
        const ids = Array.from({ length: items }, (_, i) => `item ${items} ${i}`);
        await fixture.runUntilSettled(
          Promise.all(ids.map((id) => fixture.pickPeer().index.put(fixture.createItem(id)))),
          600_000,
        );
        // Waits for the RPC response caches to expire.
        await fixture.sim.run(2 * SETTLE_MS);
        return measureHeapBytes();
      }
      const smallHeapBytes = await measureHeapAfterPuts(999);
      const largeHeapBytes = await measureHeapAfterPuts(9000);
      return {
        '1,000 items, MB': smallHeapBytes / 1e6,
        '10,000 items, MB': largeHeapBytes / 1e6,
        ratio: largeHeapBytes / smallHeapBytes,
        'each further copy of an item, B':
          (largeHeapBytes - smallHeapBytes) / 9000 / Math.min(peers, REPLICATION_FACTOR),
      };
    },
  },
  'index-crash': {
    description:
      'A fifth of the peers crash at once, with puts in flight. Target: nothing lost in 99 seeds of 100.',
    peers: [50],
    seeds: 100,
    async run(peers, seed) {
      const fixture = await createFilledFixture({ peers, seed }, 100);
      const failed = await crashOneFifth(fixture);
      return { lost: await countLostItems(fixture), "survivors' puts that failed": failed };
    },
  },
  'index-churn': {
    description:
      'For a minute, 1% of the peers depart each second, half by crashing, and as many join; 600 puts and 600 queries.',
    peers: [200],
    seeds: 1,
    async run(peers, seed) {
      const fixture = await createFilledFixture({ peers, seed }, 500);
      const { failed, wrong } = await runChurn(fixture, 60);
      return {
        lost: await countLostItems(fixture),
        'incomplete results': wrong,
        'calls that failed': failed,
      };
    },
  },
  'index-exodus': {
    description: 'All but one leave gracefully: in turn for even seeds, and at the same moment for odd ones.',
    peers: [50],
    seeds: 10,
    async run(peers, seed) {
      const fixture = await createFilledFixture({ peers, seed }, 300);
      await leaveAllButOne(fixture, seed % 2 === 0 ? 'in turn' : 'at once');
      return { lost: await countLostItems(fixture) };
    },
  },
  'table-contest': {
    description:
      'Four peers claim each of 10,000 keys, under 5% loss, 1% churn a second, and freezes of 2 to 7 s.',
    peers: [50],
    seeds: 1,
    async run(peers, seed) {
      const { twoWinners, noWinner, failed } = await runContention(
        await IndexFixture.create({ peers, seed, loss: 0.05 }),
        10_000,
        100,
      );
      return { 'two winners': twoWinners, 'no winner': noWinner, 'calls that failed': failed };
    },
  },
};
