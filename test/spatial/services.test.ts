/** What the index needs of the service host, and the example in docs/services.md. */
import { readFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { range, createTestWorlds } from '../sim/fixtures.ts';

const openTestService = (world, name = 'notes', receive = () => {}) =>
  world.openService(name, (port) => ({ port, receive }));

test("the manual's example reaches far players, past peers that do not run it", async () => {
  const [, source] = /```js\n([^]*?)```/.exec(
    readFileSync(new URL('../../docs/services.md', import.meta.url), 'utf8'),
  );
  const { openHighScore } = await import(`data:text/javascript,${encodeURIComponent(source)}`);
  const { sim, worlds } = await createTestWorlds(
    range(16, (i) => [300 * i, 0]),
    { settleMs: 20_000 },
  );
  const scores = [0, 8, 15].map((i) => openHighScore(worlds[i]));
  scores[2].submit(70);
  scores[1].submit(20);
  await sim.run(4000);
  scores.push(openHighScore(worlds[4]));
  await sim.run(4000);
  expect(scores.map((score) => score.best())).toEqual([70, 70, 70, 70]);
});

test('seniors are the first four to open a service, for as long as they and the server stay', async () => {
  const { sim, worlds, runUntilSettled } = await createTestWorlds(range(7, (i) => [10 * i, 0]));
  const getIds = (...hosts) => hosts.map((host) => worlds[host].id);
  openTestService(worlds[0], 'other');
  let port;
  for (const host of [5, 1, 4, 2, 3, 6]) {
    ({ port } = openTestService(worlds[host]));
    expect(port.seniors()).toBeUndefined();
    await sim.run(1100);
  }
  expect(port.seniors()).toEqual(getIds(5, 1, 4, 2));

  await runUntilSettled(worlds[1].leave());
  await sim.run(200);
  port.refreshSeniors();
  await sim.run(500);
  expect(port.seniors()).toEqual(getIds(5, 4, 2, 3));

  sim.stopServer();
  await sim.run(500);
  expect(port.seniors()).toBeUndefined();
  sim.startServer();
  await sim.run(50_000);
  expect(port.seniors()).toHaveLength(4);
});

test('of peers that open a service in the same millisecond, only one is listed first', async () => {
  const { sim, worlds } = await createTestWorlds(
    range(8, (i) => [10 * i, 0]),
    { network: { jitterMs: 0 } },
  );
  const claims = new Set();
  for (const world of worlds) {
    world.openService('notes', (port) => ({
      receive() {},
      tick: () => port.seniors()?.[0] === port.id && claims.add(port.id),
    }));
  }
  await sim.run(1000);
  expect(claims.size).toBe(1);
});

test('a service that sends as fast as it can is paced, and not banned as a flood', async () => {
  const { sim, worlds } = await createTestWorlds(
    range(2, (i) => [10 * i, 0]),
    { network: { latencyMs: 5, jitterMs: 0 } },
  );
  let received = 0;
  const { port } = openTestService(worlds[0]);
  openTestService(worlds[1], 'notes', () => received++);
  await sim.run(500);
  let sent = 0;
  for (let second = 0; second < 10; second++) {
    while (port.send(worlds[1].id, new Uint8Array(18_000))) sent++;
    await sim.run(1000);
  }
  await sim.run(30_000);
  expect(sent * 18_000).toBeGreaterThan(14e6);
  expect(received).toBe(sent);
});
