/** Failures that the soak has found, each reduced to a scripted scenario. */
import { expect, test } from 'vitest';
import { estimateRetainedMemory } from '../soak/retained-memory.ts';
import {
  createRow,
  createTestWorlds,
  findVisibilityErrors,
  getEventData,
  getEventTypes,
  getLinkedIds,
  range,
  recordEvents,
} from './fixtures.ts';

/** Passes each message from and to the server through `onReceive` and `onSend`, with its host's index. */
function interceptSignaling({ onReceive = (message) => message, onSend = () => {} }) {
  const platform = (real, host) => ({
    ...real,
    connectToServer(handlers) {
      const onMessage = (message) => handlers.onMessage(onReceive(message, host));
      const { send, close } = real.connectToServer({ ...handlers, onMessage });
      return { send: (message) => (onSend(message, host), send(message)), close };
    },
  });
  return { platform };
}

test('a unicast message that aged during a freeze is dropped as stale, not as forged', async () => {
  const { sim, worlds } = await createTestWorlds(createRow(2));
  const [sender, receiver] = worlds;
  sim.freeze(receiver, 25_000);
  const sending = sender.send(receiver.id, 'note', 1).catch((error) => error.code);
  await sim.run(30_000);
  expect(await sending).toBeTypeOf('string');
  expect(receiver.stats().drops['stale-mail']).toBeGreaterThan(0);
  expect(receiver.stats().drops['bad-signature']).toBeUndefined();
});

test('a peer whose last link closes gracefully requests contacts at once', async () => {
  const sentTypes = [];
  const overrides = interceptSignaling({ onSend: ({ type }, host) => host === 0 && sentTypes.push(type) });
  const { sim, worlds } = await createTestWorlds(createRow(2), { overrides, settleMs: 60_000 });
  // Just after a periodic report, so that the next one is far off.
  for (sentTypes.length = 0; !sentTypes.includes('locate');) await sim.run(100);
  await sim.run(1000);
  sentTypes.length = 0;
  void worlds[1].leave();
  await sim.run(1000);
  expect(getLinkedIds(worlds[0])).toEqual([]);
  expect(sentTypes).toContain('locate');
});

test.each([
  [3000, 0],
  [9000, 0],
  [3000, 0.3],
  [9000, 0.3],
])(
  'a second after a freeze of %i ms, a peer that left meanwhile is not visible (loss %d)',
  async (ms, loss) => {
    const { sim, worlds } = await createTestWorlds(createRow(3));
    const [frozen, , leaver] = worlds;
    expect(frozen.peers.has(leaver.id)).toBe(true);
    sim.setNetwork({ loss });
    sim.freeze(frozen, ms);
    await sim.run(100);
    void leaver.leave();
    await sim.run(ms - 100 + 1000);
    expect(frozen.peers.has(leaver.id)).toBe(false);
  },
);

test('a peer does not enter with the old state that its relay still holds', async () => {
  // Slow verification at the relay makes the source's new heartbeat overtake its new state.
  let verifyDelayMs = 0;
  const platform = (real, host) => ({
    ...real,
    async verify(...args) {
      if (host === 1 && verifyDelayMs > 0)
        await new Promise((resolve) => real.createTimer(resolve).set(real.nowMs() + verifyDelayMs));
      return real.verify(...args);
    },
  });
  // The route is 0, 3, 1, 2. The last two also keep the observer from tracking the source as a Voronoi neighbour.
  const points = [
    [0, 0],
    [90, 0],
    [400, 0],
    [50, 40],
    [50, -40],
  ];
  const { sim, worlds } = await createTestWorlds(points, {
    network: { canLink: (a, b) => ['03', '13', '14', '12'].includes([a, b].sort().join('')) },
    overrides: { platform },
    settleMs: 30_000,
  });
  const [source, , observer] = worlds;
  source.setState({ hp: 1 });
  await sim.run(1000);
  expect(observer.stats().sites.map(({ peerId }) => peerId)).not.toContain(source.id);
  const enterStates = [];
  observer.onAOIEvent('enter', ({ peer }) => peer.id === source.id && enterStates.push(peer.state));
  verifyDelayMs = 800;
  source.setState({ hp: 2 });
  await sim.run(100);
  observer.move({ x: 50, y: 10 });
  await sim.run(5000);
  expect(enterStates).toEqual([{ hp: 2 }]);
});

