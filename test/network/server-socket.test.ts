/** A signaling socket whose packets are silently dropped. In a file of its own, as it mostly waits. */
import { expect, test } from 'vitest';
import { waitForEventExchange, waitUntilVisible } from '../harness/players.ts';
import { startProcess } from '../harness/processes.ts';
import { startInternetGame } from './game.ts';

test('a player whose socket is silently cut registers again under its id, and nobody sees it leave', async () => {
  const game = await startInternetGame();
  const [other, cut] = await game.addPlayers('port-preserving', 'port-preserving');
  await waitUntilVisible(other, cut);
  const serverSockets = async () => {
    const { output } = await startProcess([
      'ss',
      '-Htn',
      'state',
      'established',
      `dst ${cut.home.publicAddress}`,
    ]).exited;
    return [...output.matchAll(new RegExp(`:${new URL(game.server.url).port} +[\\d.]+:(\\d+)`, 'g'))].map(
      ([, port]) => port,
    );
  };
  const ports = await serverSockets();

  cut.home.filter(`tcp sport { ${ports} } drop`, `tcp dport { ${ports} } drop`);
  const cutAtMs = Date.now();
  await expect
    .poll(cut.statuses, { timeout: 70_000 })
    .toMatchObject([{ status: 'serverless' }, { status: 'online' }]);
  console.log(`a silent cut: registered again after ${(await cut.statuses())[1].atMs - cutAtMs} ms`);
  await expect.poll(serverSockets, { timeout: 45_000 }).toEqual([expect.not.toBeOneOf(ports)]);
  await waitForEventExchange(other, cut);
  expect(await other.getVisibilityEvents(cut)).toHaveLength(1);

  // Now only the server can lead anyone to it, and only by the new socket.
  await other.run(() => world.leave());
  await waitUntilVisible(cut, ...(await game.addPlayers('port-preserving')));
});
