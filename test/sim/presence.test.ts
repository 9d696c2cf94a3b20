import { describe, expect, test, vi } from 'vitest';
import {
  getDistance,
  CHAIN_NETWORK,
  range,
  recordEvents,
  createTestWorlds,
  getEventTypes,
} from './fixtures.ts';

const row = range(3, (i) => [20 * i, 0]);

test('a peer enters with its state, and a new subscriber gets enter for everyone present', async () => {
  const { worlds } = await createTestWorlds(row, {
    options: (host) => ({ state: { host, bytes: Uint8Array.of(host) } }),
  });
  const states = recordEvents(worlds[0]).map(({ type, peer }) => [type, peer.state]);
  expect(states.sort((a, b) => a[1].host - b[1].host)).toEqual(
    [1, 2].map((host) => ['enter', { host, bytes: Uint8Array.of(host) }]),
  );
});

test('pacing along the edge of the AOI does not flicker', async () => {
  const { sim, worlds } = await createTestWorlds([
    [0, 0],
    [100, 0],
  ]);
  const events = recordEvents(worlds[0]);
  for (let step = 0; step < 200; step++) {
    worlds[1].move({ x: 103 + 4 * Math.sin(step / 5), y: 0 });
    await sim.run(50);
  }
  expect(getEventTypes(events)).toEqual(['enter']);
});

describe.each([
  ['a link', 1],
  ['a relay', 0],
])('over %s', (_, observer) => {
  async function watchLast() {
    const fixture = await createTestWorlds(row, { network: CHAIN_NETWORK, settleMs: 10_000 });
    const last = fixture.worlds[2];
    const events = [];
    fixture.worlds[observer].onAOIEvent('leave', ({ peer, reason }) => events.push([peer.id, reason]));
    return { ...fixture, last, events, peer: fixture.worlds[observer].peers.get(last.id) };
  }

  test('leave() is one leave within a second', async () => {
    const { sim, last, events } = await watchLast();
    await last.leave();
    await sim.run(1000);
    expect(events).toEqual([[last.id, 'quit']]);
    await sim.run(20_000);
    expect(events).toHaveLength(1);
  });

  test('a crash is one leave within five seconds', async () => {
    const { sim, last, events } = await watchLast();
    sim.crash(last);
    await sim.run(5000);
    expect(events).toEqual([[last.id, 'timeout']]);
    await sim.run(20_000);
    expect(events).toHaveLength(1);
  });

  test('the newest state arrives, merged', async () => {
    const { sim, last, peer } = await watchLast();
    last.setState({ name: 'blue', doomed: true });
    for (let hp = 0; hp <= 100; hp++) last.setState({ hp });
    last.setState({ doomed: undefined });
    await sim.run(1000);
    expect(last.state).toStrictEqual({ name: 'blue', hp: 100 });
    expect(peer.state).toStrictEqual(last.state);
  });

  test.each([16, 50, 100, 250])(
    'a walk with a frame of %i ms is smooth, close, and ends where it stopped',
    async (frameMs) => {
      const { sim, last, peer } = await watchLast();
      const truth = (ms) => ({
        x: 40 + 20 * Math.sin(ms / 2000),
        y: 20 - 20 * Math.cos(ms / 2000),
        z: ms / 1000,
        heading: ms / 2000,
      });
      let before = peer.position;
      let ms = 0;
      for (; ms < 8000; ms += 2) {
        if (ms % frameMs === 0) last.move(truth(ms));
        await sim.run(2);
        const { position } = peer;
        expect(getDistance(position, before)).toBeLessThan(0.2);
        if (ms > 1500) expect(getDistance(position, truth(ms))).toBeLessThan(1 + frameMs / 200);
        before = position;
      }
      expect(Math.hypot(peer.velocity.x, peer.velocity.y)).toBeCloseTo(10, 0);
      await sim.run(1500);
      expect(peer.position).toEqual(last.position);
      expect(peer.velocity).toEqual({ x: 0, y: 0, z: 0 });
    },
  );

  test('a hop is smoothed over without overshoot, and a teleport snaps', async () => {
    const { sim, last, peer } = await watchLast();
    async function trace(x) {
      const seen = new Set();
      for (let frame = 0; frame < 60; frame++) {
        last.move({ x, y: 0 });
        await sim.run(16);
        seen.add(peer.position.x);
      }
      return [...seen];
    }
    await trace(40);
    const smoothing = await trace(70);
    expect(smoothing.length).toBeGreaterThan(4);
    expect(smoothing).toEqual([...smoothing].sort((a, b) => a - b));
    expect(smoothing.at(-1)).toBe(70);
    void last.teleport({ x: 30, y: 0 });
    expect(await trace(30)).toEqual([70, 30]);
  });
});

test('move comes for as long as a peer moves, even in a straight line', async () => {
  const { sim, worlds } = await createTestWorlds(row.slice(0, 2));
  const onMove = vi.fn();
  worlds[0].onAOIEvent('move', onMove);
  await sim.run(2000);
  expect(onMove).not.toHaveBeenCalled();
  for (let step = 0; step < 60; step++) {
    worlds[1].move({ x: 20 + step / 2, y: 0 });
    await sim.run(50);
  }
  expect(onMove.mock.calls.length).toBeGreaterThanOrEqual(26);
});

