/** The public API of the index: opening, write permissions, invalid input and quotas. */
import { text, uint } from '@aoicast/base';
import { getOrOpenDht, SERVICE_NAME } from '@aoicast/dht/dht';
import { AoicastError } from 'aoicast';
import { openSpatialIndex } from 'aoicast/spatial';
import { expect, test } from 'vitest';
import { openClaimTable } from '../../bench/storage/index-faults.ts';
import { createRow, CHAIN_NETWORK, getLinkedIds, range, createTestWorlds } from '../sim/fixtures.ts';

const bounds = { min: { x: 0, y: 0 }, max: { x: 1000, y: 1000 } };
const box = (x, y, side = 10) => ({ min: { x, y }, max: { x: x + side, y: y + side } });
const getIds = (items) => items.map(({ id }) => id);

async function createWorldsWithIndex(count, options?) {
  const fixture = await createTestWorlds(createRow(count), options);
  return { ...fixture, indexes: fixture.worlds.map((world) => openSpatialIndex(world, { bounds })) };
}

test('calls made straight after opening wait for the ring', async () => {
  const { indexes, runUntilSettled } = await createWorldsWithIndex(5);
  const data = { sign: 'Ñ 店', stock: [1, null], bytes: Uint8Array.of(0, 255) };
  await runUntilSettled(
    Promise.all(indexes.map((index, i) => index.put({ id: `shop ${i}`, box: box(100 * i, 0), data }))),
  );
  expect(await runUntilSettled(indexes[4].query(box(105, 5, 95)))).toEqual([
    { id: 'shop 1', box: box(100, 0), data },
    { id: 'shop 2', box: box(200, 0), data },
  ]);
  expect(getIds(await runUntilSettled(indexes[0].nearest({ x: 260, y: 0, z: 7 }, 3)))).toEqual([
    'shop 3',
    'shop 2',
    'shop 4',
  ]);
  expect(await runUntilSettled(indexes[0].nearest({ x: 0, y: 0 }, 99))).toHaveLength(5);
});

test('one peer’s writes to an id take effect in order, and what was passed in or given out is not shared', async () => {
  const { indexes, runUntilSettled } = await createWorldsWithIndex(2);
  const [index] = indexes;
  const reused = box(0, 0);
  const writes = [index.put({ id: 'a', box: reused }), index.remove('a'), index.remove('a')];
  reused.max.x = 20;
  writes.push(index.put({ id: 'a', box: reused, data: [1] }));
  reused.max.x = 30;
  expect(await runUntilSettled(Promise.all(writes))).toEqual([undefined, true, false, undefined]);
  const [found] = await runUntilSettled(index.query(bounds));
  found.box.min.x = found.data[0] = 5;
  const item = { id: 'a', box: { min: { x: 0, y: 0 }, max: { x: 20, y: 10 } }, data: [1] };
  expect(await runUntilSettled(index.query(bounds))).toEqual([item]);
  expect(await runUntilSettled(index.get('a'))).toEqual(item);
});

test('only its writer may replace or remove an item, unless it is shared', async () => {
  const { indexes, runUntilSettled } = await createWorldsWithIndex(3);
  const [a, b, c] = indexes;
  await runUntilSettled(
    Promise.all([
      a.put({ id: 'private', box: box(0, 0) }),
      a.put({ id: 'shared item', box: box(0, 0), shared: true }),
    ]),
  );
  await expect(runUntilSettled(b.put({ id: 'private', box: box(900, 900) }))).rejects.toMatchObject({
    code: 'not-owner',
  });
  await expect(runUntilSettled(b.remove('private'))).rejects.toBeInstanceOf(AoicastError);
  await runUntilSettled(b.put({ id: 'shared item', box: box(500, 500), shared: true }));
  expect(getIds(await runUntilSettled(c.query(box(0, 0))))).toEqual(['private']);
  expect(await runUntilSettled(c.remove('shared item'))).toBe(true);
  await runUntilSettled(a.remove('private'));
  await runUntilSettled(b.put({ id: 'private', box: box(0, 0), data: 'b' }));

  const race = await runUntilSettled(
    Promise.allSettled(indexes.map((index, i) => index.put({ id: 'x', box: box(300 * i, 0) }))),
  );
  expect(race.filter(({ status }) => status === 'fulfilled')).toHaveLength(1);
  expect(getIds(await runUntilSettled(a.query(bounds)))).toEqual(['private', 'x']);
});

