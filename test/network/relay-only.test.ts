/** `relayOnly`, checked against the other player's signals and the packets that its router sees. */
import { expect, test } from 'vitest';
import { waitUntilVisible, startBot } from '../harness/players.ts';
import { startInternetGame } from './game.ts';
import { addNatHost } from './nat-host.ts';

/** A player that anyone can reach, and that records all the candidates and descriptions that it receives. */
async function addWatcher(game, hidden) {
  const computer = await game.addComputer('open');
  computer.home.filter(`ip saddr ${hidden.publicAddress} counter`, 'iifname wan meta l4proto udp counter');
  await computer.page.evaluate(() => {
    window.signals = [];
    for (const name of ['addIceCandidate', 'setRemoteDescription']) {
      const method = RTCPeerConnection.prototype[name];
      RTCPeerConnection.prototype[name] = function (init) {
        signals.push(init.candidate ?? init.sdp);
        return method.call(this, init);
      };
    }
  });

  async function expectNoAddressLeak() {
    const signals = await computer.page.evaluate(() => signals.join('\n'));
    expect(signals).toContain('typ relay');
    for (const secret of [hidden.publicAddress, hidden.privateAddress, '.local'])
      expect(signals).not.toContain(secret);
    const [fromHidden, fromAnyone] = computer.home.counts();
    expect(fromAnyone).toBeGreaterThan(0);
    expect(fromHidden).toBe(0);
  }
  return { join: computer.join, expectNoAddressLeak };
}

test.each(['dials', 'answers'])('a tab that %s keeps its address to itself', async (role) => {
  const game = await startInternetGame({ turn: true });
  const computer = await game.addComputer('port-preserving');
  const watcher = await addWatcher(game, computer.home);
  const joins = [() => computer.join(0, 0, { relayOnly: true }), () => watcher.join(30, 0)];
  if (role === 'dials') joins.reverse();
  await waitUntilVisible(await joins[0](), await joins[1]());
  await watcher.expectNoAddressLeak();
});

test('a Node process keeps its address to itself', async () => {
  const game = await startInternetGame({ turn: true });
  const home = await addNatHost('port-preserving');
  const watcher = await addWatcher(game, home);
  const player = await watcher.join(30, 0);
  const bot = startBot(
    game.server.url,
    `const world = await join(0, 0, { relayOnly: true });
    await waitUntil(() => world.peers.size === 1);
    console.log('TURN:', String(world.stats().links[0].usesTurn));`,
    { launcher: home.launcher },
  );
  await bot.printed(/TURN: true/);
  await expect.poll(player.peers).toHaveLength(1);
  await watcher.expectNoAddressLeak();
});
