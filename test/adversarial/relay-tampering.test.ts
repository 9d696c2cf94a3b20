import { createSeededRandom } from '@aoicast/sim/random';
import { describe, expect, test } from 'vitest';
import { quantizeMotion } from '../../packages/base/src/motion/motion-state.ts';
import {
  getDistance,
  getEventData,
  getLinkedIds,
  range,
  recordEvents,
  scatterPoints,
  createTestWorlds,
} from '../sim/fixtures.ts';
import { createDetourWorlds, createWorldsWithAttackers } from './malicious-peer.ts';

const STILL = { x: 0, y: 0, z: 0 };

function withSnapshot(change) {
  return (record) => {
    const { heartbeat } = record;
    if (heartbeat?.snapshot) heartbeat.snapshot = { ...heartbeat.snapshot, ...change(heartbeat) };
    return record;
  };
}
const withPosition = (x, y) =>
  withSnapshot(({ worldMs }) => ({ motion: quantizeMotion(worldMs, { x, y }, STILL) }));
const withTimeOffset = (aheadMs, tamper) => (record) => {
  if (record.heartbeat) record.heartbeat.worldMs += aheadMs;
  return tamper(record);
};

/** Each takes a record about a third peer. */
const TAMPERINGS = {
  'puts it somewhere else in the AOI': () => withPosition(30, -60),
  'puts it high in the air': () =>
    withSnapshot(({ snapshot }) => ({ motion: { ...snapshot.motion, z: 64 } })),
  'puts it far away': () => withPosition(9000, 0),
  'puts it far away, in heartbeats dated ahead': () => withTimeOffset(1400, withPosition(9000, 0)),
  'dates its heartbeats 30 s ahead': () => withTimeOffset(30_000, (record) => record),
  'dates one heartbeat ahead and withholds the rest': (sent = 0) =>
    withTimeOffset(1400, (record) => (sent++ ? undefined : record)),
  'withholds it': () => () => undefined,
  'passes on its heartbeats but not its turns': (first?) =>
    withSnapshot(({ snapshot }) => (first ??= snapshot)),
};

/** The attacker advertises the fastest routes, and drops the records of the consistency check. */
function tamperWithRelay(attacker, createTampering) {
  const tamperings = new Map();
  attacker.rewrite = (record, about, link) => {
    if (['mismatch', 'signed-heartbeat'].includes(record.message?.kind) || record.kind === 'digest')
      return undefined;
    if (record.kind !== 'route-update' || !about || about === attacker.world.id) return record;
    if (record.metric) record.metric = { costMs: 0, hops: 1, isLowPriority: false };
    if (!record.heartbeat) return record;
    const key = `${about} ${link.peerId}`;
    if (!tamperings.has(key)) tamperings.set(key, createTampering());
    return tamperings.get(key)(record) ?? (record.metric && { ...record, heartbeat: undefined });
  };
}

/**
 * Moves everyone in circles, and returns the longest time for which any of `pairs` was invisible or over 15
 * units off.
 */
async function measureMaxErrorDurationMs(sim, worlds, pairs, durationMs) {
  const centres = worlds.map(({ position }) => position);
  const correctAtMs = pairs.map(() => sim.now);
  let worstMs = 0;
  for (let ms = 0; ms < durationMs; ms += 100) {
    const angle = ms / 2000;
    worlds.forEach((world, i) =>
      world.move({ x: centres[i].x + 20 * Math.sin(angle), y: centres[i].y + 20 - 20 * Math.cos(angle) }),
    );
    await sim.run(100);
    pairs.forEach(([observer, other], i) => {
      const peer = observer.peers.get(other.id);
      if (peer && getDistance(peer.position, other.position) < 15 && !peer.position.z)
        correctAtMs[i] = sim.now;
      worstMs = Math.max(worstMs, sim.now - correctAtMs[i]);
    });
  }
  return worstMs;
}

describe.each(Object.keys(TAMPERINGS))('a relay that %s', (tamper) => {
  test('misleads its child for under 5 s at a time, with one other route', async () => {
    const { sim, worlds, source, victim, attacker } = await createDetourWorlds({ network: { loss: 0.01 } });
    expect(victim.peers.get(source.id).hops).toBe(2);
    tamperWithRelay(attacker, TAMPERINGS[tamper]);
    expect(await measureMaxErrorDurationMs(sim, worlds, [[victim, source]], 100_000)).toBeLessThan(5000);
  });

  test('misleads nobody for 5 s, as one of three in a crowd', async () => {
    const points = scatterPoints(createSeededRandom(5), 40, 150);
    const { sim, worlds, attackers } = await createWorldsWithAttackers(points, [3, 17, 29], {
      network: { loss: 0.01 },
      settleMs: 8000,
    });
    for (const attacker of attackers) tamperWithRelay(attacker, TAMPERINGS[tamper]);
    const honest = worlds.filter((world) => !attackers.some((attacker) => attacker.world === world));
    const pairs = honest.flatMap((a) =>
      honest.flatMap((b) => (a !== b && getDistance(a.position, b.position) < 100 ? [[a, b]] : [])),
    );
    expect(await measureMaxErrorDurationMs(sim, worlds, pairs, 15_000)).toBeLessThan(5000);
  });
});

