import { entitiesOf } from 'aoicast/entities';
import { describe, expect, test } from 'vitest';
import { getDistance, range } from '../sim/fixtures.ts';
import { createBoxAround, BOUNDS, getSortedIds, createRow, startGame, findVisibilityErrors } from './game.ts';

const HERE = { x: 10, y: 10 };
const FAR = { x: 1500, y: -1500 };

describe.each([1, 2, 3, 12])('with %i peers', (count) => {
  test('an entity is spawned, seen, called, found and taken', async () => {
    const { sim, players, runUntilSettled } = await startGame(createRow(count, 6));
    const [first, last] = [players[0], players.at(-1)];
    const state = { count: 1, bytes: new Uint8Array([1, 2]) };
    expect(await runUntilSettled(first.spawn('chest', { id: 'chest', position: HERE, state }))).toBe(true);
    expect(first.nearby.has('chest')).toBe(true);
    await sim.run(1500);
    const replica = { id: 'chest', kind: 'chest', position: HERE, state, owner: first.id };
    for (const { nearby } of players) expect(nearby.get('chest')).toMatchObject(replica);

    expect(await runUntilSettled(last.call('chest', 'add', { amount: 2 }))).toBe(3);
    expect(last.nearby.get('chest').state.count).toBe(3);
    expect(await runUntilSettled(last.find(BOUNDS))).toEqual([{ ...replica, state: { ...state, count: 3 } }]);
    await sim.run(1000);

    expect(await runUntilSettled(last.take('chest'))).toBe(true);
    expect(last.nearby.size).toBe(0);
    expect(await runUntilSettled(first.find(BOUNDS))).toEqual([]);
    await sim.run(1000);
    for (const { events } of players) {
      expect(events.map(({ type }) => type)).toEqual(['enter', 'state', 'leave']);
      expect(events[2]).toMatchObject({ reason: 'taken', by: last.id });
    }
    expect(await runUntilSettled(first.take('chest'))).toBe(false);
    expect(await runUntilSettled(first.spawn('chest', { id: 'chest', position: HERE }))).toBe(false);
    await expect(runUntilSettled(first.call('chest', 'add'))).rejects.toMatchObject({
      code: 'unknown-entity',
    });
  });

  test('when everyone spawns the same ids on joining, each exists once', async () => {
    const { sim, players, runAll } = await startGame(createRow(count, 6), { settleMs: 450 });
    const spawned = await runAll(
      range(20, (i) =>
        Promise.all(players.map(({ spawn }) => spawn('coin', { id: `coin:${i}`, position: { x: i, y: 0 } }))),
      ),
    );
    expect(spawned.map((results) => results.filter(Boolean).length)).toEqual(range(20, () => 1));
    await sim.run(3000);
    expect(players.flatMap(({ stats }) => stats().owned)).toHaveLength(20);
    expect(findVisibilityErrors(players)).toEqual([]);
  });
});

test('calls need no wait for the spawn, and run in order', async () => {
  const { players, runAll } = await startGame(createRow(4));
  const [{ spawn, call }] = players;
  const [, ...counts] = await runAll([
    spawn('chest', { id: 'c', position: FAR }),
    ...range(100, () => call('c', 'add')),
  ]);
  expect(counts).toEqual(range(100, (i) => i + 1));
});

test('a moving entity is followed smoothly, into the AOI and out of it', async () => {
  const { sim, players, runUntilSettled, getOwners } = await startGame(createRow(3, 5));
  await runUntilSettled(
    players[0].spawn('wolf', { id: 'w', position: { x: -300, y: 0 }, state: { vx: 25 } }),
  );
  let moveCount = 0;
  players[2].onAOIEvent('move', () => moveCount++);
  const errors = [];
  for (let step = 0; step < 240; step++) {
    await sim.run(100);
    const [groundTruth] = getOwners('w')[0]?.stats().owned ?? [];
    const replica = players[2].nearby.get('w');
    if (replica && groundTruth) errors.push(getDistance(replica.position, groundTruth.position));
    if (groundTruth) expect(findVisibilityErrors(players)).toEqual([]);
  }
  expect(errors.length).toBeGreaterThan(80);
  expect(moveCount).toBeGreaterThan(80);
  // The owner's position is itself up to a tick old, which is 2.5 units.
  expect(Math.max(...errors)).toBeLessThan(6);
  expect(players[2].events).toMatchObject([{ type: 'enter' }, { type: 'leave', reason: 'range' }]);
});

