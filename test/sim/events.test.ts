import { describe, expect, test } from 'vitest';
import {
  CHAIN_NETWORK,
  getEventData,
  getLinkedIds,
  range,
  recordEvents,
  createTestWorlds,
  getEventTypes,
} from './fixtures.ts';

const row = range(4, (i) => [20 * i, 0]);
const createRelayChain = (network = {}, options = {}) =>
  createTestWorlds(row, { network: { ...CHAIN_NETWORK, ...network }, options, settleMs: 25_000 });
const createPatternBytes = (length, salt = 0) =>
  new Uint8Array(length).map((_, i) => i * 31 + (i >> 12) + salt);
const isSame = (a, b) => Buffer.compare(a, b) === 0;

describe('emit', () => {
  test.each([1, 2, 3])('is once each and in order, across relays and 25%% loss (seed %i)', async (seed) => {
    const { sim, worlds } = await createRelayChain({ seed, loss: 0.25, jitterMs: 20 });
    const received = worlds.map(recordEvents);
    for (const count of range(100)) {
      worlds[0].emit('count', count);
      await sim.run(37);
    }
    await sim.run(5000);
    expect(received.map((events) => getEventData(events, 'count'))).toEqual([
      [],
      range(100),
      range(100),
      range(100),
    ]);
  });

  test('takes a burst of thousands, and the largest events', async () => {
    const { sim, worlds } = await createRelayChain({ loss: 0.02 });
    const received = recordEvents(worlds[3]);
    for (const count of range(3000)) worlds[0].emit('count', count);
    for (const salt of range(20)) worlds[0].emit('blob', createPatternBytes(16 * 1024, salt));
    await sim.run(8000);
    expect(getEventData(received, 'count')).toEqual(range(3000));
    expect(
      getEventData(received, 'blob').map((blob, salt) => isSame(blob, createPatternBytes(16 * 1024, salt))),
    ).toEqual(range(20, () => true));
  });

  test('when unreliable, may lose but never repeats or reorders', async () => {
    const { sim, worlds } = await createRelayChain({ loss: 0.1, jitterMs: 30 });
    const received = recordEvents(worlds[3]);
    for (const count of range(200)) {
      worlds[0].emit('count', count, { reliable: count % 10 === 0 });
      await sim.run(25);
    }
    await sim.run(3000);
    const counts = getEventData(received, 'count');
    const unreliable = counts.filter((count) => count % 10 !== 0);
    expect(unreliable.length).toBeGreaterThan(40);
    expect(unreliable.length).toBeLessThan(180);
    for (const count of unreliable)
      expect(Math.max(...counts.slice(0, counts.indexOf(count)))).toBeLessThan(count);
    expect(new Set(counts).size).toBe(counts.length);
  });

  test('with a radius reaches only those inside it, and is no gap to the rest', async () => {
    const { sim, worlds } = await createRelayChain();
    const received = worlds.map(recordEvents);
    worlds[0].emit('say', 'whisper', { radius: 45 });
    worlds[0].emit('say', 'shout');
    await sim.run(15_000);
    expect(received.map((events) => getEventData(events, 'say'))).toEqual([
      [],
      ['whisper', 'shout'],
      ['whisper', 'shout'],
      ['shout'],
    ]);
    expect(getEventTypes(received[3])).not.toContain('gap');
  });

  test('carries its sender and the shared time', async () => {
    const { sim, worlds } = await createRelayChain();
    const received = recordEvents(worlds[3]);
    const sentAt = Math.floor(worlds[0].now());
    worlds[0].emit('wave', undefined);
    await sim.run(500);
    expect(received.at(-1)).toStrictEqual({
      type: 'wave',
      peer: worlds[3].peers.get(worlds[0].id),
      data: undefined,
      sentAt,
    });
  });

  test('never reaches someone who was not there', async () => {
    const { sim, worlds, join, runUntilSettled } = await createTestWorlds([
      [0, 0],
      [300, 0],
    ]);
    const far = recordEvents(worlds[1]);
    worlds[0].emit('say', 'before');
    await sim.run(50);
    await runUntilSettled(worlds[1].teleport({ x: 30, y: 0 }));
    const late = recordEvents(await join(10, 10));
    await sim.run(2000);
    worlds[0].emit('say', 'after');
    await sim.run(2000);
    expect([getEventData(far, 'say'), getEventData(late, 'say')]).toEqual([['after'], ['after']]);
  });

  test.each([0, 1])('is not delivered afterwards, when peer %i hops into range', async (mover) => {
    const { sim, worlds } = await createTestWorlds(
      [
        [0, 0],
        [135, 0],
      ],
      { settleMs: 8000 },
    );
    const received = recordEvents(worlds[1]);
    worlds[0].emit('say', 'before');
    await sim.run(100);
    worlds[mover].move({ x: [45, 90][mover], y: 0 });
    await sim.run(500);
    worlds[0].emit('say', 'after');
    await sim.run(2000);
    expect(getEventData(received, 'say')).toEqual(['after']);
  });

  test('is not lost when made at once on joining, on enter, or just before leaving', async () => {
    const { sim, worlds, join } = await createTestWorlds(row);
    const received = worlds.map(recordEvents);
    worlds[0].onAOIEvent('enter', ({ peer }) => peer.state.isNew && worlds[0].emit('say', 'welcome'));
    const guest = await join(30, 30, { state: { isNew: true } });
    const guestEvents = recordEvents(guest);
    guest.emit('say', 'hello');
    await sim.run(4000);
    guest.emit('say', 'bye');
    await guest.leave();
    await sim.run(2000);
    expect(getEventData(guestEvents, 'say')).toEqual(['welcome']);
    for (const events of received) {
      const fromGuest = events.filter(({ peer }) => peer.id === guest.id);
      expect(fromGuest.map(({ type, data }) => data ?? type)).toEqual(['enter', 'hello', 'bye', 'leave']);
    }
  });

  test.each(range(6))('around a jump, each side gets what was emitted there (seed %i)', async (seed) => {
    const points = [...row, ...row.map(([x]) => [x + 2000, 10 * (x % 3)])];
    const { sim, worlds } = await createTestWorlds(points, {
      network: { seed, loss: 0.05 },
      settleMs: 10_000,
    });
    const received = worlds.map(recordEvents);
    worlds[0].setState({ hp: 1 });
    worlds[0].setState({ hp: 0 });
    const statesSeen = [];
    worlds[1].onAOIEvent('say', ({ peer }) => statesSeen.push(peer.state.hp));
    worlds[0].emit('say', 'died');
    void worlds[0][seed % 2 ? 'teleport' : 'move']({ x: 2030, y: 30 });
    worlds[0].emit('say', 'spawned');
    await sim.run(8000);
    expect(received.slice(1).map((events) => getEventData(events, 'say').join())).toEqual([
      ...range(3, () => 'died'),
      ...range(4, () => 'spawned'),
    ]);
    expect(statesSeen).toEqual([0]);
    expect(getEventTypes(received.flat())).not.toContain('gap');
  });

  test('is delivered to a peer that was in the AOI, even if it finds the sender late', async () => {
    const { sim, worlds } = await createTestWorlds(row.slice(0, 3), {
      network: CHAIN_NETWORK,
      settleMs: 25_000,
    });
    const received = recordEvents(worlds[2]);
    worlds[0].emit('say', 'before');
    await sim.run(500);
    sim.freeze(worlds[1], 4300);
    await sim.run(4200);
    expect(worlds[2].peers.has(worlds[0].id)).toBe(false);
    worlds[0].emit('say', 'unseen');
    await sim.run(12_000);
    expect(getEventData(received, 'say')).toEqual(['before', 'unseen']);
  });

  test('reports a gap when an event is lost beyond repair', async () => {
    const carries = (bytes) => Buffer.from(bytes).includes('doomed');
    const platform = (real) => ({
      ...real,
      connectToPeer: (options, handlers) =>
        real.connectToPeer(options, {
          ...handlers,
          onMessage: (bytes) => carries(bytes) || handlers.onMessage(bytes),
        }),
    });
    const { sim, worlds } = await createTestWorlds(row.slice(0, 2), { overrides: { platform } });
    const received = recordEvents(worlds[1]);
    // Too large for a frame, so that it takes nothing else down with it.
    worlds[0].emit('say', 'doomed'.repeat(500));
    await sim.run(100);
    worlds[0].emit('say', 'fine');
    await sim.run(10_000);
    expect(received.slice(1)).toMatchObject([{ type: 'gap', missed: 1 }, { data: 'fine' }]);
  });
});

