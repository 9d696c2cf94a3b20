/** A call completes before the ring has its commit. In these tests the commit never reaches the ring. */
import { decode, encode } from '@aoicast/base';
import { getOrOpenDht } from '@aoicast/dht/dht';
import { PersistencePeer } from '@aoicast/entities/persistence/persistence-peer';
import { entityRecordCodec } from '@aoicast/entities/records/entity-record';
import { decodeState, encodeState } from '@aoicast/entities/records/field-codecs';
import { expect, test } from 'vitest';
import { createRow, startGame } from './game.ts';

const HERE = { x: 10, y: 10 };
/** The wire name of the `fetchBackup` method. */
const FETCH_BACKUP = ':e12';

/** Drops a peer's outgoing requests of one RPC method, until the returned function is called. */
function dropMessages({ world }, method) {
  const { rpc } = getOrOpenDht(world);
  const { sendMessage } = rpc;
  // Otherwise a rename would leave nothing dropped.
  expect([typeof sendMessage, rpc.methods.has(method)]).toEqual(['function', true]);
  rpc.sendMessage = async (target, sent, ...rest) =>
    sent.method === method || sendMessage.call(rpc, target, sent, ...rest);
  return () => (rpc.sendMessage = sendMessage);
}

/** The owner has completed two calls that only its backups have. */
async function startWithUncommittedCalls(peers = 12) {
  const game = await startGame(createRow(peers, 8), { open: { migrate: false }, settleMs: 3000 });
  const { sim, players, runUntilSettled } = game;
  const [owner, caller] = players;
  await runUntilSettled(owner.spawn('wolf', { id: 'w', position: HERE }));
  await sim.run(12_000);
  const restore = dropMessages(owner, 'apply');
  const startMs = sim.now;
  const counts = [
    await runUntilSettled(caller.call('w', 'add')),
    await runUntilSettled(caller.call('w', 'add')),
  ];
  expect(counts).toEqual([1, 2]);
  expect(sim.now - startMs).toBeLessThan(1000);
  return { ...game, owner, caller, restore };
}

test("completed calls outlive their owner's crash, and three of its backups'", async () => {
  const { players, runUntilSettled, crash, owner, caller } = await startWithUncommittedCalls();
  for (const player of [owner, ...players.slice(2, 5)]) crash(player);
  expect(await runUntilSettled(caller.call('w', 'add'))).toBe(3);
  expect(caller.conflicts).toEqual([]);
});

test('completed calls outlive an adopter that crashes before it has committed', async () => {
  const { players, runUntilSettled, crash, waitUntil, getOwners, owner } = await startWithUncommittedCalls();
  crash(owner);
  await waitUntil(() => getOwners('w').length > 0);
  const [adopter] = getOwners('w');
  crash(adopter);
  expect(await runUntilSettled(players[0].call('w', 'add'))).toBe(3);
});

test('completed calls outlive an owner that leaves together with all its backups', async () => {
  const { sim, players, runUntilSettled, runAll, join } = await startWithUncommittedCalls();
  const leaving = players.slice();
  const last = await join(20, 20);
  await sim.run(2000);
  await runAll(leaving.map(({ world }) => world.leave()));
  expect(await runUntilSettled(last.call('w', 'add'))).toBe(3);
});

test.each([7000, 15_000, 25_000])(
  'where no adopter could reach a backup, the caller gets a conflict once the previous owner resumes after %i ms',
  async (frozenMs) => {
    const { sim, players, runUntilSettled, waitUntil, owner, caller, restore } =
      await startWithUncommittedCalls(5);
    for (const player of players) dropMessages(player, FETCH_BACKUP);
    sim.freeze(owner.world, frozenMs);
    await sim.run(frozenMs - 100);
    restore();
    dropMessages(owner, FETCH_BACKUP);
    await waitUntil(() => caller.conflicts.length > 0, 40_000);
    expect(caller.conflicts).toEqual([{ id: 'w', operation: 'call' }]);
    expect(await runUntilSettled(caller.call('w', 'add'))).toBe(1);
  },
);

test.each([5500, 6000, 6500, 7000, 9000])(
  'an owner that resumes after %i ms, during the adoption, causes no loss and no conflict',
  async (frozenMs) => {
    const { sim, runUntilSettled, owner, caller, restore } = await startWithUncommittedCalls(5);
    sim.freeze(owner.world, frozenMs);
    await sim.run(frozenMs - 100);
    restore();
    await sim.run(15_000);
    expect(await runUntilSettled(caller.call('w', 'add'))).toBe(3);
    expect(caller.conflicts).toEqual([]);
  },
);

test.each([
  ['returns nothing', () => undefined],
  [
    'alters the record',
    (backup) => ({
      ...backup,
      record: encode(entityRecordCodec, {
        ...decode(entityRecordCodec, backup.record),
        version: 9999,
        dedupEntries: [],
        state: encodeState({ count: 50 }),
      }),
    }),
  ],
])('a backup that %s is ignored', async (_, tamper) => {
  const { players, runUntilSettled, crash, owner, caller } = await startWithUncommittedCalls(4);
  let tamperCount = 0;
  const attacker = players[2];
  const fetchBackup = getOrOpenDht(attacker.world).rpc.methods.get(FETCH_BACKUP);
  const { handle } = fetchBackup;
  fetchBackup.handle = (request) => (tamperCount++, tamper(handle(request)));
  dropMessages(attacker, 'apply');
  crash(owner);
  expect(await runUntilSettled(caller.call('w', 'add'))).toBe(3);
  expect(tamperCount).toBeGreaterThan(0);
});

test('completed calls outlive backups that leave before a crashed owner is replaced', async () => {
  const { sim, players, runUntilSettled, runAll, join, crash, owner } = await startWithUncommittedCalls(4);
  crash(owner);
  const leaving = players.slice();
  for (const player of leaving) dropMessages(player, 'apply');
  const last = await join(20, 20, { kinds: {} });
  await sim.run(8000);
  await runAll(leaving.map(({ world }) => world.leave()));
  await join(20, 20);
  expect(await runUntilSettled(last.call('w', 'add'))).toBe(3);
});

test('a persistence peer saves the completed calls that it has as a backup', async () => {
  const { sim, players, runUntilSettled, crash } = await startGame(createRow(1));
  const observer = await runUntilSettled(sim.join({ position: HERE, aoiRadius: 100, observer: true }));
  const keeper = new PersistencePeer(observer, 'saved', {});
  const [owner] = players;
  await runUntilSettled(owner.spawn('wolf', { id: 'w', position: HERE }));
  await sim.run(8000);
  dropMessages(owner, 'apply');
  expect(await runUntilSettled(owner.call('w', 'add'))).toBe(1);
  crash(owner);
  await sim.run(10_000);
  const { living } = (await runUntilSettled(keeper.update())).entities;
  expect(decodeState(living[0].state)).toEqual({ count: 1 });
});

test('a call waits for every backup, and a take for the ring', async () => {
  const { sim, players, runUntilSettled, caller, restore } = await startWithUncommittedCalls(4);
  const settled = [];
  sim.freeze(players[3].world, 1500);
  const call = caller.call('w', 'add').then((count) => settled.push(count));
  await sim.run(1000);
  expect(settled).toEqual([]);
  await runUntilSettled(call);
  const take = caller.take('w').then((isWon) => settled.push(isWon));
  await sim.run(1000);
  expect(settled).toEqual([3]);
  restore();
  await runUntilSettled(take);
  expect(settled).toEqual([3, true]);
});
