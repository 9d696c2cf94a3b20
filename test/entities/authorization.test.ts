/** One simulated peer uses the internals to send messages that it is not authorised to send. */
import { decode, encode } from '@aoicast/base';
import { getOrOpenDht } from '@aoicast/dht/dht';
import { KeyRangeSet } from '@aoicast/dht/key-space/key-range-set';
import { Row } from '@aoicast/dht/replication/row-store';
import { createEntityComponents } from '@aoicast/entities/entity-components';
import { entityIndexEntryCodec, splitIntoBatches } from '@aoicast/entities/entity-rpc';
import { MAX_UNVERIFIED_PER_PEER } from '@aoicast/entities/limits';
import { PersistencePeer } from '@aoicast/entities/persistence/persistence-peer';
import { entityRecordCodec } from '@aoicast/entities/records/entity-record';
import { createStationaryMotion, encodeState } from '@aoicast/entities/records/field-codecs';
import { buildStateSigningInput, signAsOwner } from '@aoicast/entities/records/owner-signature';
import { validateOptions } from '@aoicast/entities/validation';
import { expect, test } from 'vitest';
import { range } from '../sim/fixtures.ts';
import { createBoxAround, BOUNDS, createRow, startGame } from './game.ts';

const HERE = { x: 10, y: 10 };
const FORGED = encodeState({ count: 999 });

async function startWithAttacker() {
  const game = await startGame(createRow(4));
  const world = await game.runUntilSettled(game.sim.join({ position: HERE, aoiRadius: 100 }));
  const { context } = createEntityComponents(world, validateOptions({ bounds: BOUNDS, kinds: {} }));
  await game.runUntilSettled(
    game.players[0].spawn('chest', { id: 'c', position: HERE, state: { count: 1 } }),
  );
  await game.sim.run(6000);
  const record = await game.runUntilSettled(context.recordTable.read('c'));
  return { ...game, attacker: context, record };
}

test("a non-owner's updates change no replica", async () => {
  const { sim, players, runAll, attacker, record } = await startWithAttacker();
  const subject = { id: 'c', epoch: record.epoch + 1, version: 1 };
  const updates = [
    {
      type: 'visible',
      ...subject,
      motion: createStationaryMotion({ x: 0, y: 0 }),
      details: { kind: 'chest', state: FORGED },
    },
    { type: 'outOfRange', ...subject },
    { type: 'removed', ...subject, by: attacker.localPeerId },
  ];
  await runAll(players.map(({ id }) => attacker.rpc.entityUpdates.sendRequest(id, updates)));
  await sim.run(3000);
  for (const { nearby, events, world } of players) {
    expect(nearby.get('c')).toMatchObject({ owner: players[0].id, position: HERE, state: { count: 1 } });
    expect(events).toHaveLength(1);
    expect(world.stats().drops.invalid).toBeGreaterThan(0);
  }
});

test('a non-owner can neither commit, claim, restore, request the transfer of, nor re-register an entity', async () => {
  const { sim, players, runUntilSettled, join, attacker, record } = await startWithAttacker();
  const forged = { ...record, state: FORGED, version: record.version + 1 };
  for (const operation of [
    { type: 'commit', record: forged, canRecreate: true },
    {
      type: 'commit',
      record: { ...forged, owner: attacker.localPeerId, epoch: record.epoch + 1 },
      canRecreate: true,
    },
    { type: 'restore', ...forged },
    { type: 'claim', epoch: record.epoch },
  ]) {
    await runUntilSettled(attacker.recordTable.apply('c', { type: 'read', suspectsOwner: true }));
    await sim.run(3000);
    expect(await runUntilSettled(attacker.recordTable.apply('c', operation))).toMatchObject({
      isAccepted: false,
    });
  }
  expect(
    await runUntilSettled(attacker.rpc.transferOwnership.sendRequest(players[0].id, 'c')),
  ).toBeUndefined();
  const data = encode(entityIndexEntryCodec, { ...forged, hasTick: false });
  const put = attacker.regions.put({ id: 'c', box: createBoxAround(HERE, 0), data, shared: true });
  await expect(runUntilSettled(put)).rejects.toMatchObject({ code: 'not-owner' });
  await expect(runUntilSettled(attacker.regions.remove('c'))).rejects.toMatchObject({ code: 'not-owner' });

  const late = await join(0, 0);
  await sim.run(5000);
  expect(late.nearby.get('c')).toMatchObject({ owner: players[0].id, state: { count: 1 } });
});