test.each([1, 2])('events are retransmitted through %i relays that subscribed after them', async (count) => {
  // Hosts 0 and 1 are connected through host 2, and later through a chain of the hosts from 3.
  const route = [0, ...range(count, (i) => 3 + i), 1];
  const canLink = (a, b) =>
    Math.max(a, b) === 2 || (a !== 2 && b !== 2 && Math.abs(route.indexOf(a) - route.indexOf(b)) === 1);
  const { sim, worlds, join } = await createTestWorlds(createRow(3), {
    network: { canLink },
    settleMs: 10_000,
  });
  const [source, receiver, relay] = worlds;
  const events = recordEvents(receiver);
  // The first relay crashes before it has forwarded the events, and its successors never had them.
  sim.cut(relay, receiver);
  for (const number of range(3)) source.emit('count', number);
  await sim.run(200);
  sim.crash(relay);
  if (count > 1) void sim.join({ position: { x: 5, y: 10 }, aoiRadius: 100 });
  await join(15, 10);
  await sim.run(2000);
  source.emit('count', 3);
  await sim.run(3000);
  expect(receiver.peers.get(source.id).hops).toBe(count + 1);
  expect(getEventData(events, 'count')).toEqual(range(4));
});

test('no event is lost when the link that carries it is closed', async () => {
  // Hosts 0 and 1 are Voronoi neighbours until the others move between them.
  const getPoint = (i, offset) => ({ x: 15 + 10 * i, y: i % 2 ? offset : -offset });
  const points = [[0, 0], [80, 0], ...range(6, (i) => Object.values(getPoint(i, 90)))];
  const { sim, worlds } = await createTestWorlds(points, {
    options: { iaoiRadius: 0 },
    overrides: { settings: { lingerLinks: 1 } },
    settleMs: 10_000,
  });
  const [source, receiver, ...others] = worlds;
  const events = recordEvents(receiver);
  expect(getLinkedIds(receiver)).toContain(source.id);
  others.forEach((world, i) => world.move(getPoint(i, 5)));
  for (const number of range(600)) {
    source.emit('count', number);
    await sim.run(100);
  }
  await sim.run(1000);
  expect(getLinkedIds(receiver)).not.toContain(source.id);
  expect(getEventData(events, 'count')).toEqual(range(600));
  expect(getEventTypes(events)).not.toContain('gap');
});

test('a crashed contact is evicted, however long it was dialled', async () => {
  const { sim, worlds, join } = await createTestWorlds(createRow(1));
  const [crashed] = worlds;
  sim.crash(crashed);
  const joiner = await join(10, 0);
  await sim.run(20_000);
  expect(joiner.stats().failedDials.signaling).toBeGreaterThan(1);
  expect(estimateRetainedMemory(joiner).strings).toContain(crashed.id);
  await sim.run(120_000);
  expect(estimateRetainedMemory(joiner).strings.has(crashed.id)).toBe(false);
});

test('two joiners that a restarted server introduces only to each other find the rest', async () => {
  const oldCount = 6;
  let oldIds = [];
  let hiddenIds = [];
  // Each old peer has nearer contacts than the joiners, and the joiners' first contacts are only each other.
  function onReceive(message, host) {
    if (!message.contacts || oldIds.length === 0) return message;
    const isIncluded = ({ id }) => (host < oldCount ? oldIds.includes(id) : !hiddenIds.includes(id));
    return { ...message, contacts: message.contacts.filter(isIncluded) };
  }
  const overrides = interceptSignaling({ onReceive });
  const { sim, worlds, join } = await createTestWorlds(createRow(oldCount, 5), { overrides });
  hiddenIds = oldIds = worlds.map(({ id }) => id);
  const joiners = [await join(80, 0), await join(90, 0)];
  await sim.run(5000);
  expect(joiners.map(({ peers }) => peers.size)).toEqual([1, 1]);
  hiddenIds = [];
  await sim.run(8000);
  expect(findVisibilityErrors([...worlds, ...joiners])).toEqual([]);
});
