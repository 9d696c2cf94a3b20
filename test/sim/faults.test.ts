/** Each row runs in a process of its own, so that two cores share them. `SEED=2` runs another world. */
import { beforeAll, test, vi } from 'vitest';
import { bundleWorker } from '../../bench/scenarios/workers.ts';
import { FAULTS } from './fault-table.ts';

const seed = Number(process.env.SEED ?? 1);
vi.setConfig({ maxConcurrency: 2, testTimeout: 600_000 });

let worker;
beforeAll(async () => void (worker = await bundleWorker(new URL('fault-worker.ts', import.meta.url))));

for (const [name, { minSeen = 0.999 }] of Object.entries(FAULTS)) {
  test.concurrent(name, async ({ expect, annotate }) => {
    const metrics = await worker.run({ name, seed });
    await annotate(JSON.stringify(metrics));
    // An average over the seconds that follow could hide a slow recovery.
    expect(metrics.firstSeen).toBeGreaterThanOrEqual(minSeen);
    expect(metrics.seen).toBeGreaterThanOrEqual(minSeen);
    expect(metrics.ghosts).toBeLessThanOrEqual(0.001);
    expect(metrics.maxLinks).toBeLessThanOrEqual(24);
    expect(metrics.owed).toBeGreaterThan(1000);
    expect(metrics).toMatchObject({ missed: 0, misordered: 0 });
  });
}