test('where the attacker is the only route, its forgery is not detected', async () => {
  const { sim, worlds, source, victim, attacker } = await createDetourWorlds();
  sim.crash(worlds[4]);
  tamperWithRelay(attacker, TAMPERINGS['puts it far away']);
  expect(await measureMaxErrorDurationMs(sim, worlds, [[victim, source]], 20_000)).toBeGreaterThan(15_000);
});

test.each([
  [
    'claims a huge number of events',
    () => withSnapshot(() => ({ eventCount: 2 ** 50, eventsBeforeJump: 2 ** 50 })),
  ],
  [
    'hides that there are any',
    () => withSnapshot(() => ({ eventCount: 0, eventsBeforeJump: 0, stateVersion: 1 })),
  ],
])("a relay that %s and drops them all cannot silence a peer's events or state", async (_, tamper) => {
  const { sim, source, victim, attacker } = await createDetourWorlds();
  const received = recordEvents(victim);
  tamperWithRelay(attacker, tamper);
  const { rewrite } = attacker;
  attacker.rewrite = (record, about, link) =>
    record.message?.origin === source.id ? undefined : rewrite(record, about, link);
  for (const number of range(40)) {
    source.emit('say', number);
    source.setState({ number });
    await sim.run(2000);
  }
  await sim.run(8000);
  expect(getEventData(received, 'say')).toEqual(range(40));
  expect(received.filter(({ type }) => type === 'gap' || type === 'leave')).toEqual([]);
  expect(victim.peers.get(source.id).state).toEqual({ number: 39 });
});

test('a huge event number in the first heartbeat of a peer does not silence it', async () => {
  const { sim, source, victim, attacker, runUntilSettled } = await createDetourWorlds();
  sim.partition([source]);
  await sim.run(15_000);
  tamperWithRelay(attacker, () => withSnapshot(() => ({ eventCount: 2 ** 50, eventsBeforeJump: 2 ** 50 })));
  sim.heal();
  await runUntilSettled(
    new Promise((resolve) => victim.onAOIEvent('enter', ({ peer }) => peer.id === source.id && resolve(0))),
  );
  const received = recordEvents(victim);
  await sim.run(20_000);
  source.emit('say', 'heard');
  await sim.run(3000);
  expect(getEventData(received, 'say')).toEqual(['heard']);
});

test('honest peers that turn, teleport and emit on a bad network cause no mismatch snapshot', async () => {
  const random = createSeededRandom(9);
  const network = { loss: 0.1, jitterMs: 30, latencyMs: 80 };
  const { sim, worlds } = await createTestWorlds(scatterPoints(random, 30, 150), { network, settleMs: 8000 });
  for (let i = 0; i < 10; i++) {
    void worlds[i].teleport({ x: 150 * random(), y: 150 * random() });
    for (const world of worlds) world.emit('say', i);
    await measureMaxErrorDurationMs(sim, worlds.slice(10), [], 2000);
  }
  expect(worlds.filter((world) => world.stats().drops.disputed)).toHaveLength(0);
});

test('a link to the source itself undoes what a relay said of it, with no verifier', async () => {
  let isOpen = false;
  const canLink = (a, b) => isOpen || Math.abs(a - b) === 1;
  const { sim, worlds, attackers, join } = await createWorldsWithAttackers(
    range(2, (i) => [20 * i, 0]),
    [1],
    { network: { canLink }, settleMs: 3000 },
  );
  const [source] = worlds;
  const huge = withSnapshot(() => ({ eventCount: 2 ** 50, eventsBeforeJump: 2 ** 50 }));
  tamperWithRelay(attackers[0], () => withTimeOffset(1400, (record) => huge(withPosition(30, -60)(record))));
  const victim = await join(40, 0);
  worlds.push(victim);
  await sim.run(15_000);
  expect(getDistance(victim.peers.get(source.id).position, source.position)).toBeGreaterThan(50);

  isOpen = true;
  await sim.run(45_000);
  expect(getLinkedIds(victim)).toContain(source.id);
  const received = recordEvents(victim);
  source.emit('say', 'heard');
  const shown = victim.peers.get(source.id).position;
  await sim.run(3000);
  expect([shown, getEventData(received, 'say')]).toEqual([source.position, ['heard']]);
});
