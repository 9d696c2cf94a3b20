/** `aoicast bots`, against a real server. */
import { expect, test } from 'vitest';
import { startProcess, startScript, startServer } from '../harness/processes.ts';

const startBots = (flags, ...more) =>
  startProcess([process.execPath, 'dist/cli.js', 'bots', ...flags.split(' '), ...more]);

test("bots walk in the game's own world, with its state, and leave at Ctrl-C", async () => {
  const { url } = await startServer();
  const player = startScript(`
    import { joinWorld } from 'aoicast/node';
    const world = await joinWorld({ server: '${url}', world: 'farm', aoiRadius: 50, position: { x: -900, y: 70 } });
    world.onAOIEvent(({ type, peer, reason }) => console.log(type, peer.state.name, peer.state.hp, reason));`);
  const botProcess = startBots(
    `--server ${url} --count 3 --world farm --aoi-radius 50 --centre -900,70 --area 30x30 --state {"hp":7}`,
  );
  for (const number of [1, 2, 3]) await player.printed(new RegExp(`move Bot ${number} 7`));
  await botProcess.printed(/3 online {2}seen 100.0% {2}each: 3.0 in sight {2}3.0 links/);

  const { code, output } = await botProcess.kill('SIGINT');
  expect(output).toMatch(/Joined: 3, in \d+ ms/);
  expect(code).toBe(0);
  for (const number of [1, 2, 3]) await player.printed(new RegExp(`leave Bot ${number} 7 quit`));
});

test('refused joins are counted by code, and fail the command', async () => {
  const { url } = await startServer('serve', '--max-peers-per-world', '2');
  const { code, output } = await startBots(`--server ${url} --count 4 --seconds 0`).exited;
  expect(output).toMatch(/Joined: 2,.*\nFailed with world-full: 2\n$/);
  expect(code).toBe(1);
});

test('a server that has stopped is named at once', async () => {
  const server = await startServer();
  await server.kill();
  const { code, output } = await startBots(`--server ${server.url}`).exited;
  expect(output).toMatch(/^error: .*Cannot reach the signaling server/);
  expect(code).toBe(1);
});

test.each([
  ['--count 0', 'a whole number from 1'],
  ['--state [1]', 'a JSON object'],
  ['--state {hp:5}', 'a JSON object'],
  ['--centre 5', 'a point such as'],
  ['--area 0x5', 'a number from'],
])('%s is refused with a hint', async (flags, hint) => {
  expect(await startBots(flags).exited).toMatchObject({ code: 1, output: expect.stringContaining(hint) });
});
