/** The built `aoicast/node`, in processes of its own. None of them calls `process.exit`. */
import { expect, test } from 'vitest';
import { startBot, startGame } from './harness/players.ts';
import { startServer } from './harness/processes.ts';

test('a Node bot plays with a tab', async () => {
  const game = await startGame();
  const tab = await game.join(0, 0);
  const bot = startBot(
    game.server.url,
    `const world = await join(20, 0);
    world.onRequest('reverse', (bytes) => bytes.reverse());
    world.onAOIEvent('chat', ({ peer, data }) => {
      world.move({ x: peer.position.x, y: 40 });
      world.emit('chat', data.toUpperCase());
    });
    world.onAOIEvent('leave', ({ reason }) => world.leave().then(() => console.log(reason)));`,
  );
  await expect.poll(tab.peers).toHaveLength(1);
  const [id] = await tab.peers();

  const isReversed = await tab.run(async (id) => {
    const bytes = new Uint8Array(2e6).map((_, i) => i % 251);
    const answer = await world.request(id, 'reverse', bytes);
    return bytes.reverse().every((byte, i) => byte === answer[i]);
  }, id);
  expect(isReversed).toBe(true);

  await tab.run(() => world.emit('chat', 'hello'));
  await expect.poll(() => tab.events('chat')).toMatchObject([{ from: id, data: 'HELLO', hops: 1 }]);
  await expect.poll(async () => (await tab.getPositionOf({ id })).y).toBeCloseTo(40, 0);

  await tab.page.close({ runBeforeUnload: true });
  expect(await bot.exited).toMatchObject({ code: 0, output: 'quit\n' });
});

test('a process can leave and join again, and exits by itself after the last leave()', async () => {
  const bot = startBot(
    (await startServer()).url,
    `for (const round of [1, 2]) {
      const worlds = await Promise.all([0, 1, 2, 3, 4, 5].map((i) => join(10 * i, i * i)));
      await waitUntil(() => worlds.every((world) => world.peers.size === 5));
      await Promise.all(worlds.map((world) => world.leave()));
      console.log(round);
    }`,
  );
  expect(await bot.exited).toMatchObject({ code: 0, output: '1\n2\n' });
});

test('a process exits by itself after leaving a world whose server has died', async () => {
  const server = await startServer();
  const bot = startBot(
    server.url,
    `const world = await join(0, 0);
    console.log('joined');
    await waitUntil(() => world.status === 'serverless');
    await world.leave();`,
  );
  await bot.printed(/joined/);
  await server.kill();
  expect(await bot.exited).toMatchObject({ code: 0, output: 'joined\n' });
});

test('an unreachable server gives an error that names the cause, and the process exits', async () => {
  const server = await startServer();
  await server.kill();
  const bot = startBot(
    server.url,
    `await join(0, 0).catch((error) => console.log(error.code, error.message));`,
  );
  const { code, output } = await bot.exited;
  expect(code).toBe(0);
  expect(output).toMatch(/^server-unreachable .*ECONNREFUSED/);
  expect(output).toContain(server.url);
});
