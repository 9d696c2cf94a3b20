/** Compares the index's query results with brute force, and measures their cost. */
import { isDeepStrictEqual } from 'node:util';
import { getOrOpenDht } from '@aoicast/dht/dht';
import { computeMean, computePercentile } from '@aoicast/sim/scenarios/statistics';
import { AOI_RADIUS, type IndexFixture } from './index-fixture.ts';

/** Long enough for unused links to close, and for out-of-range rows to be offloaded. */
export const SETTLE_MS = 25_000;

/** Puts `count` items from random writers, and then moves a quarter and removes a tenth of them. */
export async function mutateItems(fixture: IndexFixture, count: number): Promise<void> {
  const changes = Array.from({ length: count }, async (_, i) => {
    const peer = fixture.pickPeer();
    const id = `changed ${i}`;
    await fixture.put(fixture.createItem(id), peer);
    if (i % 4 === 0) await fixture.put(fixture.createItem(id), peer);
    if (i % 10 === 0 && (await peer.index.remove(id))) fixture.items.delete(id);
  });
  await fixture.runUntilSettled(Promise.all(changes));
}

/**
 * Runs range and nearest queries of all sizes, and one of the whole bounds. Returns how many differ from brute
 * force.
 */
export async function countWrongResults(fixture: IndexFixture, count: number): Promise<number> {
  const checks = Array.from({ length: count }, async (_, i) => {
    const { index } = fixture.pickPeer();
    if (i % 3 === 2) {
      const [point, k] = [fixture.createBox(0).min, 1 + Math.floor(30 * fixture.random() ** 3)];
      return isDeepStrictEqual(await index.nearest(point, k), fixture.getNearest(point, k));
    }
    const box = i === 0 ? fixture.bounds : fixture.createBox(i % 3 === 0 ? 1000 : 200);
    return isDeepStrictEqual(await index.query(box), fixture.getIntersecting(box));
  });
  return (await fixture.runUntilSettled(Promise.all(checks))).filter((isCorrect) => !isCorrect).length;
}

export async function measureLatency(
  fixture: IndexFixture,
  count: number,
  call: (callIndex: number) => Promise<unknown>,
): Promise<{ medianMs: number; p95Ms: number }> {
  const timings: Promise<number>[] = [];
  for (let callIndex = 0; callIndex < count; callIndex++) {
    const startMs = fixture.sim.now;
    timings.push(call(callIndex).then(() => fixture.sim.now - startMs));
    await fixture.sim.run(20);
  }
  const latenciesMs = await fixture.runUntilSettled(Promise.all(timings));
  return { medianMs: computePercentile(latenciesMs, 0.5), p95Ms: computePercentile(latenciesMs, 0.95) };
}

export function measureQueryLatency(fixture: IndexFixture, count: number): ReturnType<typeof measureLatency> {
  return measureLatency(fixture, count, () =>
    fixture.pickPeer().index.query(fixture.createBox(2 * AOI_RADIUS, true)),
  );
}

/** The stored bytes per peer, as the quotas count them. */
export function getStorageStats(fixture: IndexFixture): { mean: number; max: number } {
  const stored = fixture.indexPeers.map(({ world }) => getOrOpenDht(world).store.replicaStore.rows.bytes);
  return { mean: computeMean(stored), max: Math.max(...stored) };
}
