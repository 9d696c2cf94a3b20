import { getOrOpenDht } from '@aoicast/dht/dht';
import { expect, test } from 'vitest';
import {
  countLostItems,
  crashOneFifth,
  isOneRing,
  leaveAllButOne,
  openClaimTable,
  runChurn,
  runContention,
} from '../../bench/storage/index-faults.ts';
import { IndexFixture } from '../../bench/storage/index-fixture.ts';
import { countWrongResults, getStorageStats, SETTLE_MS } from '../../bench/storage/index-queries.ts';
import { range } from '../sim/fixtures.ts';

async function createFilledFixture(peers, options = {}) {
  const fixture = await IndexFixture.create({ peers, ...options });
  await fixture.fill(60);
  return fixture;
}

const getWorlds = (indexPeers) => indexPeers.map(({ world }) => world);
const getStoredBytes = (fixture) => getStorageStats(fixture).mean * fixture.indexPeers.length;

test.each([1, 2])('nothing confirmed is lost when a fifth crash at once (seed %i)', async (seed) => {
  const fixture = await createFilledFixture(25, { seed });
  expect(await crashOneFifth(fixture)).toBe(0);
  expect(await countLostItems(fixture)).toBe(0);
});

test('replicas are repaired after each crash, down to the last peer', async () => {
  const fixture = await createFilledFixture(16);
  for (const count of [6, 6, 3]) {
    for (const { world } of fixture.removeRandomPeers(count)) fixture.sim.crash(world);
    await fixture.sim.run(9000);
  }
  expect(await countLostItems(fixture)).toBe(0);
});

test('puts and queries carry on under churn', async () => {
  const fixture = await createFilledFixture(20);
  expect(await runChurn(fixture, 16, 0.02)).toEqual({ failed: 0, wrong: 0 });
  expect(await countLostItems(fixture)).toBe(0);
});

test.each(['at once', 'in turn'])('the last peer has everything when the rest leave %s', async (order) => {
  const fixture = await createFilledFixture(24);
  await leaveAllButOne(fixture, order);
  expect(await countLostItems(fixture)).toBe(0);
});

test('twenty peers that join one take over its items, and keep eight replicas of each', async () => {
  const fixture = await createFilledFixture(1, { loss: 0 });
  const oneCopy = getStoredBytes(fixture);
  const [creator] = fixture.removeRandomPeers(1);
  for (const world of await fixture.runUntilSettled(Promise.all(range(20, () => fixture.join()))))
    fixture.open(world);
  expect(await countWrongResults(fixture, 6)).toBe(0);
  await fixture.runUntilSettled(creator.world.leave());
  await fixture.sim.run(SETTLE_MS + 10_000);
  expect(getStoredBytes(fixture) / oneCopy).toBeCloseTo(8, 1);
  expect(await countLostItems(fixture)).toBe(0);
});

test('a contested key has exactly one winner, under loss, churn and freezes', async () => {
  const fixture = await IndexFixture.create({ peers: 20, loss: 0.05 });
  expect(await runContention(fixture, 200, 12, 0.02)).toEqual({ twoWinners: 0, noWinner: 0, failed: 0 });
});

test('a replaced primary cannot confirm what it decided before', async () => {
  const fixture = await IndexFixture.create({ peers: 3, loss: 0, jitterMs: 0, latencyMs: 5 });
  const [replaced, rival] = fixture.worlds.map(openClaimTable);
  await fixture.sim.run(3000);
  // As if its chain had been slow, so that its writes have not timed out when they arrive.
  const { chain } = getOrOpenDht(fixture.worlds[0]).store;
  expect(chain).toHaveProperty('delayMs');
  chain.delayMs = 5000;
  // Long enough to lose its key range, and short enough to keep its links.
  fixture.sim.partition([fixture.worlds[0]]);
  const stale = range(60, (i) => replaced.apply(`${i}`));
  await fixture.sim.run(3000);
  const races = stale.map((applied, i) => Promise.all([applied, rival.apply(`${i}`)]));
  await fixture.sim.run(500);
  fixture.sim.heal();
  const results = await fixture.runUntilSettled(Promise.all(races));
  expect(results).toEqual(range(60, () => [false, true]));
});

test('a writer that crashes in mid-move leaves its item in one location', async () => {
  const fixture = await IndexFixture.create({ peers: 14 });
  const writers = fixture.removeRandomPeers(4);
  const move = () => range(24, (i) => writers[i % 4].index.put(fixture.createItem(`item ${i}`)));
  await fixture.runUntilSettled(Promise.all(move()));
  void Promise.allSettled(move());
  for (const { world } of writers) {
    await fixture.sim.run(300);
    fixture.sim.crash(world);
  }
  await fixture.sim.run(12_000);
  const { index } = fixture.pickPeer();
  const items = await fixture.runUntilSettled(Promise.all(range(24, (i) => index.get(`item ${i}`))));
  for (const item of items) fixture.items.set(item.id, item);
  expect(await countWrongResults(fixture, 30)).toBe(0);
});

