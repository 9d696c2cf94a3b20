import { createSeededRandom } from '@aoicast/sim/random';
import { describe, expect, test } from 'vitest';
import {
  getDistance,
  CHAIN_NETWORK,
  computeDelaunayNeighbours,
  getLinkedIds,
  range,
  recordEvents,
  scatterPoints,
  createTestWorlds,
  findVisibilityErrors,
} from './fixtures.ts';

describe('a still world links exactly the Delaunay edges and the IAOI', () => {
  const cases = [1, 2, 3].flatMap((seed) => [0, 45, undefined].map((iaoiRadius) => [seed, iaoiRadius]));
  test.each(cases)('seed %i, iaoiRadius %s', async (seed, iaoiRadius) => {
    const points = scatterPoints(createSeededRandom(seed), 40, 150 * seed);
    const { worlds } = await createTestWorlds(points, {
      network: { seed },
      options: { maxLinks: Infinity, iaoiRadius },
      overrides: { settings: { lingerLinks: 0 } },
      settleMs: 45_000,
    });

    const voronoi = computeDelaunayNeighbours(points);
    const gap = (i, j) => getDistance(worlds[i].position, worlds[j].position);
    const iaoi = points.map((_, i) =>
      range(points.length)
        .filter((j) => j !== i && gap(i, j) <= (iaoiRadius ?? 100))
        .sort((a, b) => gap(i, a) - gap(i, b))
        .slice(0, iaoiRadius === undefined ? 12 : Infinity),
    );
    const hostsOf = (ids) => ids.map((id) => worlds.findIndex((world) => world.id === id)).sort();
    worlds.forEach((world, i) => {
      const expected = range(points.length).filter(
        (j) => voronoi[i].includes(j) || iaoi[i].includes(j) || iaoi[j].includes(i),
      );
      expect(hostsOf(world.stats().voronoiNeighbours)).toEqual(voronoi[i].sort());
      expect(hostsOf(getLinkedIds(world))).toEqual(expected.sort());
    });
  });
});

const createRing = (count, radius) =>
  range(count, (i) => [
    radius * Math.cos((2 * Math.PI * i) / count),
    radius * Math.sin((2 * Math.PI * i) / count),
  ]);
const createGrid = (side, step) =>
  range(side * side, (i) => [step * (i % side), step * Math.floor(i / side)]);

describe.each(['adaptive', 'compass'])('nobody is lost, with %s forwarding', (forwarding) => {
  test.each([
    ['one peer', [[0, 0]], 100],
    ['two peers', createGrid(2, 50).slice(0, 2), 100],
    ['three peers', createGrid(2, 50).slice(0, 3), 100],
    ['100 on one spot', range(100, () => [7, 7]), 100],
    ['a grid', createGrid(8, 25), 100],
    ['a grid whose step is the radius', createGrid(6, 100), 100],
    ['a line', range(60, (i) => [7 * i, 0]), 100],
    ['a ring around a hub', [[0, 0], ...createRing(60, 90)], 100],
    ['a wide ring around a hub', [[0, 0], ...createRing(60, 300)], 100],
    [
      'two tight clusters',
      scatterPoints(createSeededRandom(1), 60, 4).map(([x, y], i) => [x + 80 * (i % 2), y]),
      100,
    ],
    ['a radius of 0.001', scatterPoints(createSeededRandom(2), 40, 0.003), 0.001],
    ['a radius of 1,000,000', scatterPoints(createSeededRandom(3), 40, 3e6), 1e6],
    ['a small room with a radius of 1,000,000', scatterPoints(createSeededRandom(4), 30, 10), 1e6],
    ['the far corner of the world', createGrid(6, 30).map(([x, y]) => [1e8 - x, y - 1e8]), 100],
  ])('%s', async (_, points, aoiRadius) => {
    const { sim, worlds } = await createTestWorlds(points, {
      network: { loss: 0.01 },
      options: { aoiRadius, forwarding },
      settleMs: 15_000,
    });
    expect(findVisibilityErrors(worlds)).toEqual([]);
    for (const world of worlds) {
      expect(sim.traffic(world).linksOpen).toBeLessThanOrEqual(24);
      for (const peer of world.peers.values()) {
        expect(peer.position).toEqual(worlds.find(({ id }) => id === peer.id).position);
      }
    }
  });
});

test('a small group is a full mesh, one hop apart', async () => {
  const { worlds } = await createTestWorlds(scatterPoints(createSeededRandom(5), 12, 60), {
    settleMs: 10_000,
  });
  for (const world of worlds)
    expect([...world.peers.values()].map(({ hops }) => hops)).toEqual(range(11, () => 1));
});

test.each([3, 4, 8])('maxLinks %i is never passed, and nobody is lost', async (maxLinks) => {
  const { sim, worlds } = await createTestWorlds(scatterPoints(createSeededRandom(maxLinks), 30, 150), {
    options: { maxLinks },
    settleMs: 1000,
  });
  for (let step = 0; step < 300; step++) {
    await sim.run(100);
    for (const world of worlds) {
      const { links, openingLinks } = world.stats();
      expect(links.length + openingLinks.length).toBeLessThanOrEqual(maxLinks);
    }
  }
  expect(findVisibilityErrors(worlds)).toEqual([]);
});

