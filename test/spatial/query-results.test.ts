/** Compares query results with brute force. `npm run bench:storage` does the same with up to 1,000 peers. */
import { describe, expect, test } from 'vitest';
import { IndexFixture } from '../../bench/storage/index-fixture.ts';
import { countWrongResults, measureQueryLatency, mutateItems } from '../../bench/storage/index-queries.ts';
import { range } from '../sim/fixtures.ts';

const createPointBox = (x, y) => ({ min: { x, y }, max: { x, y } });
const getIds = (items) => items.map(({ id }) => id);

describe.each([2, 3])('in %i dimensions', (dimensions) => {
  test.each([1, 2, 3, dimensions === 2 ? 50 : 14])(
    'queries equal brute force with %i peers',
    async (peers) => {
      const fixture = await IndexFixture.create({ peers, dimensions, seed: peers });
      await fixture.fill(100);
      await mutateItems(fixture, 60);
      expect(await countWrongResults(fixture, 30)).toBe(0);
    },
  );

  test('queries equal brute force in bounds a million AOIs wide, where the tree is deep and nearly empty', async () => {
    const createCorner = (size) => ({ x: size, y: size, ...(dimensions === 3 && { z: size }) });
    const fixture = await IndexFixture.create({
      peers: 4,
      bounds: { min: createCorner(-1e8), max: createCorner(1e8) },
    });
    await fixture.fill(20);
    const clustered = range(40, (i) => ({
      id: `near ${i}`,
      box: { min: createCorner(37 * i - 700), max: createCorner(37 * i - 700 + (i % 4) * 50) },
      data: i,
    }));
    await fixture.runUntilSettled(Promise.all(clustered.map((item) => fixture.put(item))));
    expect(await countWrongResults(fixture, 9)).toBe(0);
    const box = { min: createCorner(-150), max: createCorner(150) };
    expect(await fixture.runUntilSettled(fixture.pickPeer().index.query(box))).toEqual(
      fixture.getIntersecting(box),
    );
    expect(await fixture.runUntilSettled(fixture.pickPeer().index.nearest(createCorner(9), 45))).toEqual(
      fixture.getNearest(createCorner(9), 45),
    );
  });
});

test('edges count, on the lines between blocks and on the bounds themselves', async () => {
  const fixture = await IndexFixture.create({
    peers: 1,
    bounds: { min: { x: -0.7, y: 0 }, max: { x: 6999.3, y: 7000 } },
  });
  const lines = range(15, (i) => 500 * i);
  const items = lines.flatMap((x) =>
    lines.map((y) => ({ id: `${x} ${y}`, box: createPointBox(x - 0.7, y), data: null })),
  );
  await fixture.runUntilSettled(
    Promise.all([...items, { id: 'all', box: fixture.bounds, data: 1 }].map((item) => fixture.put(item))),
  );
  const { index } = fixture.pickPeer();
  const found = await fixture.runUntilSettled(Promise.all(items.map(({ box }) => index.query(box))));
  expect(found.map(getIds)).toEqual(items.map(({ id }) => [id, 'all']));
  expect(await fixture.runUntilSettled(index.query(createPointBox(-5, -5)))).toEqual([]);
  expect(getIds(await fixture.runUntilSettled(index.nearest({ x: -9e9, y: -9e9 }, 2)))).toEqual([
    '0 0',
    'all',
  ]);
});

test('a block with more than a page of items is returned completely', async () => {
  const fixture = await IndexFixture.create({ peers: 3 });
  const items = range(40, (i) => ({
    id: `heap ${i}`,
    box: createPointBox(5 + (i % 3), 5),
    data: `${i}`.padEnd(16_000, '.'),
  }));
  await fixture.runUntilSettled(Promise.all(items.map((item) => fixture.put(item))));
  for (const { index } of fixture.indexPeers) {
    expect(await fixture.runUntilSettled(index.query(fixture.bounds))).toEqual(
      fixture.getIntersecting(fixture.bounds),
    );
    expect(await fixture.runUntilSettled(index.nearest({ x: 0, y: 0 }, 31))).toEqual(
      fixture.getNearest({ x: 0, y: 0 }, 31),
    );
  }
});

test('an item that keeps moving is in every result exactly once', async () => {
  const fixture = await IndexFixture.create({ peers: 10, loss: 0.1, latencyMs: 5, jitterMs: 0 });
  const writer = fixture.pickPeer();
  await fixture.runUntilSettled(fixture.put(fixture.createItem('rover'), writer));
  let isMoving = true;
  const moves = range(25, () => writer.index.put(fixture.createItem('rover')));
  void Promise.all(moves).then(() => (isMoving = false));
  const results = [];
  while (isMoving) {
    results.push(fixture.pickPeer().index.query(fixture.bounds).then(getIds));
    await fixture.sim.run(80);
  }
  expect(results.length).toBeGreaterThan(25);
  expect(await fixture.runUntilSettled(Promise.all(results))).toEqual(results.map(() => ['rover']));
});

test('a query of one AOI takes one round trip to its blocks, however deep the tree', async () => {
  const bounds = { min: { x: 0, y: 0 }, max: { x: 1e6, y: 1e6 } };
  const fixture = await IndexFixture.create({ peers: 2, bounds, latencyMs: 100, jitterMs: 0, loss: 0 });
  await fixture.fill(1);
  await fixture.sim.run(2000);
  expect((await measureQueryLatency(fixture, 10)).p95Ms).toBeLessThan(300);
});

test('pairs that can never link are tunnelled', async () => {
  const fixture = await IndexFixture.create({ peers: 6, canLink: (a, b) => a === 0 || b === 0 });
  await fixture.fill(30);
  expect(await countWrongResults(fixture, 9)).toBe(0);
});
