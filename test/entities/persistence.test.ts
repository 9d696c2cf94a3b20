import { PersistencePeer } from '@aoicast/entities/persistence/persistence-peer';
import { openSpatialIndex } from 'aoicast/spatial';
import { expect, test } from 'vitest';
import { formatSaveData, parseSaveData } from '../../packages/cli/src/persistence/format.ts';
import { range } from '../sim/fixtures.ts';
import { createBoxAround, BOUNDS, getSortedIds, createRow, startGame, findVisibilityErrors } from './game.ts';

const HERE = { x: 10, y: 10 };
const SHOP = {
  id: 'shop',
  box: createBoxAround(HERE, 5),
  data: { $bytes: 'text', sign: new Uint8Array([7]) },
};

/** Each `save` round-trips through the file format. */
async function startPersistencePeer(
  { sim, runUntilSettled },
  saved = { id: 'file', world: 'main', aoiRadius: 100 },
) {
  const world = await runUntilSettled(sim.join({ position: { x: 0, y: 0 }, aoiRadius: 100, observer: true }));
  const keeper = new PersistencePeer(world, saved.id, saved);
  return {
    world,
    keeper,
    save: async () =>
      parseSaveData(formatSaveData({ ...saved, ...(await runUntilSettled(keeper.update(), 60_000)) })),
  };
}

async function populateWorld({ players, runAll, runUntilSettled }) {
  const [{ spawn, call, take, world }] = players;
  const index = openSpatialIndex(world, { bounds: BOUNDS });
  await runAll([
    index.put({ ...SHOP, shared: true }),
    ...['coin', 'chest', 'wolf'].map((kind) => spawn(kind, { id: kind, position: HERE })),
    spawn('coin', { id: 'pet', position: HERE, lifetime: 'owner' }),
    call('wolf', 'add', { amount: 5 }),
  ]);
  await runUntilSettled(take('coin'));
  return index;
}

async function expectPopulated({ sim, runUntilSettled, ticks }, player) {
  expect(await runUntilSettled(player.find(BOUNDS))).toMatchObject([
    { id: 'chest' },
    { id: 'wolf', state: { count: 5 } },
  ]);
  expect(await runUntilSettled(openSpatialIndex(player.world, { bounds: BOUNDS }).query(BOUNDS))).toEqual([
    SHOP,
  ]);
  expect(await runUntilSettled(player.spawn('coin', { id: 'coin', position: HERE }))).toBe(false);
  await sim.run(6000);
  expect(ticks.at(-1)).toMatchObject({ on: player.id, id: 'wolf' });
  expect(getSortedIds(player.stats().owned)).toEqual(['chest', 'wolf']);
  expect(findVisibilityErrors([player])).toEqual([]);
}

test('a world outlasts its players while its keeper runs, and the keeper when it restarts', async () => {
  const game = await startGame([]);
  const keeper = await startPersistencePeer(game);
  expect(await keeper.save()).not.toHaveProperty('entities');
  await game.join(0, 0);
  await game.join(5, 0);
  await populateWorld(game);
  const saved = await keeper.save();
  await game.leave(game.players[0]);
  game.crash(game.players[0]);
  await game.sim.run(20_000);
  await expectPopulated(game, await game.join(0, 0));

  const next = await startGame([]);
  expect(await (await startPersistencePeer(next, saved)).save()).toEqual(saved);
  await next.sim.run(10_000);
  await expectPopulated(next, await next.join(0, 0));
});

test('a player that joins before the keeper does not prevent the restore', async () => {
  const game = await startGame(createRow(2));
  await populateWorld(game);
  const saved = await (await startPersistencePeer(game)).save();

  const next = await startGame(createRow(1));
  await next.runUntilSettled(next.players[0].spawn('coin', { id: 'early', position: HERE }));
  await next.runUntilSettled(next.players[0].spawn('chest', { id: 'chest', position: HERE }));
  const { keeper, save } = await startPersistencePeer(next, saved);
  const { index, entities } = await save();
  expect(keeper.displacedCount).toBe(1);
  expect([index.items, entities.living, entities.taken].map(getSortedIds)).toEqual([
    ['shop'],
    ['chest', 'early', 'wolf'],
    ['coin'],
  ]);
});

test('a keeper that returns to a world that kept running restores nothing', async () => {
  const game = await startGame(createRow(2));
  const index = await populateWorld(game);
  const keeper = await startPersistencePeer(game);
  const saved = await keeper.save();
  game.sim.crash(keeper.world);
  await game.runAll([index.remove('shop'), game.players[1].take('chest'), game.players[1].take('wolf')]);
  await game.sim.run(11 * 60_000);
  const now = await (await startPersistencePeer(game, saved)).save();
  expect([now.index.items, now.entities.living].map(getSortedIds)).toEqual([[], []]);
});

test('a keeper keeps what was saved when all the players crash at once', async () => {
  const game = await startGame(createRow(20, 10));
  const keeper = await startPersistencePeer(game);
  await game.runAll(range(40, (i) => game.players[i % 20].spawn('coin', { id: `c${i}`, position: HERE })));
  const saved = await keeper.save();
  expect(saved.entities.living).toHaveLength(40);
  for (const player of [...game.players]) game.crash(player);
  // The ring waits a minute for missing key ranges. Until then a save is complete or rejects.
  await game.sim.run(10_000);
  expect(await keeper.save().catch(({ code }) => code)).toBeOneOf([saved, 'unavailable']);
  await game.sim.run(70_000);
  expect(await keeper.save()).toEqual(saved);
  expect(await game.runUntilSettled((await game.join(0, 0)).find(BOUNDS))).toHaveLength(40);
});

test('a keeper with other bounds puts nothing into the world', async () => {
  const game = await startGame(createRow(2));
  await populateWorld(game);
  const saved = await (await startPersistencePeer(game)).save();
  const next = await startGame(createRow(1), { open: { bounds: createBoxAround(HERE, 100) } });
  await next.runUntilSettled(next.players[0].find(BOUNDS));
  await expect((await startPersistencePeer(next, saved)).save()).rejects.toMatchObject({
    code: 'bounds-mismatch',
  });
  expect(await next.runUntilSettled(next.players[0].spawn('coin', { id: 'coin', position: HERE }))).toBe(
    true,
  );
});
