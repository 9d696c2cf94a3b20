/** Packets that stop, and addresses that change, in the middle of a game. */
import { expect, test } from 'vitest';
import { startDeadline } from '../harness/deadline.ts';
import { waitForEventExchange, waitUntilVisible, startBot } from '../harness/players.ts';
import { startInternetGame } from './game.ts';

test('a peer whose every packet is dropped leaves once, and comes back with its current state', async () => {
  const game = await startInternetGame();
  const [a, b, lost] = await game.addPlayers('port-preserving', 'port-preserving', 'port-preserving');
  await waitUntilVisible(a, b, lost);

  lost.home.filter('drop');
  const leaving = startDeadline();
  await waitUntilVisible(a, b);
  for (const player of [a, b])
    leaving.expectWithin(5000, 'silence', (await player.getVisibilityEvents(lost))[1].atMs);
  await expect.poll(lost.status).toBe('isolated');
  await lost.run(() => world.setState({ hp: 1 }));
  await a.run(() => world.onAOIEvent('enter', ({ peer }) => (window.entered = { ...peer.state })));

  lost.home.filter();
  const returning = startDeadline();
  await waitUntilVisible(a, b, lost);
  returning.expectWithin(15_000, 'coming back');
  await waitForEventExchange(a, b, lost);
  expect(await a.run(() => entered)).toEqual({ hp: 1 });
  await expect.poll(lost.status).toBe('online');
  for (const player of [a, b]) {
    expect(await player.getVisibilityEvents(lost)).toMatchObject([
      {},
      { reason: 'timeout' },
      { type: 'enter' },
    ]);
  }
});

test('a process that is killed leaves once', async () => {
  const game = await startInternetGame();
  const [player] = await game.addPlayers('port-preserving');
  const bot = startBot(game.server.url, 'await join(30, 0);');
  await expect.poll(player.peers).toHaveLength(1);

  const deadline = startDeadline();
  await bot.kill();
  await expect
    .poll(() => player.events())
    .toMatchObject([{ type: 'enter' }, { type: 'leave', reason: 'timeout' }]);
  deadline.expectWithin(5000, 'a kill', (await player.events('leave'))[0].atMs);
});

test.each([
  ["its router's public address", (home) => home.changePublicAddress()],
  ['its network', (home) => home.changeNetwork()],
])('a player plays on under the same id when %s changes', async (_, change) => {
  const game = await startInternetGame();
  const [a, mover] = await game.addPlayers('port-preserving', 'port-preserving');
  await waitUntilVisible(a, mover);
  const before = mover.home.publicAddress;

  change(mover.home);
  a.home.filter(`ip saddr ${mover.home.publicAddress} counter`);
  const deadline = startDeadline();
  await mover.run(() => world.setState({ moved: true }));
  await expect.poll(() => a.run((id) => world.peers.get(id)?.state, mover.id)).toEqual({ moved: true });
  deadline.expectWithin(20_000, 'a new address');

  await waitUntilVisible(a, mover);
  await waitForEventExchange(a, mover);
  await expect.poll(mover.status).toBe('online');
  expect(mover.home.publicAddress).not.toBe(before);
  expect(a.home.counts()[0]).toBeGreaterThan(0);
});
