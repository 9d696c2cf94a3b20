import { createHash } from 'node:crypto';
import { measureEventDelivery } from '@aoicast/sim/scenarios/event-delivery';
import { measureMetrics } from '@aoicast/sim/scenarios/metrics';
import { openScenario, populateScenario, SCENARIOS } from '@aoicast/sim/scenarios/scenario';
import { expect, test } from 'vitest';
import { SCENARIO_TARGETS } from '../../bench/scenarios/targets.ts';

/** IP bytes a second for each peer. The village has the density and speed of the walk, and so its target. */
const MAX_VILLAGE_UPLOAD = SCENARIO_TARGETS.walk.upload;

test('a room stays within its upload target', async () => {
  const { pool, random } = openScenario(SCENARIOS.room);
  await populateScenario(SCENARIOS.room, pool, random);
  const { upload, seen } = await measureMetrics(pool, 10_000);
  expect(seen).toBe(1);
  expect(upload).toBeGreaterThan(0);
  expect(upload).toBeLessThanOrEqual(SCENARIO_TARGETS.room.upload);
});

test(
  '300 walking peers see each other, and get every event once and in order',
  { timeout: 240_000 },
  async () => {
    const { pool, random } = openScenario(SCENARIOS.village);
    await populateScenario(SCENARIOS.village, pool, random);
    const metrics = await measureMetrics(pool, 5000);
    expect(metrics.seen).toBeGreaterThanOrEqual(0.999);
    expect(metrics.ghosts).toBeLessThanOrEqual(0.001);
    expect(metrics.upload).toBeLessThanOrEqual(MAX_VILLAGE_UPLOAD);
    expect(metrics.maxLinks).toBeLessThanOrEqual(24);
    const events = await measureEventDelivery(pool, 5000);
    expect(events.owed).toBeGreaterThan(10_000);
    expect(events).toMatchObject({ missed: 0, misordered: 0 });
  },
);

test('the same seed gives the same run, byte for byte', async () => {
  async function digest(seed) {
    const hash = createHash('sha256');
    const scene = { ...SCENARIOS.village, peers: 20, width: 250, height: 200, loss: 0.1, seed };
    const { pool, random } = openScenario(scene, (real) => ({
      ...real,
      connectToPeer: (options, handlers) =>
        real.connectToPeer(options, {
          ...handlers,
          onMessage: (bytes) => (hash.update(`${real.nowMs()}`).update(bytes), handlers.onMessage(bytes)),
        }),
    }));
    await populateScenario(scene, pool, random);
    return hash.digest('hex');
  }
  const [first, again, other] = await Promise.all([7, 7, 8].map(digest));
  expect(again).toBe(first);
  expect(other).not.toBe(first);
});
