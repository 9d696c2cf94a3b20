import { PROTOCOL_VERSION } from '@aoicast/core';
import { AoicastError, createSimulation } from '@aoicast/sim';
import { createSeededRandom } from '@aoicast/sim/random';
import { expect, test } from 'vitest';
import { getEventData, range, recordEvents, createTestWorlds, findVisibilityErrors } from './fixtures.ts';

const VALID_OPTIONS = { position: { x: 0, y: 0 }, aoiRadius: 100 };
const createNested = (depth) => (depth === 0 ? 1 : [createNested(depth - 1)]);
const cyclic = {};
cyclic.self = cyclic;

async function expectRejection(call, code, text) {
  const error = await (async () => call())().catch((thrown) => thrown);
  expect(error).toBeInstanceOf(AoicastError);
  expect(error).toMatchObject({ code, message: expect.stringContaining(text) });
}

test.each([
  [{ aoiRadius: undefined }, 'bad-option', 'aoiRadius must be'],
  [{ aoiRadius: 0 }, 'bad-option', 'got 0'],
  [{ aoiRadius: NaN }, 'bad-option', 'got NaN'],
  [{ aoiRadius: '100' }, 'bad-option', 'got "100"'],
  [{ aoiRadios: 100 }, 'bad-option', "no option 'aoiRadios'"],
  [{ tickHz: 31 }, 'bad-option', '1 to 30'],
  [{ maxLinks: 2.5 }, 'bad-option', 'whole number'],
  [{ iaoiRadius: -1 }, 'bad-option', 'iaoiRadius'],
  [{ forwarding: 'flood' }, 'bad-option', "'compass'"],
  [{ world: '' }, 'bad-option', 'world'],
  [{ iceServers: [{ urls: 'turn:example.com' }] }, 'bad-option', 'username'],
  [{ position: undefined }, 'bad-position', '{ x, y }'],
  [{ position: { x: NaN, y: 0 } }, 'bad-position', 'position.x'],
  [{ position: { x: 0, y: 1e8 + 1 } }, 'bad-position', 'position.y'],
  [{ state: [] }, 'bad-option', 'plain object'],
  [{ state: { bio: 'x'.repeat(5000) } }, 'too-large', '4 KiB'],
  [{ signal: AbortSignal.abort() }, 'aborted', 'signal'],
])('joining with %o is refused', (options, code, text) =>
  expectRejection(() => createSimulation().join({ ...VALID_OPTIONS, ...options }), code, text),
);

test.each([
  [(world) => world.move({ x: 1, y: Infinity }), 'bad-position', 'position.y'],
  [(world) => world.teleport({ x: 1, y: 1, heading: NaN }), 'bad-position', 'position.heading'],
  [(world) => world.emit('leave', {}), 'bad-type', 'reserved'],
  [(world) => world.emit(7, {}), 'bad-type', 'got 7'],
  [(world) => world.emit('hit', { at: [1, NaN] }), 'bad-data', 'data.at[1] is NaN'],
  [(world) => world.emit('hit', { when: new Date() }), 'bad-data', 'Date'],
  [(world) => world.emit('hit', createNested(33)), 'bad-data', '32 deep'],
  [(world) => world.emit('hit', cyclic), 'bad-data', 'contains itself'],
  [(world) => world.emit('hit', new Uint8Array(16 * 1024 + 1)), 'too-large', '16 KiB'],
  [(world) => world.emit('hit', {}, { radius: 101 }), 'bad-option', 'aoiRadius'],
  [(world) => world.setState({ hp: 2, bio: 'x'.repeat(5000) }), 'too-large', '4 KiB'],
  [(world) => world.setState(null), 'bad-data', 'plain object'],
  [(world) => world.send('nobody', 'hit', {}), 'unknown-peer', 'world.peers'],
  [(world, other) => world.send(other, 'hit', new Uint8Array(2 ** 24 + 1)), 'too-large', '16 MiB'],
  [(world, other) => world.request(other, 'gap', {}), 'bad-type', 'reserved'],
  [(world) => world.onAOIEvent('hit'), 'bad-handler', 'a function'],
])('%s is refused, and changes nothing', async (call, code, text) => {
  const { sim, worlds } = await createTestWorlds(
    [
      [0, 0],
      [9, 0],
    ],
    { options: { state: { hp: 1 } }, settleMs: 2000 },
  );
  const received = recordEvents(worlds[1]);
  await expectRejection(() => call(worlds[0], worlds[1].id), code, text);
  worlds[0].emit('fine', createNested(32));
  await sim.run(500);
  expect(received).toMatchObject([
    { type: 'enter' },
    { data: createNested(32), peer: { state: { hp: 1 }, position: VALID_OPTIONS.position } },
  ]);
  expect(worlds[0]).toMatchObject({ state: { hp: 1 }, position: VALID_OPTIONS.position });
});

