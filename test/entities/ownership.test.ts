import { createSeededRandom } from '@aoicast/sim/random';
import { openSpatialIndex } from 'aoicast/spatial';
import { expect, test } from 'vitest';
import { range, scatterPoints } from '../sim/fixtures.ts';
import {
  BOUNDS,
  getSortedIds,
  countInterleavings,
  createRow,
  startGame,
  findVisibilityErrors,
} from './game.ts';

const HERE = { x: 10, y: 10 };
const FAR = { x: 1500, y: -1500 };
const SEEDS = [1, 2, 3];

test.each(SEEDS)('an orphan that nobody sees ticks again within 8 s (seed %i)', async (seed) => {
  const { sim, players, runUntilSettled, crash, ticks, waitUntil, getOwners } = await startGame(
    createRow(12),
    {
      network: { seed, loss: 0.01 },
    },
  );
  await runUntilSettled(players[3].spawn('wolf', { id: 'w', position: FAR }));
  await runUntilSettled(players[5].call('w', 'add', { amount: 7 }));
  await sim.run(700 * seed);
  crash(getOwners('w')[0]);
  ticks.length = 0;
  expect(await waitUntil(() => ticks.length > 0)).toBeLessThanOrEqual(8000);
  expect(await runUntilSettled(players[0].call('w', 'read'))).toEqual({ count: 7 });
  expect(getOwners('w')).toHaveLength(1);
});

test.each(['wolf', 'chest'])(
  'a %s outlives its creator and then its owner, with its confirmed state',
  async (kind) => {
    const { sim, players, runUntilSettled, crash, getOwners, waitUntil } = await startGame([
      [600, 0],
      ...createRow(4),
    ]);
    const [creator, user] = players;
    await runUntilSettled(creator.spawn(kind, { id: 'e', position: HERE }));
    for (let i = 0; i < 30 && getOwners('e')[0] !== user; i++) {
      await runUntilSettled(user.call('e', 'add'));
      await sim.run(300);
    }
    expect(getOwners('e')).toEqual([user]);
    crash(creator);
    const count = await runUntilSettled(user.call('e', 'add'));
    crash(user);
    await waitUntil(() =>
      players.every(({ nearby }) => getOwners('e').some(({ id }) => id === nearby.get('e').owner)),
    );
    expect(await runUntilSettled(players[0].call('e', 'add'))).toBe(count + 1);
    for (const { events } of players) expect(events.filter(({ type }) => type !== 'state')).toHaveLength(1);
  },
);

test('a late joiner with no links yet can neither win nor respawn what was taken', async () => {
  const { sim, players, runUntilSettled, runAll, join, crash } = await startGame(createRow(4));
  await runUntilSettled(players[0].spawn('coin', { id: 'coin', position: HERE }));
  expect(await runUntilSettled(players[1].take('coin'))).toBe(true);
  crash(players[0]);
  const late = await join(0, 0);
  expect(late.world.stats().links).toEqual([]);
  expect(await runAll([late.take('coin'), late.spawn('coin', { id: 'coin', position: HERE })])).toEqual([
    false,
    false,
  ]);
  await sim.run(12_000);
  expect(await runUntilSettled(late.find(BOUNDS))).toEqual([]);
  expect(players.map(({ nearby }) => nearby.size)).toEqual([0, 0, 0, 0]);
});

test.each(SEEDS)(
  'each contested take has one winner, as owners crash and players join (seed %i)',
  async (seed) => {
    const random = createSeededRandom(seed, 0);
    const { sim, players, runAll, crash, join } = await startGame(scatterPoints(random, 14, 150), {
      network: { seed, loss: 0.05 },
    });
    const owners = players.slice(0, 4);
    const takers = players.slice(4);
    await runAll(
      range(60, (i) => owners[i % 4].spawn('coin', { id: `c${i}`, position: { x: 2 * i, y: 70 } })),
    );
    const races = [];
    for (let i = 0; i < 60; i++) {
      races.push(Promise.all(range(3, (k) => takers.at(-1 - ((i + k) % 5)).take(`c${i}`))));
      await sim.run(200 * random());
      if (i % 20 !== 5) continue;
      crash(owners.pop());
      takers.push(await join(150 * random(), 150 * random()));
    }
    expect((await runAll(races)).map((results) => results.filter(Boolean).length)).toEqual(
      range(60, () => 1),
    );
    await sim.run(12_000);
    expect(players.flatMap(({ nearby }) => [...nearby.keys()])).toEqual([]);
  },
);