describe('send', () => {
  test('reaches one peer, in order, and no relay can read it', async () => {
    const onWire = [];
    const platform = (real) => ({
      ...real,
      connectToPeer: (options, handlers) =>
        real.connectToPeer(options, {
          ...handlers,
          onMessage: (bytes) => (onWire.push(bytes), handlers.onMessage(bytes)),
        }),
    });
    const { worlds, runUntilSettled } = await createTestWorlds(row, {
      network: { ...CHAIN_NETWORK, loss: 0.2 },
      overrides: { platform },
      settleMs: 25_000,
    });
    const received = worlds.map(recordEvents);
    worlds[0].emit('say', 'in the open');
    await runUntilSettled(
      Promise.all(range(50, (i) => worlds[0].send(worlds[3].id, 'secret', `password ${i}`))),
    );
    expect(received.map((events) => getEventData(events, 'secret'))).toEqual([
      [],
      [],
      [],
      range(50, (i) => `password ${i}`),
    ]);
    expect(Buffer.concat(onWire).includes('in the open')).toBe(true);
    expect(Buffer.concat(onWire).includes('password')).toBe(false);
  });

  test('carries 16 MiB through a relay at the pace of its budget, without anyone going stale', async () => {
    const { sim, worlds } = await createRelayChain();
    const received = recordEvents(worlds[2]);
    const blob = createPatternBytes(16 * 1024 * 1024);
    let isDone = false;
    void worlds[0].send(worlds[2].id, 'blob', blob).then(() => (isDone = true));
    const startMs = sim.now;
    for (let step = 0; step < 3200 && !isDone; step++) {
      await sim.run(100);
      expect(worlds[2].peers.get(worlds[0].id).ageMs).toBeLessThan(2500);
    }
    expect(isDone).toBe(true);
    expect(isSame(getEventData(received, 'blob')[0], blob)).toBe(true);
    expect(sim.traffic(worlds[1]).bytesSent).toBeLessThan(64 * (sim.now - startMs + 30_000));
  });

  test('dials its receiver for a large payload, rather than load a relay', async () => {
    const { sim, worlds, runUntilSettled } = await createTestWorlds(
      range(12, (i) => [9 * i, i % 2]),
      { options: { iaoiRadius: 0, maxLinks: 7 }, settleMs: 15_000 },
    );
    const [sender] = worlds;
    const receiver = worlds.find(({ id }) => sender.peers.has(id) && !getLinkedIds(sender).includes(id));
    await runUntilSettled(sender.send(receiver.id, 'blob', createPatternBytes(16 * 1024 * 1024)), 15_000);
    const relays = worlds.filter((world) => world !== sender && world !== receiver);
    expect(Math.max(...relays.map((world) => sim.traffic(world).bytesSent))).toBeLessThan(2e6);
  });

  test.each(range(5))('arrives when the sender teleports away at once (seed %i)', async (seed) => {
    const { worlds, runUntilSettled } = await createTestWorlds(row, { network: { seed } });
    const received = recordEvents(worlds[1]);
    const sending = worlds[0].send(worlds[1].id, 'loot', createPatternBytes(2000));
    await runUntilSettled(Promise.all([sending, worlds[0].teleport({ x: 900, y: 0 })]));
    expect(getEventTypes(received).slice(3)).toEqual(['loot', 'leave']);
  });

  test('rejects when its peer has gone', async () => {
    const { sim, worlds, runUntilSettled } = await createRelayChain();
    sim.crash(worlds[3]);
    await expect(runUntilSettled(worlds[0].send(worlds[3].id, 'say', 1))).rejects.toMatchObject({
      code: 'peer-left',
    });
    await expect(worlds[0].send(worlds[3].id, 'say', 1)).rejects.toMatchObject({ code: 'unknown-peer' });
  });

  test('reaches a visible peer that does not see the sender yet', async () => {
    const { sim, worlds, runUntilSettled } = await createTestWorlds([
      [0, 0],
      [50, 0],
    ]);
    const received = recordEvents(worlds[1]);
    await runUntilSettled(worlds[0].teleport({ x: -60, y: 0 }));
    await runUntilSettled(worlds[0].send(worlds[1].id, 'say', 'edge'));
    await sim.run(1000);
    expect(getEventData(received, 'say')).toEqual(['edge']);
  });
});

