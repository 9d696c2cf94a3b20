/** Chromium's limit of 500 connections to a page, closed ones included, in a tab that others depend on. */
import { expect, test } from 'vitest';
import { launchBrowser, openTab, serveSite } from '../harness/browser.ts';
import { waitUntilVisible } from '../harness/players.ts';
import { createPageRuntime, getPlatformScripts } from '../platform/runtimes.ts';
import { startInternetGame } from './game.ts';
import { startCounting } from './traffic.ts';

/** Runs in the page, which holds both ends of each link. Returns how many ends carried a message. */
async function openAndClose({ platform }, endCount) {
  let [started, worked] = [0, 0];
  async function linkOnce() {
    const ends = [];
    const received = [0, 1].map(
      (i) =>
        new Promise((resolve) => {
          ends[i] = platform.connectToPeer(
            { initiator: i === 0, iceServers: [], relayOnly: false },
            {
              onSignal: (data) => ends[1 - i].signal(data),
              onOpen: () => ends[i].sendReliable(Uint8Array.of(i)),
              onMessage: () => resolve(worked++),
              onClose: resolve,
            },
          );
        }),
    );
    await Promise.all(received);
    await Promise.all(ends.map((end) => end.close()));
  }
  async function keepLinking() {
    while ((started += 2) <= endCount) await linkOnce();
  }
  await Promise.all(Array.from({ length: 8 }, keepLinking));
  return worked;
}

/** Runs in the page. Leaves it at the limit, with nothing but garbage to show for it. */
function exhaust() {
  const connections = [];
  try {
    while (connections.length < 1000) connections.push(new RTCPeerConnection());
  } catch (error) {
    for (const connection of connections) connection.close();
    return error.name;
  }
}

test('a tab opens and closes 1,500 links, forwards all along, and still links', async () => {
  const game = await startInternetGame();
  const browser = await launchBrowser({ args: ['--disable-features=WebRtcHideLocalIpsWithMdns'] });
  const page = await openTab(browser, await serveSite(await getPlatformScripts()));
  const relay = await game.joinInPublic(page, 0, 20);
  const [a, b] = await game.addUnlinkablePair();
  await waitUntilVisible(a, relay, b);
  const finishCounting = await startCounting(a, b);

  expect(await (await createPageRuntime(page)).run(openAndClose, 1500)).toBe(1500);
  const computer = await game.addComputer('symmetric');
  // So much work may have had its garbage collected in time. A quiet tab does not.
  expect(await page.evaluate(exhaust)).toBe('UnknownError');
  const newcomer = await computer.join(0, 30);
  await expect.poll(newcomer.links).toEqual([relay.id]);

  const { hops, delaysMs } = await finishCounting();
  console.log(`1,500 links: ${delaysMs.length} events forwarded, the slowest in ${Math.max(...delaysMs)} ms`);
  expect(hops).toEqual(new Set([2]));
  expect(await relay.run(() => world.stats().failedDials.connecting)).toBe(0);
});