test.each(SEEDS)(
  'calls take effect once, through loss, crashes and graceful leaves (seed %i)',
  async (seed) => {
    const { sim, players, runUntilSettled, runAll, crash, leave, getOwners, ticks } = await startGame(
      createRow(10),
      {
        network: { seed, loss: 0.1 },
        open: { migrate: false },
      },
    );
    const callers = players.slice(0, 3);
    await runUntilSettled(players[9].spawn('wolf', { id: 'w', position: HERE }));
    const calls = [];
    for (let i = 0; i < 90; i++) {
      calls.push(callers[i % 3].call('w', 'add'));
      await sim.run(170);
      const [owner] = getOwners('w');
      if (i % 30 === 10 && owner && !callers.includes(owner)) {
        if (i === 10) await leave(owner);
        else crash(owner);
      }
    }
    expect((await runAll(calls)).sort((a, b) => a - b)).toEqual(range(90, (i) => i + 1));
    expect(new Set(ticks.map(({ on }) => on)).size).toBeGreaterThan(1);
    expect(countInterleavings(ticks, 'w')).toBe(0);
  },
);

test.each(['wolf', 'chest'])(
  'an owner that resumes after a freeze does not run a %s that was reassigned',
  async (kind) => {
    const { sim, players, runUntilSettled, ticks, runs, getOwners } = await startGame(createRow(6));
    const [frozenOwner, caller] = players;
    await runUntilSettled(frozenOwner.spawn(kind, { id: 'e', position: HERE }));
    await sim.run(4000);
    sim.freeze(frozenOwner.world, 15_000);
    const frozenAtMs = sim.now;
    expect(await runUntilSettled(caller.call('e', 'add'))).toBe(1);
    await sim.run(frozenAtMs + 30_000 - sim.now);
    expect(ticks.filter(({ on, atMs }) => on === frozenOwner.id && atMs > frozenAtMs)).toEqual([]);
    expect(runs).toHaveLength(1);
    expect(getOwners('e')).toHaveLength(1);
    expect(frozenOwner.nearby.get('e')).toMatchObject({ owner: getOwners('e')[0].id, state: { count: 1 } });
  },
);

test.each(['crash', 'leave'])(
  "an entity of lifetime 'owner' ends with a %s, and frees its id",
  async (departure) => {
    const game = await startGame(createRow(4));
    const { sim, players, runAll, runUntilSettled, waitUntil } = game;
    const spawn = (player) =>
      runAll(
        ['coin', 'wolf'].map((kind) => player.spawn(kind, { id: kind, position: HERE, lifetime: 'owner' })),
      );
    await spawn(players[0]);
    await sim.run(4000);
    await game[departure](players[0]);
    await waitUntil(
      () => players.every(({ nearby }) => nearby.size === 0),
      departure === 'leave' ? 500 : 10_000,
    );
    expect(await runUntilSettled(players[0].find(BOUNDS))).toEqual([]);
    expect(await spawn(players[1])).toEqual([true, true]);
  },
);

test("an entity of lifetime 'owner' ends with a crash where its record's primary has only the index", async () => {
  const { sim, players, runAll, runUntilSettled, crash, waitUntil } = await startGame(createRow(2));
  const joining = range(5, (i) => sim.join({ position: { x: 15 * i, y: 40 }, aoiRadius: 100 }));
  for (const world of await runAll(joining)) openSpatialIndex(world, { bounds: BOUNDS });
  await runAll(range(8, (i) => players[0].spawn('coin', { id: `c${i}`, position: HERE, lifetime: 'owner' })));
  await sim.run(10_000);
  expect(players[1].nearby.size).toBe(8);
  crash(players[0]);
  await waitUntil(() => players[0].nearby.size === 0, 30_000);
  expect(await runUntilSettled(players[0].find(BOUNDS))).toEqual([]);
});