test('a flood of emits is refused past the limit, and all that was taken arrives', async () => {
  const { sim, worlds } = await createTestWorlds([
    [0, 0],
    [9, 0],
  ]);
  const received = recordEvents(worlds[1]);
  await expectRejection(() => range(10_001, (i) => worlds[0].emit('count', i)), 'queue-full', '10000 events');
  await sim.run(2000);
  expect(getEventData(received, 'count')).toEqual(range(10_000));
});

test('calls after leave are refused, but for move', async () => {
  const { worlds } = await createTestWorlds([[0, 0]]);
  await worlds[0].leave();
  worlds[0].move({ x: 1, y: 1 });
  await expectRejection(() => worlds[0].emit('hit', {}), 'left', 'joinWorld');
});

test('an unreachable server, or an abort, ends the join', async () => {
  const { sim, runUntilSettled } = await createTestWorlds([]);
  const controller = new AbortController();
  const aborted = sim.join({ ...VALID_OPTIONS, signal: controller.signal });
  await sim.run(50);
  controller.abort();
  await expectRejection(() => aborted, 'aborted', 'signal');
  sim.stopServer();
  await expectRejection(
    () => runUntilSettled(sim.join(VALID_OPTIONS)),
    'server-unreachable',
    'aoicast serve',
  );
});

test('a few bad packets from a peer are dropped and counted, and everyone plays on', async () => {
  const connections = [];
  const platform = (real, host) => ({
    ...real,
    connectToPeer(options, handlers) {
      const connection = real.connectToPeer(options, handlers);
      if (host === 0) connections.push(connection);
      return connection;
    },
  });
  const { sim, worlds } = await createTestWorlds(
    range(3, (i) => [9 * i, 0]),
    { overrides: { platform } },
  );
  const random = createSeededRandom(1);
  const header = PROTOCOL_VERSION << 5;
  const junk = [
    [],
    [header | 1, 0, 0],
    [0x11, 1],
    range(70_000, () => header),
    ...range(15, () => [header, 35, 40, ...range(30, () => 256 * random())]),
  ];
  for (const connection of connections)
    for (const bytes of junk) connection.sendReliable(Uint8Array.from(bytes));
  const received = recordEvents(worlds[2]);
  worlds[0].emit('say', 'still here');
  await sim.run(6000);
  expect(worlds[2].stats().drops).toMatchObject({ malformed: 18, 'wrong-version': 1 });
  expect(getEventData(received, 'say')).toEqual(['still here']);
  expect(findVisibilityErrors(worlds)).toEqual([]);
});

test('bad messages from the server are dropped and counted, and do not move the clock', async () => {
  const junk = [
    { type: 'time' },
    { type: 'time', timeMs: '1' },
    { type: 'new' },
    { type: 'contacts', timeMs: 1 },
  ];
  const platform = (real) => ({
    ...real,
    connectToServer: (handlers) =>
      real.connectToServer({
        ...handlers,
        onMessage(message) {
          // Just when an answer is due.
          if (message.type === 'welcome') for (const bad of junk) handlers.onMessage(bad);
          handlers.onMessage(message);
        },
      }),
  });
  const { sim, worlds } = await createTestWorlds(
    range(2, (i) => [9 * i, 0]),
    { overrides: { platform } },
  );
  expect(worlds[0].stats().drops.malformed).toBe(junk.length);
  expect(Math.abs(worlds[0].now() - Date.UTC(2027, 0) - sim.now)).toBeLessThan(10);
  expect(findVisibilityErrors(worlds)).toEqual([]);
});

test('whichever handler throws, the error is reported and play goes on', async () => {
  const errors = [];
  const platform = (real) => ({ ...real, reportError: ({ message }) => errors.push(message) });
  const fail = (message) => {
    throw new Error(message);
  };
  const { sim, worlds, runUntilSettled } = await createTestWorlds(
    range(2, (i) => [9 * i, 0]),
    {
      overrides: { platform },
      options: { validate: (type) => type !== 'odd' || fail('validate') },
    },
  );
  worlds[0].onAOIEvent('enter', () => fail('enter'));
  worlds[0].onAOIEvent('say', async () => fail('say'));
  worlds[0].onStatus(() => fail('status'));
  const received = recordEvents(worlds[0]);
  for (const type of ['odd', 'say']) worlds[1].emit(type, 1);
  await sim.run(500);
  sim.stopServer();
  await sim.run(500);
  await runUntilSettled(worlds[1].send(worlds[0].id, 'say', 2));
  expect(errors).toEqual(['enter', 'validate', 'say', 'status', 'say']);
  expect(getEventData(received, 'say')).toEqual([1, 2]);
});
