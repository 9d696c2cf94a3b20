/** Firefox with Chromium. */
import { expect, test } from 'vitest';
import { serveSite } from '../harness/browser.ts';
import { waitForEventExchange, waitUntilVisible } from '../harness/players.ts';
import { linkEndpoints, addBadCandidates } from '../platform/endpoints.ts';
import {
  createNodeRuntime,
  createPageRuntime,
  getPlatformScripts,
  createTabRuntime,
} from '../platform/runtimes.ts';
import { startInternetGame } from './game.ts';
import { openFirefox } from './plain-browsers.ts';

test('Firefox dials and answers Chromium and Node, amid bad candidates', async () => {
  // These bare connections have no STUN server and no second dial. With only `.local` names at both ends, Chromium's
  // dials to Firefox sometimes find no route.
  const plainAddresses = { 'media.peerconnection.ice.obfuscate_host_addresses': false };
  const firefox = await createPageRuntime(
    await openFirefox(await serveSite(await getPlatformScripts()), plainAddresses),
  );
  for (const other of [await createTabRuntime(), await createNodeRuntime()]) {
    for (const hosts of [
      [firefox, other],
      [other, firefox],
    ]) {
      const { a, b } = await linkEndpoints(...hosts, { tamper: addBadCandidates });
      for (const end of [a, b]) {
        await end.run(({ connection }) => {
          connection.sendReliable(new Uint8Array(65_536).fill(1));
          connection.sendUnreliable(Uint8Array.of(9, 2, 2, 9).subarray(1, 3));
        });
      }
      for (const end of [a, b])
        await expect.poll(async () => (await end.log()).toSorted()).toEqual([[1, 65_536], [2, 2], 'open']);
      await a.run(({ connection }) => connection.close());
      await expect.poll(b.log).toContain('close');
    }
  }
});

test('Firefox plays with Chromium behind NATs, one that came before it and one after', async () => {
  const game = await startInternetGame();
  const [before] = await game.addPlayers('port-preserving');
  const firefox = await game.joinInPublic(await openFirefox(await serveSite()), 30, 0, {
    state: { fox: true },
  });
  await waitUntilVisible(before, firefox);
  const after = await (await game.addComputer('symmetric')).join(0, 30);
  await waitUntilVisible(before, firefox, after);
  await expect.poll(firefox.links).toHaveLength(2);
  await waitForEventExchange(before, firefox, after);

  await firefox.run(() => {
    world.move({ x: 40, y: 10 });
    world.onRequest('reverse', (bytes) => bytes.reverse());
  });
  for (const chromium of [before, after]) {
    await expect.poll(() => chromium.getPositionOf(firefox)).toMatchObject({ x: expect.closeTo(40, 0) });
    expect(await chromium.run((id) => world.peers.get(id).state, firefox.id)).toEqual({ fox: true });
    const isReversed = await chromium.run(async (id) => {
      const bytes = new Uint8Array(1e6).map((_, i) => i % 251);
      const answer = await world.request(id, 'reverse', bytes);
      return bytes.reverse().every((byte, i) => byte === answer[i]);
    }, firefox.id);
    expect(isReversed).toBe(true);
  }

  await after.page.reload();
  await expect.poll(() => firefox.getVisibilityEvents(after)).toMatchObject([{}, { reason: 'quit' }]);
  await firefox.page.reload();
  await expect.poll(() => before.getVisibilityEvents(firefox)).toMatchObject([{}, { reason: 'quit' }]);
});