describe('request', () => {
  test('runs its handler once and returns the response, under loss', async () => {
    const { worlds, runUntilSettled } = await createRelayChain({ loss: 0.2 });
    const requesterIds = [];
    worlds[3].onRequest('double', async (value, peer) => (requesterIds.push(peer.id), 2 * value));
    const responses = await runUntilSettled(
      Promise.all(range(30, (i) => worlds[0].request(worlds[3].id, 'double', i))),
    );
    expect(responses).toEqual(range(30, (i) => 2 * i));
    expect(requesterIds).toEqual(range(30, () => worlds[0].id));
  });

  test.each([
    ['no-handler', undefined, 'onRequest'],
    ['request-failed', () => JSON.parse('{'), 'JSON'],
    ['request-failed', () => NaN, 'NaN'],
    ['timeout', () => new Promise(() => {}), '2000 ms'],
  ])('rejects with %s', async (code, handler, text) => {
    const { worlds, runUntilSettled } = await createTestWorlds(row.slice(0, 2));
    if (handler) worlds[1].onRequest('trade', handler);
    const response = worlds[0].request(worlds[1].id, 'trade', {}, { timeoutMs: 2000 });
    await expect(runUntilSettled(response, 3000)).rejects.toMatchObject({
      code,
      message: expect.stringContaining(text),
    });
  });
});

