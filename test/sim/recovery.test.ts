/** Losing the server, losing the network and standing still; and coming back from each. */
import { createSeededRandom } from '@aoicast/sim/random';
import { describe, expect, test } from 'vitest';
import {
  CHAIN_NETWORK,
  getEventData,
  getLinkedIds,
  range,
  recordEvents,
  scatterPoints,
  createTestWorlds,
  getEventTypes,
  findVisibilityErrors,
} from './fixtures.ts';

const row = range(3, (i) => [20 * i, 0]);

/** Lists every socket to the server. One that `isCut` carries nothing, and neither end is told. */
function watchSockets() {
  const sockets = [];
  const platform = (real, host) => ({
    ...real,
    connectToServer(handlers) {
      const socket = { host, openedAtMs: real.nowMs(), isCut: false, isClosedByServer: false };
      sockets.push(socket);
      const { send, close } = real.connectToServer({
        onMessage: (message) => socket.isCut || handlers.onMessage(message),
        onClose(reason) {
          socket.isClosedByServer = true;
          if (!socket.isCut) handlers.onClose(reason);
        },
      });
      return { send: (message) => socket.isCut || send(message), close: () => socket.isCut || close() };
    },
  });
  return { sockets, overrides: { platform } };
}

test('a peer whose socket is cut silently replaces it, and nobody sees it leave', async () => {
  const { sockets, overrides } = watchSockets();
  const canLink = (a, b) => Math.max(a, b) < 3 || Math.min(a, b) === 0;
  const { sim, worlds, join } = await createTestWorlds(row, { overrides, network: { canLink } });
  const received = worlds.map(recordEvents);
  const statuses = [];
  worlds[0].onStatus((status) => statuses.push(status));
  sockets[0].isCut = true;
  await sim.run(55_000);
  expect(statuses).toEqual(['serverless', 'online']);
  // Only a join under the same id makes the server close the old one: it still answers pings.
  expect(sockets.filter(({ host }) => host === 0)).toMatchObject([
    { isClosedByServer: true },
    { isClosedByServer: false },
  ]);
  expect(received.map(getEventTypes)).toEqual(range(3, () => ['enter', 'enter']));

  // It can link to nobody else, so its offer has to come through the new socket.
  const newcomer = await join(0, 10);
  await sim.run(3000);
  expect(getLinkedIds(newcomer)).toEqual([worlds[0].id]);
});

test.each([1, 2, 3])('after a restart, retries are spread, and old and new meet (seed %i)', async (seed) => {
  const { sockets, overrides } = watchSockets();
  const random = createSeededRandom(seed);
  const { sim, worlds } = await createTestWorlds(scatterPoints(random, 20, 300), {
    overrides,
    network: { seed },
  });
  await sim.run(4000);
  const received = worlds.map(recordEvents);
  sim.stopServer();
  await sim.run(15_000);
  expect(new Set(worlds.map(({ status }) => status))).toEqual(new Set(['serverless']));

  const retries = sockets.slice(worlds.length);
  const perQuarterSecond = range(
    100,
    (i) => retries.filter((s) => Math.floor(s.openedAtMs / 250) === i).length,
  );
  expect(Math.max(...perQuarterSecond)).toBeLessThan(worlds.length / 2);
  expect(retries.length / worlds.length).toBeLessThan(8);

  sim.startServer();
  // They are first, so the server can only name them to each other.
  const joining = scatterPoints(random, 5, 300).map(([x, y]) =>
    sim.join({ position: { x, y }, aoiRadius: 100 }),
  );
  await sim.run(10_000);
  const everyone = [...worlds, ...(await Promise.all(joining))];
  expect(new Set(everyone.map(({ status }) => status))).toEqual(new Set(['online']));
  expect(findVisibilityErrors(everyone)).toEqual([]);
  expect(received.flatMap(getEventTypes)).not.toContain('leave');
});