test('two players far apart, among bots that have no index, share one', async () => {
  const { worlds, runUntilSettled } = await createTestWorlds(createRow(16, 300), { settleMs: 20_000 });
  const far = worlds.findLast((world) => !getLinkedIds(worlds[0]).includes(world.id));
  const [a, b] = [worlds[0], far].map((world) => openSpatialIndex(world, { bounds }));
  await runUntilSettled(
    Promise.all([a.put({ id: 'a', box: box(0, 0) }), b.put({ id: 'b', box: box(0, 0) })]),
  );
  expect(getIds(await runUntilSettled(a.query(bounds)))).toEqual(['a', 'b']);
});

test('a joiner that can link to nobody never serves keys itself', async () => {
  const { sim, indexes, join, runUntilSettled } = await createWorldsWithIndex(2, {
    network: { canLink: (a, b) => a < 2 && b < 2 },
  });
  await runUntilSettled(indexes[0].put({ id: 'taken', box: box(0, 0) }));
  const late = openSpatialIndex(await join(0, 0), { bounds });
  for (const waitMs of [0, 40_000]) {
    await sim.run(waitMs);
    await expect(runUntilSettled(late.put({ id: 'taken', box: box(0, 0) }), 60_000)).rejects.toMatchObject({
      code: 'timeout',
    });
  }
});

test('a joiner whose only peer leaves while they dial starts an index of its own', async () => {
  const { sim, worlds, runUntilSettled } = await createWorldsWithIndex(1);
  const world = await runUntilSettled(sim.join({ position: { x: 5, y: 0 }, aoiRadius: 100 }));
  const index = openSpatialIndex(world, { bounds });
  await sim.run(200);
  await runUntilSettled(worlds[0].leave());
  await runUntilSettled(index.put({ id: 'shop', box: box(0, 0) }), 12_000);
  expect(getIds(await runUntilSettled(index.query(bounds)))).toEqual(['shop']);
});

test('the index opens and works with the server down', async () => {
  const { sim, worlds, runUntilSettled } = await createTestWorlds(createRow(6));
  sim.stopServer();
  await sim.run(500);
  const indexes = worlds.map((world) => openSpatialIndex(world, { bounds }));
  await runUntilSettled(Promise.all(indexes.map((index, i) => index.put({ id: `${i}`, box: box(0, 0) }))));
  await sim.run(5000);
  expect(await runUntilSettled(indexes[0].query(bounds))).toHaveLength(6);
});

test('with the server down, a peer that cannot reach the ring does not start an empty one', async () => {
  const { sim, worlds, runUntilSettled } = await createTestWorlds(createRow(3), {
    network: CHAIN_NETWORK,
    settleMs: 15_000,
  });
  await runUntilSettled(openSpatialIndex(worlds[0], { bounds }).put({ id: 'shop', box: box(0, 0) }));
  sim.stopServer();
  await sim.run(500);
  const late = openSpatialIndex(worlds[2], { bounds });
  await expect(runUntilSettled(late.query(bounds), 60_000)).rejects.toMatchObject({ code: 'timeout' });
});

test('a peer with other bounds gets an error that names both, and changes nothing', async () => {
  const { indexes, worlds, join, runUntilSettled } = await createWorldsWithIndex(2);
  await runUntilSettled(
    Promise.all(range(20, (i) => indexes[0].put({ id: `${i}`, box: box(45 * i, 45 * i) }))),
  );
  const other = { ...bounds, max: { x: 2000, y: 1000 } };
  const mismatched = openSpatialIndex(await join(0, 0), { bounds: other });
  for (const call of [() => mismatched.query(bounds), () => mismatched.put({ id: 'odd', box: box(0, 0) })]) {
    await expect(runUntilSettled(call())).rejects.toMatchObject({
      code: 'bounds-mismatch',
      message: expect.stringMatching(/x 0 to 1000.*x 0 to 2000/),
    });
  }
  expect(await runUntilSettled(indexes[1].query(bounds))).toHaveLength(20);
  expect(() => openSpatialIndex(worlds[0], { bounds: other })).toThrow(/bounds are x 0 to 1000/);
  expect(await runUntilSettled(openSpatialIndex(worlds[0], { bounds }).query(bounds))).toHaveLength(20);
});