test('a peer that resumes after a freeze resurrects no stale row', async () => {
  const fixture = await IndexFixture.create({ peers: 10 });
  const [writer, ...frozenPeers] = fixture.indexPeers.slice(0, 4);
  await fixture.runUntilSettled(
    Promise.all(range(30, (i) => fixture.put(fixture.createItem(`item ${i}`), writer))),
  );
  for (const { world } of frozenPeers) fixture.sim.freeze(world, 20_000);
  const changes = range(30, async (i) => {
    if (i % 2 === 0) return fixture.put(fixture.createItem(`item ${i}`), writer);
    await writer.index.remove(`item ${i}`);
    fixture.items.delete(`item ${i}`);
  });
  await fixture.runUntilSettled(Promise.all(changes));
  const queries = frozenPeers.map(({ index }) => index.query(fixture.bounds).catch(({ code }) => code));
  for (const result of await fixture.runUntilSettled(Promise.all(queries))) {
    expect([fixture.getIntersecting(fixture.bounds), 'timeout']).toContainEqual(result);
  }
  await fixture.waitUntil(() => isOneRing(fixture), 30_000);
  expect(await countWrongResults(fixture, 12)).toBe(0);
});

test('both sides of a partition stay writable, and end with one index', async () => {
  const fixture = await createFilledFixture(12);
  const sides = [fixture.indexPeers[0], fixture.indexPeers[11]];
  fixture.sim.partition(getWorlds(fixture.indexPeers.slice(0, 6)));
  const puts = sides.flatMap((peer, side) =>
    range(10, (i) => [
      fixture.put(fixture.createItem(`side ${side} ${i}`), peer),
      fixture.put(fixture.createItem(`both ${i}`), peer),
    ]),
  );
  await fixture.runUntilSettled(Promise.all(puts.flat()));
  fixture.sim.heal();
  await fixture.waitUntil(() => isOneRing(fixture), 30_000);
  await fixture.sim.run(8000);
  const winners = await fixture.runUntilSettled(
    Promise.all(range(10, (i) => sides[0].index.get(`both ${i}`))),
  );
  for (const item of winners) fixture.items.set(item.id, item);
  expect(await countWrongResults(fixture, 60)).toBe(0);
});

test('a peer that is partitioned rejects rather than return a partial result, for as long as it lasts', async () => {
  const fixture = await createFilledFixture(20);
  const { world, index } = fixture.pickPeer();
  fixture.sim.partition([world]);
  for (const waitMs of [0, 70_000]) {
    await fixture.sim.run(waitMs);
    await expect(fixture.runUntilSettled(index.query(fixture.bounds))).rejects.toMatchObject({
      code: 'unavailable',
    });
  }
  fixture.sim.heal();
  await fixture.waitUntil(() => isOneRing(fixture), 30_000);
  expect(await fixture.runUntilSettled(index.query(fixture.bounds))).toEqual(
    fixture.getIntersecting(fixture.bounds),
  );
});

test('a member whose tunnel closes waits for a link, rather than decide keys on its own', async () => {
  let isRestricted = true;
  const fixture = await IndexFixture.create({
    peers: 6,
    canLink: (a, b) => !isRestricted || Math.max(a, b) < 6 || Math.min(a, b) === 0,
  });
  const [bridge, other] = fixture.indexPeers;
  const { world } = fixture.open(
    await fixture.runUntilSettled(fixture.sim.join({ position: bridge.world.position, aoiRadius: 100 })),
  );
  for (const peer of fixture.indexPeers) openClaimTable(peer.world);
  await fixture.waitUntil(() => isOneRing(fixture), 60_000);
  await fixture.sim.run(3000);
  expect(getOrOpenDht(world).ring.successor).not.toBe(bridge.world.id);

  fixture.sim.crash(bridge.world);
  await fixture.sim.run(500);
  const race = Promise.all([world, other.world].map((each) => openClaimTable(each).apply('prize')));
  await fixture.sim.run(6000);
  isRestricted = false;
  expect((await fixture.runUntilSettled(race)).toSorted()).toEqual([false, true]);
});

test('the creator of a ring, if partitioned, does not serve rows stored before the others joined', async () => {
  const fixture = await createFilledFixture(20);
  const [{ world, index }] = fixture.indexPeers;
  fixture.sim.partition([world]);
  await expect(fixture.runUntilSettled(index.query(fixture.bounds))).rejects.toMatchObject({
    code: 'unavailable',
  });
});

test('when every replica of some keys is lost, queries reject for a minute, and then the range is reset', async () => {
  const fixture = await createFilledFixture(20);
  for (const { world } of fixture.removeRandomPeers(19)) fixture.sim.crash(world);
  const { index } = fixture.pickPeer();
  await expect(fixture.runUntilSettled(index.query(fixture.bounds))).rejects.toMatchObject({
    code: 'unavailable',
  });
  await fixture.sim.run(130_000);
  const added = range(20, (i) => fixture.createItem(`new ${i}`));
  await fixture.runUntilSettled(Promise.all(added.map((item) => index.put(item))));
  expect(await fixture.runUntilSettled(index.query(fixture.bounds))).toEqual(expect.arrayContaining(added));
});
