import { HYSTERESIS, MIN_HALF_WIDTH } from '@aoicast/entities/interest/event-region';
import { expect, test } from 'vitest';
import { range } from '../sim/fixtures.ts';
import { countInterleavings, createRow, startGame } from './game.ts';

const HERE = { x: 10, y: 10 };
const sumStat = (players, statName) => players.reduce((sum, { stats }) => sum + stats()[statName], 0);

test('an entity migrates to its viewers when its spawner moves away, with no pause and no overlap', async () => {
  const { sim, players, runUntilSettled, getOwners, ticks, waitUntil } = await startGame(createRow(3));
  const [spawner] = players;
  await runUntilSettled(spawner.spawn('wolf', { id: 'w', position: HERE, state: { vx: 1 } }));
  await sim.run(15_000);
  expect(getOwners('w')).toEqual([spawner]);
  spawner.world.move({ x: 900, y: 0 });
  await waitUntil(() => getOwners('w').some((owner) => owner !== spawner));
  await sim.run(30_000);
  expect(sumStat(players, 'migrations')).toBe(1);
  expect(countInterleavings(ticks, 'w')).toBe(0);
  expect(Math.max(...ticks.slice(1).map(({ atMs }, i) => atMs - ticks[i].atMs))).toBeLessThan(300);
  for (const { nearby, events } of players.slice(1)) {
    expect(nearby.get('w').owner).toBe(getOwners('w')[0].id);
    expect(events).toHaveLength(1);
  }
});

test('calls in flight run once, across migration to their caller', async () => {
  const { sim, players, runUntilSettled, runAll, runs, getOwners } = await startGame(
    [[900, 0], ...createRow(3)],
    {
      network: { loss: 0.05 },
    },
  );
  await runUntilSettled(players[0].spawn('chest', { id: 'c', position: HERE }));
  const calls = [];
  for (let tag = 0; tag < 200; tag++, await sim.run(50)) calls.push(players[1].call('c', 'add', { tag }));
  expect(await runAll(calls)).toEqual(range(200, (i) => i + 1));
  expect(runs.map(({ tag }) => tag)).toEqual(range(200));
  expect(getOwners('c')).toEqual([players[1]]);
});

test('two peers that use an entity alike do not pass it back and forth', async () => {
  const { sim, players, runUntilSettled, runAll } = await startGame([[900, 0], ...createRow(2)]);
  await runUntilSettled(players[0].spawn('chest', { id: 'c', position: HERE }));
  const calls = [];
  for (let i = 0; i < 180; i++, await sim.run(500)) calls.push(players[1 + ((i >> 2) % 2)].call('c', 'add'));
  await runAll(calls);
  expect(sumStat(players, 'migrations')).toBeLessThanOrEqual(1);
});

test.each([
  [undefined, 0],
  [50, 1],
])(
  'with maxDelayMs %s, a slow owner among quick users migrates an entity %i times',
  async (maxDelayMs, times) => {
    const { sim, players, runUntilSettled } = await startGame(createRow(5, 5), {
      network: { latencyMs: (from, to) => (from === 0 || to === 0 ? 60 : 40) },
      kinds: { ball: { tick() {}, maxDelayMs } },
    });
    await runUntilSettled(players[0].spawn('ball', { position: HERE }));
    await sim.run(30_000);
    expect(sumStat(players, 'migrations')).toBe(times);
  },
);

test('a hidden tab offloads its entities, and accepts none', async () => {
  let isHidden = false;
  const platform = (real, host) => ({ ...real, isHidden: () => isHidden && host < 2 });
  const { sim, players, runAll } = await startGame(createRow(3), { overrides: { platform } });
  await runAll(range(5, () => players[0].spawn('wolf', { position: HERE })));
  await sim.run(5000);
  isHidden = true;
  await sim.run(6000);
  expect(players.map(({ stats }) => stats().owned.length)).toEqual([0, 0, 5]);
});

test('a peer with too many entities to run spreads them', async () => {
  const { sim, players, runAll } = await startGame(createRow(4));
  await runAll(range(100, () => players[0].spawn('wolf', { position: HERE })));
  await sim.run(15_000);
  const counts = players.map(({ stats }) => stats().owned.length);
  expect(Math.max(...counts)).toBeLessThanOrEqual(64);
  expect(counts.reduce((a, b) => a + b)).toBe(100);
});

test('an owner that leaves transfers its latest state, and a peer that lacks the kind gets nothing', async () => {
  const kinds = { clock: { tick: (self) => self.setState({ ticks: self.state.ticks + 1 }) } };
  const { sim, players, runUntilSettled, join, leave, getOwners } = await startGame(createRow(1), { kinds });
  await runUntilSettled(players[0].spawn('clock', { id: 'clock', position: HERE, state: { ticks: 0 } }));
  const peerWithoutKind = await join(10, 10, { kinds: {} });
  const nextOwner = await join(80, 0);
  await sim.run(4000);
  const observedTicks = [];
  peerWithoutKind.onAOIEvent('state', ({ entity }) => observedTicks.push(entity.state.ticks));
  await leave(players[0]);
  expect(getOwners('clock')).toEqual([nextOwner]);
  await sim.run(2000);
  expect(observedTicks.length).toBeGreaterThan(10);
  expect(observedTicks).toEqual([...new Set(observedTicks)].sort((a, b) => a - b));
});

test.each([0, 5, 20, 60])('at speed %i, index updates stay within v / (c·h)', async (speed) => {
  const { sim, players, runUntilSettled } = await startGame(createRow(2), { open: { migrate: false } });
  await runUntilSettled(players[0].spawn('wolf', { position: { x: -1500, y: 0 }, state: { vx: speed } }));
  let bound = 0;
  let halfWidth;
  for (let step = 0; step < 400; step++) {
    const { min, max } = players[0].stats().owned[0].region;
    halfWidth = (max.y - min.y) / 2;
    bound += (0.1 * speed) / (HYSTERESIS * halfWidth);
    await sim.run(100);
  }
  // The first index update is the spawn's. A region takes effect shortly before `stats` shows it.
  expect(players[0].stats().indexUpdates - 1).toBeLessThanOrEqual(Math.ceil(bound));
  expect(halfWidth).toBeGreaterThanOrEqual(Math.max(100 * MIN_HALF_WIDTH, 3 * speed));
});