test('each invalid argument has an error code, and a message that names it', async () => {
  const { indexes, worlds, runUntilSettled } = await createWorldsWithIndex(1);
  const [index] = indexes;
  const put = (item) => index.put({ id: 'a', box: box(0, 0), ...item });
  const open = async (options) => openSpatialIndex(worlds[0], options);
  const invalidCalls = [
    [() => open(undefined), 'bad-option', 'options'],
    [() => open({}), 'bad-box', 'bounds must be'],
    [() => open({ bounds: box(0, 0, 0) }), 'bad-box', 'bounds.max.x must be above'],
    [() => open({ bounds: { ...bounds, max: { x: 1, y: 1, z: 1 } } }), 'bad-box', 'bounds.min.z'],
    [async () => openSpatialIndex(Promise.resolve(), { bounds }), 'bad-option', 'await joinWorld'],
    [() => put({ box: box(0, 0, -1) }), 'bad-box', 'box.max.x must be at least'],
    [() => put({ box: box(NaN, 0) }), 'bad-box', 'box.min.x'],
    [() => put({ box: { x: 1, y: 1 } }), 'bad-box', 'box.min'],
    [() => put({ box: { min: { x: 0, y: 0, z: 0 }, max: { x: 0, y: 0, z: 0 } } }), 'bad-box', 'no z'],
    [() => put({ box: box(995, 0) }), 'out-of-bounds', 'x 995 to 1005'],
    [() => put({ id: 7 }), 'bad-option', 'id must be'],
    [() => put({ shared: 'yes' }), 'bad-option', 'shared'],
    [() => put({ share: true }), 'bad-option', 'are id, box, data, shared'],
    [() => put({ data: new Map() }), 'bad-data', 'Map'],
    [() => put({ data: new Uint8Array(16 * 1024 + 1) }), 'too-large', '16 KiB'],
    [() => index.query(box(0, 0, Infinity)), 'bad-box', 'finite'],
    [() => index.nearest({ x: '1', y: 1 }, 1), 'bad-position', 'point.x'],
    [() => index.nearest({ x: 1, y: 1 }, 1.5), 'bad-option', 'whole number'],
    [() => index.remove(''), 'bad-option', 'id must be'],
  ];
  for (const [call, code, expectedText] of invalidCalls) {
    await expect(call()).rejects.toMatchObject({ code, message: expect.stringContaining(expectedText) });
  }
  expect(await runUntilSettled(index.query(bounds))).toEqual([]);
  await runUntilSettled(worlds[0].leave());
  await expect(index.query(bounds)).rejects.toMatchObject({ code: 'left' });
  await expect(put({})).rejects.toMatchObject({ code: 'left' });
});

test('a put just before leaving is kept', async () => {
  const { indexes, worlds, runUntilSettled } = await createWorldsWithIndex(3);
  await runUntilSettled(Promise.all(indexes.map((index) => index.query(bounds))));
  await runUntilSettled(Promise.all([indexes[0].put({ id: 'will', box: box(0, 0) }), worlds[0].leave()]));
  expect(getIds(await runUntilSettled(indexes[1].query(bounds)))).toEqual(['will']);
});

test('a writer past its quota is refused, loses nothing, and can free capacity; others are not affected', async () => {
  const { indexes, runUntilSettled } = await createWorldsWithIndex(2, {
    network: { latencyMs: 5, jitterMs: 0 },
  });
  const [greedy, modest] = indexes;
  const data = new Uint8Array(16 * 1024);
  await runUntilSettled(greedy.put({ id: 'small', box: box(1, 1), data: 'kept' }));
  const results = await runUntilSettled(
    Promise.allSettled(range(1060, (i) => greedy.put({ id: `${i}`, box: box(0.9 * i, 0.9 * i, 0), data }))),
    200_000,
  );
  const stored = results.flatMap(({ status }, i) => (status === 'fulfilled' ? [`${i}`] : []));
  expect(new Set(results.map(({ reason }) => reason?.code))).toEqual(new Set([undefined, 'quota-exceeded']));
  expect(stored.length).toBeGreaterThan(950);

  await runUntilSettled(Promise.all(stored.splice(0, 5).map((id) => greedy.remove(id))));
  // The quota has capacity for the id record, but not for a copy in every block.
  await expect(runUntilSettled(greedy.put({ id: 'small', box: bounds, data }))).rejects.toThrow(/32 MiB/);
  await runUntilSettled(greedy.put({ id: 'more', box: box(1, 1), data }));
  await runUntilSettled(modest.put({ id: 'other', box: box(1, 1), data }));
  // One link carries this result, and the replica that the requester is still pulling: 48 MB in total.
  const found = await runUntilSettled(modest.query(bounds), 300_000);
  expect(getIds(found)).toEqual([...stored, 'more', 'other', 'small'].sort());
  expect(found.at(-1)).toEqual({ id: 'small', box: box(1, 1), data: 'kept' });
});

