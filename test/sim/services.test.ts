import { expect, test } from 'vitest';
import { getLinkedIds, range, createTestWorlds } from './fixtures.ts';

const bytes = (...values) => Uint8Array.from(values);

function open(world, overrides = {}, name = 'notes') {
  return world.openService(name, (port) => {
    const log = [];
    return {
      port,
      log,
      receive: (from, message) => log.push(['receive', from, ...message]),
      linked: (id) => log.push(['linked', id]),
      unlinked: (id, reason) => log.push(['unlinked', id, reason]),
      ...overrides,
    };
  });
}

/** Far enough apart, in a line, that the two ends have no game link. */
const createLine = (count) => range(count, (i) => [300 * i, 0]);

async function createServiceLinkPair(overrides) {
  const fixture = await createTestWorlds(createLine(14), { settleMs: 20_000 });
  const a = fixture.worlds[0];
  const b = fixture.worlds.findLast((world) => !getLinkedIds(a).includes(world.id));
  const [first, last] = [open(a, overrides), open(b, overrides)];
  first.port.hold([b.id]);
  await fixture.sim.run(2000);
  return { ...fixture, a, b, first, last };
}

test('neighbours are the linked peers that run the service, however late they open it', async () => {
  const { sim, worlds } = await createTestWorlds(range(3, (i) => [10 * i, 0]));
  const first = open(worlds[0]);
  open(worlds[2], {}, 'other');
  await sim.run(1000);
  expect(first.port.send(worlds[1].id, bytes(1))).toBe(false);

  const second = open(worlds[1]);
  await sim.run(1000);
  expect(first.port.send(worlds[1].id, bytes(2))).toBe(true);
  await sim.run(100);
  expect(first.log).toEqual([['linked', worlds[1].id]]);
  expect(second.log).toEqual([
    ['linked', worlds[0].id],
    ['receive', worlds[0].id, 2],
  ]);
  expect(() => open(worlds[0])).toThrow(/'notes'.*each opened once/);
  expect(() => first.port.send(worlds[1].id, new Uint8Array(20_000))).toThrow(/20000 bytes/);
});

test('a held link reaches a far peer, stays out of the game, and closes once let go', async () => {
  const { sim, a, b, first, last } = await createServiceLinkPair();
  await sim.run(30_000);
  expect(last.log).toEqual([['linked', a.id]]);
  expect(a.stats().serviceLinks.map(({ peerId }) => peerId)).toEqual([b.id]);
  expect(getLinkedIds(a)).not.toContain(b.id);

  first.port.hold([]);
  await sim.run(13_000);
  expect(last.log.at(-1)).toEqual(['unlinked', a.id, 'retired']);
  expect(a.stats().serviceLinks).toEqual([]);
});

test('a crash at the far end of a held link is noticed within 5 s', async () => {
  const { sim, b, first } = await createServiceLinkPair();
  sim.crash(b);
  await sim.run(5000);
  expect(first.log.at(-1)).toEqual(['unlinked', b.id, 'lost']);
});

test('a service can carry the signals itself, with the server down', async () => {
  const { sim, worlds } = await createTestWorlds(createLine(14), { settleMs: 20_000 });
  sim.stopServer();
  const far = worlds.findLast((world) => !getLinkedIds(worlds[0]).includes(world.id));
  const ends = new Map();
  const carry = (to, signal) => (ends.get(to).port.takeSignal(signal), true);
  for (const world of [worlds[0], far]) ends.set(world.id, open(world, { carry }));
  ends.get(far.id).port.hold([worlds[0].id]);
  await sim.run(2000);
  expect([...ends.get(far.id).port.neighbours.keys()]).toEqual([worlds[0].id]);
});

test('a peer takes no more than 16 held links', async () => {
  const { sim, worlds } = await createTestWorlds(createLine(40), { settleMs: 20_000 });
  for (const world of worlds) open(world).port.hold([worlds[0].id]);
  const counts = [];
  for (let i = 0; i < 40; i++, await sim.run(250)) counts.push(worlds[0].stats().serviceLinks.length);
  expect(Math.max(...counts)).toBeGreaterThanOrEqual(14);
  expect(Math.max(...counts)).toBeLessThanOrEqual(16);
});

test('leave() waits for a handover, but not for ever, while other players see the peer go at once', async () => {
  const { sim, worlds, runUntilSettled } = await createTestWorlds(range(2, (i) => [10 * i, 0]));
  const leaver = open(worlds[0], { leave: () => new Promise(() => {}) });
  const stayer = open(worlds[1]);
  await sim.run(500);
  const leaving = worlds[0].leave();
  await sim.run(1000);
  expect(worlds[1].peers.size).toBe(0);
  leaver.port.send(worlds[1].id, bytes(7));
  await runUntilSettled(leaving, 4200);
  await sim.run(200);
  expect(stayer.log.slice(1)).toEqual([
    ['receive', worlds[0].id, 7],
    ['unlinked', worlds[0].id, 'quit'],
  ]);
});

test('a ticket identifies who signed, and a signature serves one service only', async () => {
  const { worlds } = await createTestWorlds(createLine(2));
  const [mine, theirs] = worlds.map((world) => open(world).port);
  const member = await mine.identify(theirs.ticket());
  expect(member.id).toBe(worlds[1].id);
  expect(await member.verify(await theirs.sign(bytes(1, 2)))).toEqual(bytes(1, 2));
  expect(await member.verify(await mine.sign(bytes(1, 2)))).toBeUndefined();
  expect(await member.verify(await open(worlds[1], {}, 'other').port.sign(bytes(1, 2)))).toBeUndefined();
  expect(await mine.identify(theirs.ticket().with(70, 0x55))).toBeUndefined();
  expect(await mine.identify(bytes(1))).toBeUndefined();
});