test.each([
  [3, false],
  [6, true],
])('with maxLinks 2, %i peers warn if and only if they have come apart', async (count, isApart) => {
  const warnings = [];
  const { worlds } = await createTestWorlds(scatterPoints(createSeededRandom(1), count, 50), {
    options: { maxLinks: 2 },
    overrides: { platform: (real) => ({ ...real, warn: (text) => warnings.push(text) }) },
    settleMs: 60_000,
  });
  expect(findVisibilityErrors(worlds).length > 0).toBe(isApart);
  expect(warnings.some((text) => text.includes('Raise maxLinks'))).toBe(isApart);
});

test('pairs that cannot link are served through their neighbours', async () => {
  const { worlds } = await createTestWorlds(
    range(4, (i) => [20 * i, 0]),
    { network: CHAIN_NETWORK, settleMs: 15_000 },
  );
  expect(worlds.slice(1).map(({ id }) => worlds[0].peers.get(id)?.hops)).toEqual([1, 2, 3]);
  expect(worlds[0].stats().failedDials.connecting).toBeGreaterThan(0);
});

test.each(range(20))('two peers that dial each other at once get one link (seed %i)', async (seed) => {
  const { sim, worlds } = await createTestWorlds(createGrid(2, 30), {
    network: { seed, jitterMs: 30 },
    settleMs: 6000,
  });
  expect(worlds.map((world) => sim.traffic(world))).toMatchObject(
    range(4, () => ({ linksOpened: 3, linksOpen: 3 })),
  );
});

describe('a jump', () => {
  const corridor = range(60, (i) => [60 * i, 40 * (i % 2)]);

  test.each(['up', 'down'])(
    'by teleport knows its surroundings when it resolves, with the server %s',
    async (server) => {
      const { sim, worlds, runUntilSettled } = await createTestWorlds(corridor, { settleMs: 15_000 });
      if (server === 'down') sim.stopServer();
      const left = recordEvents(worlds[1]);
      await runUntilSettled(worlds[0].teleport({ x: 3000, y: 20 }), 4000);
      expect(findVisibilityErrors(worlds)).toEqual([]);
      expect(worlds[0].peers.size).toBe(3);
      expect(left.at(-1)).toMatchObject({ type: 'leave', reason: 'range', peer: { id: worlds[0].id } });
    },
  );

  test('gets its full time after many small ones', async () => {
    const { sim, worlds, runUntilSettled } = await createTestWorlds(corridor, { settleMs: 15_000 });
    for (const x of range(16)) {
      void worlds[0].teleport({ x, y: 0 });
      await sim.run(495);
    }
    await runUntilSettled(worlds[0].teleport({ x: 3000, y: 20 }));
    expect(worlds[0].peers.size).toBe(3);
  });

  test.each(range(8))('waits for a peer that began to join there just before (seed %i)', async (seed) => {
    const { sim, worlds, runUntilSettled } = await createTestWorlds(createGrid(2, 30), {
      network: { seed },
      settleMs: 5000 + 13 * seed,
    });
    const joining = sim.join({ position: { x: 3000, y: 0 }, aoiRadius: 100 });
    await sim.run(seed % 2 ? 100 : 0);
    const listed = await runUntilSettled(
      worlds[0].teleport({ x: 3020, y: 0 }).then(() => [...worlds[0].peers.keys()]),
    );
    expect(listed).toEqual([(await joining).id]);
  });

  test('by move works too', async () => {
    const { sim, worlds } = await createTestWorlds(corridor, { settleMs: 15_000 });
    worlds[0].move({ x: 2000, y: 20 });
    await sim.run(3000);
    expect(findVisibilityErrors(worlds)).toEqual([]);
  });
});

test('worlds of other names or radii never meet', async () => {
  const options = (host) => [{}, { world: 'other' }, { aoiRadius: 50 }, {}][host];
  const warnings = [];
  const overrides = { platform: (platform) => ({ ...platform, warn: (message) => warnings.push(message) }) };
  const { worlds } = await createTestWorlds(
    range(4, () => [0, 0]),
    { options, overrides },
  );
  expect(worlds.map((world) => [...world.peers.keys()])).toEqual([[worlds[3].id], [], [], [worlds[0].id]]);
  expect(warnings.join()).toContain('aoiRadius');
});

test('an observer sees and relays, and is in nobody’s peers', async () => {
  const options = (host) => ({ observer: host === 1 });
  const { worlds } = await createTestWorlds(
    range(3, (i) => [20 * i, 0]),
    { network: CHAIN_NETWORK, options, settleMs: 10_000 },
  );
  expect(worlds.map((world) => world.peers.size)).toEqual([1, 2, 1]);
  expect(worlds[0].peers.get(worlds[2].id).hops).toBe(2);
  expect(() => worlds[1].emit('chat', {})).toThrow(expect.objectContaining({ code: 'observer' }));
});