test('validate drops and counts bad events, requests and state', async () => {
  const options = (host) =>
    host === 0 ? { validate: (_type, data) => data.hp <= 10 } : { state: { hp: host === 1 ? 1 : 99 } };
  const { sim, worlds, runUntilSettled } = await createTestWorlds(row.slice(0, 3), { options });
  const received = recordEvents(worlds[0]);
  worlds[0].onRequest('heal', () => true);
  worlds[1].emit('hit', { hp: 99 });
  worlds[1].emit('hit', { hp: 2 });
  worlds[1].setState({ hp: 99 });
  await expect(runUntilSettled(worlds[1].request(worlds[0].id, 'heal', { hp: 99 }))).rejects.toMatchObject({
    code: 'request-failed',
  });
  await sim.run(1000);
  expect(received).toMatchObject([{ type: 'enter', peer: { state: { hp: 1 } } }, { data: { hp: 2 } }]);
  expect(worlds[0].stats().drops.invalid).toBe(4);
});

describe.each([
  ['a link', 1],
  ['a relay', 3],
])('unicast around leave(), over %s', (_, other) => {
  test.each([10, 100_000])('a send of %i bytes just before it arrives, and resolves', async (bytes) => {
    const { sim, worlds, runUntilSettled } = await createRelayChain({ latencyMs: 20 });
    const received = recordEvents(worlds[other]);
    const sending = worlds[0].send(worlds[other].id, 'loot', createPatternBytes(bytes));
    await worlds[0].leave();
    await runUntilSettled(sending);
    await sim.run(500);
    expect(getEventTypes(received).slice(3, 5)).toEqual(['loot', 'leave']);
  });

  test('a send that is too long rejects, and the leave message still comes within a second', async () => {
    const { sim, worlds } = await createRelayChain();
    const sending = worlds[0]
      .send(worlds[other].id, 'loot', createPatternBytes(16_000_000))
      .catch(({ code }) => code);
    void worlds[0].leave();
    await sim.run(1000);
    expect(worlds[other].peers.has(worlds[0].id)).toBe(false);
    expect(await sending).toBe('left');
  });

  test.each([
    ['at once', (world) => (void world.leave(), 'last response')],
    ['after an await', async (world) => (await Promise.resolve(), void world.leave(), 'last response')],
  ])('a handler that leaves %s still answers', async (_, handler) => {
    const { worlds, runUntilSettled } = await createRelayChain();
    worlds[0].onRequest('quit', () => handler(worlds[0]));
    expect(await runUntilSettled(worlds[other].request(worlds[0].id, 'quit'))).toBe('last response');
  });
});