test('fabricated entities are never shown, and their number is limited', async () => {
  const { sim, players, runAll, runUntilSettled, attacker } = await startWithAttacker();
  const [, victim] = players;
  const details = { kind: 'coin', state: FORGED };
  const updates = range(2 * MAX_UNVERIFIED_PER_PEER, (i) => ({
    type: 'visible',
    id: `p${i}`,
    epoch: 1,
    version: 1,
    motion: createStationaryMotion(HERE),
    details,
  }));
  await runAll(
    splitIntoBatches(updates).map((batch) => attacker.rpc.entityUpdates.sendRequest(victim.id, batch)),
  );
  expect(victim.world.stats().drops['over-limit']).toBeGreaterThan(0);
  await runUntilSettled(players[0].spawn('coin', { id: 'true', position: HERE }));
  await sim.run(1500);
  expect(victim.nearby.has('true')).toBe(true);
  expect(await runUntilSettled(victim.take('p1'))).toBe(false);
  await sim.run(20_000);
  expect(victim.events.map(({ entity }) => entity.id)).toEqual(['c', 'true']);
});

/** The worst that the replicas of a row could do: every copy is changed at once. */
function rewriteRows({ players, attacker }, table, change) {
  let count = 0;
  for (const { world } of [...players, attacker]) {
    const { replicaStore } = getOrOpenDht(world).store;
    for (const { content } of replicaStore.rows.getRowsInRange(KeyRangeSet.ALL, table)) {
      const changed = change(content);
      if (changed) replicaStore.write(new Row({ ...content, ...changed, serial: content.serial + ++count }));
    }
  }
  expect(count).toBeGreaterThan(0);
}

function rewriteRecord(game, change) {
  rewriteRows(game, ':ed', ({ value }) => ({
    value: encode(entityRecordCodec, { ...decode(entityRecordCodec, value), ...change }),
  }));
}

test("an index entry in a non-owner's name shows only what the record says", async () => {
  const game = await startWithAttacker();
  const { sim, players, runUntilSettled, join, attacker } = game;
  const [owner, impostor] = [players[0].id, attacker.localPeerId].map((id) => Buffer.from(id, 'hex'));
  rewriteRows(game, 'b', ({ name, value }) => {
    const bytes = Buffer.from(value);
    return name === 'c' && impostor.copy(bytes, bytes.indexOf(owner)) && { value: new Uint8Array(bytes) };
  });
  expect(await runUntilSettled(attacker.regions.query(createBoxAround(HERE, 1)))).toMatchObject([
    { writer: attacker.localPeerId },
  ]);

  const late = await join(0, 0);
  const details = { kind: 'chest', state: FORGED };
  const update = {
    type: 'visible',
    id: 'c',
    epoch: game.record.epoch,
    version: 99,
    motion: createStationaryMotion(HERE),
    details,
  };
  await runUntilSettled(attacker.rpc.entityUpdates.sendRequest(late.id, [update]));
  await sim.run(5000);
  const expected = { owner: players[0].id, state: { count: 1 } };
  expect(late.events).toMatchObject([{ type: 'enter', entity: expected }]);
  expect(await runUntilSettled(late.find(BOUNDS))).toMatchObject([expected]);
});

test.each(['under the old signature', "under the attacker's signature"])(
  'a state that its replicas have changed %s is neither shown, found, saved nor adopted',
  async (signatureType) => {
    const game = await startWithAttacker();
    const { sim, players, runUntilSettled, join, crash, getOwners, attacker, record } = game;
    const observer = await runUntilSettled(sim.join({ position: HERE, aoiRadius: 100, observer: true }));
    const keeper = new PersistencePeer(observer, 'saved', {});
    await runUntilSettled(keeper.update());
    const signature =
      signatureType === 'under the old signature'
        ? record.signature
        : await signAsOwner(attacker.port, buildStateSigningInput('c', { ...record, state: FORGED }));
    rewriteRecord({ ...game, players: [...players, { world: observer }] }, { state: FORGED, signature });
    expect((await runUntilSettled(attacker.recordTable.read('c'))).state).toEqual(FORGED);

    const late = await join(0, 0);
    await sim.run(5000);
    expect(late.events).toEqual([]);
    expect(late.world.stats().drops['bad-signature']).toBeGreaterThan(0);
    expect(await runUntilSettled(late.find(BOUNDS))).toMatchObject([{ state: { count: 1 } }]);
    expect((await runUntilSettled(keeper.update())).entities.living).toMatchObject([{ state: record.state }]);

    crash(players[0]);
    await sim.run(20_000);
    expect(getOwners('c')).toEqual([]);
    for (const { nearby } of players) expect(nearby.get('c')?.state.count).not.toBe(999);
  },
);