test('a player that runs and teleports sees the entities along its path', async () => {
  const { sim, players, runAll, runUntilSettled } = await startGame(createRow(6));
  const [spawner, runner] = players;
  await runAll(
    range(40, (i) => spawner.spawn(i % 4 ? 'coin' : 'wolf', { id: `e${i}`, position: { x: 40 * i, y: 50 } })),
  );
  await sim.run(3000);
  const groundTruth = new Map();
  for (let x = 20; x < 700; x += 3) {
    runner.world.move({ x, y: 0 });
    await sim.run(100);
    expect(findVisibilityErrors(players, groundTruth)).toEqual([]);
  }
  await runUntilSettled(runner.world.teleport({ x: 1400, y: 0 }));
  await sim.run(2500);
  expect(findVisibilityErrors(players)).toEqual([]);
  expect(runner.nearby.size).toBeGreaterThan(3);
});

test('an entity that a method moves far leaves one AOI and enters another', async () => {
  const kinds = { crate: { methods: { put: (self, to) => self.move(to) } } };
  const { sim, players, runUntilSettled } = await startGame([...createRow(2), [FAR.x, FAR.y]], { kinds });
  await runUntilSettled(players[0].spawn('crate', { id: 'crate', position: HERE }));
  await sim.run(4000);
  await runUntilSettled(players[0].call('crate', 'put', FAR));
  expect(getSortedIds(await runUntilSettled(players[1].find(createBoxAround(FAR, 1))))).toEqual(['crate']);
  await sim.run(2000);
  expect(players.map(({ nearby }) => nearby.size)).toEqual([0, 0, 1]);
});

test('find looks in three dimensions where the bounds have three', async () => {
  const bounds = { min: { x: 0, y: 0, z: 0 }, max: { x: 100, y: 100, z: 1000 } };
  const { sim, players, runAll, runUntilSettled } = await startGame(createRow(3), { open: { bounds } });
  await runAll(
    range(6, (i) =>
      players[0].spawn(i % 2 ? 'coin' : 'wolf', { id: `e${i}`, position: { ...HERE, z: 100 * i } }),
    ),
  );
  const slab = { min: { x: 0, y: 0, z: 150 }, max: { x: 100, y: 100, z: 390 } };
  expect(getSortedIds(await runUntilSettled(players[1].find(slab)))).toEqual(['e2', 'e3']);
  await sim.run(2000);
  expect(players[2].nearby.size).toBe(6);
});

test('canTake gets the caller id and position', async () => {
  const kinds = {
    gem: {
      canTake: (self, caller) =>
        getDistance(self.position, caller.position) < 15 && caller.id !== self.state.ban,
    },
  };
  const { players, runUntilSettled } = await startGame(
    [
      [0, 0],
      [5, 0],
      [90, 0],
    ],
    { kinds },
  );
  await runUntilSettled(
    players[2].spawn('gem', { id: 'gem', position: { x: 0, y: 5 }, state: { ban: players[0].id } }),
  );
  const results = [];
  for (const i of [2, 0, 1]) results.push(await runUntilSettled(players[i].take('gem')));
  expect(results).toEqual([false, false, true]);
});