test('a page that reloads is gone within a second, though it runs no more code', async () => {
  const unloads = [];
  const platform = (real) => ({ ...real, watchPage: ({ onHide }) => (unloads.push(onHide), () => {}) });
  const { sim, worlds, join } = await createTestWorlds(row, {
    network: CHAIN_NETWORK,
    overrides: { platform },
    settleMs: 10_000,
  });
  const received = worlds.slice(0, 2).map(recordEvents);
  unloads[2](false);
  sim.crash(worlds[2]);
  await join(40, 0);
  await sim.run(500);
  for (const events of received)
    expect(events.at(-1)).toMatchObject({ type: 'leave', reason: 'quit', peer: { id: worlds[2].id } });
});

describe.each([
  ['a link', 1],
  ['a relay', 0],
])('a peer that goes silent, seen over %s', (_, observer) => {
  const silences = {
    'every packet is dropped': (sim, world) => sim.partition([world]),
    'only its own packets are dropped': (sim, world, others) => others.forEach((to) => sim.cut(world, to)),
    'it is frozen': (sim, world, _, ms) => sim.freeze(world, ms),
  };
  const cases = Object.keys(silences).flatMap((how) => [6, 30, 120].map((seconds) => [how, seconds]));

  test.each(cases)('leaves once and returns as it is now, when %s for %i s', async (how, seconds) => {
    const { sim, worlds } = await createTestWorlds(row, { network: CHAIN_NETWORK, settleMs: 10_000 });
    const [, , absent] = worlds;
    const events = [];
    worlds[observer].onAOIEvent(({ type, peer, reason }) => {
      if (peer.id === absent.id && type !== 'move') events.push([type, reason ?? peer.state, peer.position]);
    });
    silences[how](sim, absent, worlds.slice(0, 2), 1000 * seconds);
    await sim.run(5000);
    expect(events.slice(1)).toEqual([['leave', 'timeout', { x: 40, y: 0 }]]);

    await sim.run(1000 * seconds - 5000);
    absent.setState({ hp: 3 });
    absent.move({ x: 45, y: 5 });
    sim.heal();
    // While the server is in reach, dials go on failing, and come to be up to 15 s apart.
    await sim.run(how.startsWith('only') ? 22_000 : 10_000);
    expect(events.slice(2)).toEqual([['enter', { hp: 3 }, { x: 45, y: 5 }]]);
    expect(findVisibilityErrors(worlds)).toEqual([]);
    expect(absent.status).toBe('online');
  });
});

test.each([0, 1])('when relay %i freezes, others route around it and miss nothing', async (frozen) => {
  // Hosts 2 and 3 can reach each other only through 0 or 1.
  const canLink = (a, b) => a + b !== 5;
  const { sim, worlds } = await createTestWorlds([...row, [60, 10]], {
    network: { canLink },
    settleMs: 10_000,
  });
  const [, , sender, receiver] = worlds;
  const received = recordEvents(receiver);
  sim.freeze(worlds[frozen], 10_000);
  for (const count of range(100)) {
    sender.emit('count', count);
    await sim.run(200);
    expect(receiver.peers.get(sender.id).ageMs).toBeLessThan(3000);
  }
  await sim.run(1000);
  expect(getEventData(received, 'count')).toEqual(range(100));
  expect(findVisibilityErrors(worlds)).toEqual([]);
});

test('a peer whose timers fire only once a second, as in a hidden tab, stays visible and relays', async () => {
  const platform = (real, host) => ({
    ...real,
    createTimer(onTimeout) {
      const timer = real.createTimer(onTimeout);
      return host === 1 ? { ...timer, set: (atMs) => timer.set(1000 * Math.ceil(atMs / 1000)) } : timer;
    },
  });
  const { sim, worlds } = await createTestWorlds(row, {
    network: CHAIN_NETWORK,
    overrides: { platform },
    settleMs: 20_000,
  });
  const received = worlds.map(recordEvents);
  for (const count of range(60)) {
    worlds[0].emit('count', count);
    await sim.run(1000);
  }
  await sim.run(1000);
  expect(getEventData(received[2], 'count')).toEqual(range(60));
  expect(received.flatMap(getEventTypes)).not.toContain('leave');
});