test('garbage from a neighbour is dropped and counted', async () => {
  const { sim, worlds, indexes, join, runUntilSettled } = await createWorldsWithIndex(2);
  await runUntilSettled(indexes[0].put({ id: 'a', box: box(0, 0) }));
  const { port } = (await join(5, 5)).openService(SERVICE_NAME, (port) => ({ port, receive() {} }));
  const errors = [];
  getOrOpenDht(worlds[0]).port.reportError = (error) => errors.push(error);
  await sim.run(2000);
  for (let i = 0; i < 3000; i++) {
    // Small byte values pass the validation of the first few fields.
    const garbage = Uint8Array.from({ length: i % 40 }, () => (port.random() ** 4 * 256) | 0);
    const wrapped = [
      garbage,
      [1, garbage.length, ...garbage],
      [1, garbage.length + 2, 0, garbage.length, ...garbage],
    ];
    port.send(worlds[0].id, Uint8Array.from(wrapped[i % 3]));
  }
  await sim.run(2000);
  expect(worlds[0].stats().drops.malformed).toBeGreaterThan(2500);
  expect(errors).toEqual([]);
  expect(getIds(await runUntilSettled(indexes[0].query(bounds)))).toEqual(['a']);
});

test('a table works where its primaries have opened only the index', async () => {
  const { worlds, runUntilSettled } = await createWorldsWithIndex(6);
  const tables = worlds.slice(0, 2).map(openClaimTable);
  const races = await runUntilSettled(
    Promise.all(range(20, (i) => Promise.all(tables.map((table) => table.apply(`${i}`))))),
  );
  expect(races.map(([a, b]) => a !== b)).toEqual(range(20, () => true));
  const winners = races.map(([a], i) => [`${i}`, worlds[a ? 0 : 1].id]);
  expect(await runUntilSettled(tables[0].getAllEntries())).toEqual(new Map(winners));
});

test('a method runs once across the ring, under loss, and identifies the requester', async () => {
  const { sim, worlds, runUntilSettled } = await createTestWorlds(createRow(14, 300), {
    settleMs: 20_000,
    network: { loss: 0.15 },
  });
  const runs = [];
  const methods = worlds.map((world) =>
    getOrOpenDht(world).defineMethod({
      name: 'echo',
      request: uint,
      response: text(60_000),
      handle: (length, from) => (runs.push([length, from.id]), 'x'.repeat(length)),
    }),
  );
  await sim.run(15_000);
  const far = worlds.find(
    (world) => world !== worlds[0] && !getOrOpenDht(worlds[0]).port.neighbours.has(world.id),
  );
  const lengths = range(20, (i) => 3000 * i);
  const results = await runUntilSettled(
    Promise.all(lengths.map((length) => methods[0].sendRequest(far.id, length))),
  );
  expect(results.map(({ length }) => length)).toEqual(lengths);
  expect(runs.sort((a, b) => a[0] - b[0])).toEqual(lengths.map((length) => [length, worlds[0].id]));
});

test('a malformed response fails the request with an AoicastError', async () => {
  const { sim, worlds, runUntilSettled } = await createTestWorlds(createRow(2, 10));
  const [client] = [text(10), uint].map((response, i) =>
    getOrOpenDht(worlds[i]).defineMethod({ name: 'mismatched', request: uint, response, handle: () => 1000 }),
  );
  await sim.run(5000);
  await expect(runUntilSettled(client.sendRequest(worlds[1].id, 1))).rejects.toMatchObject({
    code: 'unavailable',
    message: expect.stringContaining('malformed response'),
  });
});