test('a taken id is free again after forgetAfterMs', async () => {
  const { sim, players, runUntilSettled } = await startGame(createRow(3), {
    kinds: { berry: { forgetAfterMs: 5000 } },
  });
  const spawnBerry = (player) => runUntilSettled(player.spawn('berry', { id: 'berry', position: HERE }));
  for (const player of [...players, players[2]]) {
    expect(await spawnBerry(player)).toBe(true);
    await sim.run(1000);
    expect(players.map(({ nearby }) => nearby.size)).toEqual([1, 1, 1]);
    expect(await runUntilSettled(players[1].take('berry'))).toBe(true);
    expect(await spawnBerry(player)).toBe(false);
    await sim.run(5000);
  }
});

test('an id that is spawned anew can be taken at once, by a peer that knew its last owner', async () => {
  const { sim, players, runUntilSettled } = await startGame(createRow(3), {
    kinds: { berry: { forgetAfterMs: 0 } },
  });
  const [first, second, picker] = players;
  const spawnBerry = (player, id) => runUntilSettled(player.spawn('berry', { id, position: HERE }));
  for (const id of 'abcdefgh') {
    await spawnBerry(first, id);
    await sim.run(1500);
    expect(await runUntilSettled(picker.take(id))).toBe(true);
    expect(await spawnBerry(second, id)).toBe(true);
    expect(await runUntilSettled(picker.take(id))).toBe(true);
  }
});

test('an entity can end itself, change its state in place, and wait in a method', async () => {
  const kinds = {
    rocket: {
      tick(self, dtMs) {
        self.state.fuelMs -= dtMs;
        if (self.state.fuelMs <= 0) self.remove();
      },
      methods: { fuel: async (self) => (await Promise.resolve(), self.state.fuelMs) },
    },
  };
  const { sim, players, runUntilSettled } = await startGame(createRow(2), { kinds });
  await runUntilSettled(players[0].spawn('rocket', { position: HERE, state: { fuelMs: 4000 } }));
  await sim.run(1500);
  const [{ id, state }] = players[1].nearby.values();
  expect(state.fuelMs).toBeLessThan(3000);
  expect(await runUntilSettled(players[1].call(id, 'fuel'))).toBeLessThan(state.fuelMs);
  await sim.run(4000);
  expect(players[1].events.at(-1)).toMatchObject({ type: 'leave', reason: 'removed' });
  expect(players[0].stats().owned).toEqual([]);
});

test('only players that opt in are found', async () => {
  const { sim, players, runUntilSettled, join, leave } = await startGame(createRow(2));
  const findable = await join(FAR.x, FAR.y, { findable: true });
  await sim.run(5000);
  const [seeker, unfindable] = players;
  expect(await runUntilSettled(seeker.findPlayers(BOUNDS))).toEqual([{ id: findable.id, position: FAR }]);
  findable.world.move({ x: FAR.x + 1, y: FAR.y });
  expect(await runUntilSettled(seeker.findPlayer(findable.id))).toEqual({ x: FAR.x + 1, y: FAR.y });
  expect(await runUntilSettled(seeker.findPlayer(unfindable.id))).toBeUndefined();

  unfindable.setFindable(true);
  await leave(findable);
  await sim.run(3000);
  expect(getSortedIds(await runUntilSettled(seeker.findPlayers(BOUNDS)))).toEqual([unfindable.id]);
  expect(await runUntilSettled(seeker.findPlayer(findable.id))).toBeUndefined();
});

test('stationary entities sleep, and a tool finds them from the world alone', async () => {
  const { sim, players, runAll } = await startGame(createRow(3));
  await runAll(['coin', 'wolf'].map((kind) => players[0].spawn(kind, { id: kind, position: HERE })));
  await sim.run(4000);
  const { owned, region, audience } = entitiesOf(players[0].world).stats();
  expect(owned.sort((a, b) => a.id.localeCompare(b.id))).toMatchObject([
    { id: 'coin', awake: false, region: undefined },
    { id: 'wolf', awake: true, region: createBoxAround(HERE, 60) },
  ]);
  expect(region.max.x).toBeGreaterThan(125);
  expect(audience).toHaveLength(2);
});