async function populate({ players, runAll }, random) {
  const kinds = ['coin', 'chest', 'wolf'];
  const owner = (i) => players[i % players.length];
  await runAll(
    range(45, (i) =>
      owner(i).spawn(kinds[i % 3], { id: `e${i}`, position: { x: 300 * random(), y: 300 * random() } }),
    ),
  );
  await runAll(
    range(45, (i) =>
      i % 3 ? owner(i + 1).call(`e${i}`, 'add', { amount: i }) : i % 2 && owner(i + 1).take(`e${i}`),
    ),
  );
  return range(45)
    .filter((i) => i % 6 !== 3)
    .map((i) => [`e${i}`, i % 3 ? { count: i } : {}])
    .sort();
}
const getStates = (found) => found.map(({ id, state }) => [id, state]).sort();

test.each(SEEDS)(
  'nothing confirmed is lost when a fifth of the peers crash at once (seed %i)',
  async (seed) => {
    const random = createSeededRandom(seed, 0);
    const game = await startGame(scatterPoints(random, 25, 300), { network: { seed, loss: 0.01 } });
    const expected = await populate(game, random);
    for (const player of game.players.slice(0, 5)) game.crash(player);
    expect(getStates(await game.runUntilSettled(game.players[0].find(BOUNDS)))).toEqual(expected);
    await game.sim.run(20_000);
    expect(getSortedIds(game.players.flatMap(({ stats }) => stats().owned))).toEqual(
      expected.map(([id]) => id).sort(),
    );
    expect(findVisibilityErrors(game.players)).toEqual([]);
  },
);

test.each(['one by one', 'at once'])(
  'the last player has everything when the others leave %s',
  async (departure) => {
    const random = createSeededRandom(1, 0);
    const game = await startGame(scatterPoints(random, 12, 300));
    const expected = await populate(game, random);
    const [last, ...others] = game.players;
    if (departure === 'at once') await game.runAll(others.map(({ world }) => world.leave()));
    else for (const player of others) await game.leave(player);
    expect(getStates(await game.runUntilSettled(last.find(BOUNDS)))).toEqual(expected);
    await game.waitUntil(() => last.stats().owned.length === expected.length, 40_000);
    expect(await game.runUntilSettled(last.spawn('coin', { id: 'e3', position: HERE }))).toBe(false);
  },
);

test.each([4, 6, 20])(
  'when a partition of %i peers heals, one history wins and the losers are notified',
  async (count) => {
    const { sim, players, runAll, runUntilSettled, getOwners, ticks } = await startGame(
      createRow(count, 80 / count),
    );
    const sides = [0, 1].map((side) => players.filter((_, i) => i % 2 === side));
    await runAll(
      ['coin', 'chest', 'wolf'].map((kind) => players[0].spawn(kind, { id: kind, position: HERE })),
    );
    await runUntilSettled(players[0].spawn('coin', { id: 'lone', position: HERE }));
    await sim.run(8000);
    sim.partition(sides[1].map(({ world }) => world));
    await sim.run(15_000);
    const actors = sides.map((side) => side[1]);
    const runOperations = ({ take, call, spawn }, i) =>
      Promise.all([
        take('coin'),
        call('chest', 'add', { amount: i + 1 }),
        spawn('coin', { id: 'new', position: HERE, state: { i } }),
      ]);
    expect(await runAll(actors.map(runOperations))).toEqual([
      [true, 1, true],
      [true, 2, true],
    ]);
    expect(await runUntilSettled(actors[1].take('lone'))).toBe(true);
    expect(getOwners('wolf')).toHaveLength(2);

    sim.heal();
    await sim.run(45_000);
    const found = await runUntilSettled(players[0].find(BOUNDS));
    expect(getSortedIds(found)).toEqual(['chest', 'new', 'wolf']);
    for (const { id, owner, state } of found) {
      expect(getOwners(id).map((player) => player.id)).toEqual([owner]);
      for (const { nearby } of players) expect(nearby.get(id)).toMatchObject({ owner, state });
    }
    expect(findVisibilityErrors(players)).toEqual([]);
    expect(new Set(ticks.slice(-20).map(({ on }) => on)).size).toBe(1);

    const conflicts = players.flatMap((player) =>
      player.conflicts.map(({ id, operation }) => [id, operation, actors.indexOf(player)]),
    );
    expect(conflicts.sort()).toEqual([
      ['chest', 'call', 2 - found[0].state.count],
      ['coin', 'take', expect.toBeOneOf([0, 1])],
      ['new', 'spawn', 1 - found[1].state.i],
    ]);
  },
);