test('a heading is smoothed the short way round', async () => {
  const { sim, worlds } = await createTestWorlds(row.slice(0, 2));
  worlds[1].move({ x: 20, y: 0, heading: 3.1 });
  await sim.run(1000);
  worlds[1].move({ x: 20, y: 0, heading: -3.1 });
  for (let frame = 0; frame < 50; frame++) {
    await sim.run(10);
    expect(Math.cos(worlds[0].peers.get(worlds[1].id).position.heading)).toBeLessThan(-0.99);
  }
});

test('leaving empties peers, calls the handlers, and closes every link', async () => {
  const { sim, worlds } = await createTestWorlds(row);
  const events = recordEvents(worlds[0]);
  const onStatus = vi.fn();
  worlds[0].onStatus(onStatus);
  await worlds[0].leave();
  await worlds[0].leave();
  await sim.run(1000);
  const { packetsSent } = sim.traffic(worlds[0]);
  await sim.run(60_000);
  expect(getEventTypes(events)).toEqual(['enter', 'enter', 'leave', 'leave']);
  expect(onStatus.mock.calls).toEqual([['left', undefined]]);
  expect(worlds[0].peers.size).toBe(0);
  expect(sim.traffic(worlds[0])).toMatchObject({ linksOpen: 0, packetsSent });
});

test('a handler may throw, unsubscribe or leave without disturbing the others', async () => {
  const errors = [];
  const overrides = {
    platform: (platform) => ({ ...platform, reportError: (error) => errors.push(error.message) }),
  };
  const { sim, worlds } = await createTestWorlds(row.slice(0, 2), { overrides });
  const once = vi.fn(() => unsubscribe());
  const unsubscribe = worlds[0].onAOIEvent('count', once);
  worlds[0].onAOIEvent('count', ({ data }) => {
    if (data === 2) void worlds[0].leave();
    throw new Error(`oops ${data}`);
  });
  const events = recordEvents(worlds[0]);
  for (const count of [1, 2, 3]) worlds[1].emit('count', count);
  await sim.run(1000);
  expect(once).toHaveBeenCalledOnce();
  expect(errors).toEqual(['oops 1', 'oops 2']);
  expect(getEventTypes(events)).toEqual(['enter', 'count', 'count', 'leave']);
});

test('clocks agree, and never run backwards', async () => {
  const skewed = (platform, host) => {
    const skewMs = host * 3_600_000;
    const createTimer = (ring) => {
      const alarm = platform.createTimer(ring);
      return { ...alarm, set: (atMs) => alarm.set(atMs - skewMs) };
    };
    return { ...platform, nowMs: () => platform.nowMs() + skewMs, createTimer };
  };
  const { sim, worlds } = await createTestWorlds(row, { overrides: { platform: skewed }, settleMs: 400 });
  let before = worlds.map((world) => world.now());
  for (let step = 0; step < 2000; step++) {
    await sim.run(1);
    const times = worlds.map((world) => world.now());
    times.forEach((time, i) => expect(time).toBeGreaterThan(before[i]));
    before = times;
  }
  expect(Math.max(...before) - Math.min(...before)).toBeLessThan(12);
  expect(worlds[0].peers.size).toBe(2);
});

describe('status', () => {
  test('is serverless while the server is away, and new links still form', async () => {
    const { sim, worlds } = await createTestWorlds(
      range(8, (i) => [150 * i, 70 * (i % 2)]),
      { settleMs: 10_000 },
    );
    const statuses = [];
    const events = recordEvents(worlds[7]);
    worlds[0].onStatus((status) => statuses.push(status));
    sim.stopServer();
    for (let x = 0; x < 1000; x += 2) {
      worlds[0].move({ x, y: 30 });
      await sim.run(50);
    }
    expect(worlds[0].peers.get(worlds[7].id).hops).toBe(1);
    sim.startServer();
    await sim.run(5000);
    expect(statuses).toEqual(['serverless', 'online']);
    expect(getEventTypes(events)).toEqual(['enter']);
  });

  test('is isolated within 10 s when no link opens, and names the remedy', async () => {
    const { sim, worlds } = await createTestWorlds(row, {
      network: { canLink: (a, b) => a + b === 1 },
      settleMs: 500,
    });
    const onStatus = vi.fn();
    worlds[2].onStatus(onStatus);
    await sim.run(9500);
    expect(onStatus.mock.calls).toEqual([['isolated', expect.stringContaining('TURN')]]);
    expect(worlds[0].status).toBe('online');
  });

  test('stays isolated for as long as everything is cut off', async () => {
    const { sim, worlds } = await createTestWorlds(row);
    sim.partition([worlds[0]]);
    await sim.run(120_000);
    expect(worlds[0].status).toBe('isolated');
    sim.heal();
    await sim.run(12_000);
    expect([worlds[0].status, worlds[0].peers.size]).toEqual(['online', 2]);
  });

  test('stays online for the last one left', async () => {
    const { sim, worlds } = await createTestWorlds(row.slice(0, 2));
    const onStatus = vi.fn();
    worlds[0].onStatus(onStatus);
    sim.crash(worlds[1]);
    await sim.run(70_000);
    expect(onStatus).not.toHaveBeenCalled();
  });
});
