import { expect, test } from 'vitest';
import { createMatrixLatency } from './latency-matrix.ts';
import { populateScenario, openScenario, SCENARIOS } from './scenario.ts';
import { createTraceTrajectory, replayTrace } from './trace.ts';

const createWaypoint = (atMs, x, y = 0) => ({ atMs, x, y });

test('a trace trajectory goes straight between waypoints, and stays at the ends', () => {
  const trajectory = createTraceTrajectory(
    [createWaypoint(100, 0), createWaypoint(200, 10, 20), createWaypoint(600, 50, 20)],
    1000,
  );
  expect([0, 1150, 1200, 1500, 9000].map(trajectory).map(({ x, y }) => [x, y])).toEqual([
    [0, 0],
    [5, 10],
    [10, 20],
    [40, 20],
    [50, 20],
  ]);
});

test('players join at their first waypoint and leave after their last', async () => {
  const { pool } = openScenario(SCENARIOS.room);
  const paths = [
    [createWaypoint(0, 0), createWaypoint(5000, 50)],
    [createWaypoint(1003, 9), createWaypoint(3007, 9)],
    [createWaypoint(2000, 4)],
  ];
  replayTrace(paths, pool, () => 0);
  await pool.run(2900);
  const [first, second] = pool.players;
  expect([...first.world.peers.keys()]).toEqual([second.world.id]);
  await pool.run(1100);
  expect(first.world.peers.size).toBe(0);
  expect(pool.players.map(({ joinedAtMs, goneAtMs }) => [joinedAtMs, goneAtMs])).toEqual([
    [0, undefined],
    [1003, 3007],
    [2000, 2000],
  ]);
});

test('one way is half a round trip, and hosts beyond the matrix share its sites', () => {
  const latencyMs = createMatrixLatency(
    [
      [4, 100],
      [100, 4],
    ],
    1,
  );
  expect([1, 2, 3, 1000].map((host) => latencyMs(0, host))).toEqual([50, 2, 50, 2]);
});

test('players neither join nor move in phase, and each moves once a frame', async () => {
  const { pool, random } = openScenario(SCENARIOS.room);
  await populateScenario(SCENARIOS.room, pool, random);
  const frames = pool.players.map(({ world }) => {
    const timesMs = [];
    world.move = () => timesMs.push(pool.sim.now);
    return timesMs;
  });
  await pool.run(1000);
  expect(frames.map(({ length }) => length)).toEqual(Array(8).fill(20));
  expect(new Set(frames.map(([firstMs]) => firstMs)).size).toBeGreaterThan(5);
  expect(new Set(pool.players.map(({ joinedAtMs }) => joinedAtMs % 100)).size).toBeGreaterThan(5);
});
