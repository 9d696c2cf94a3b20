/** A tab that others depend on is really hidden, and really frozen. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { serveSite } from '../harness/browser.ts';
import { waitForEventExchange, waitUntilVisible } from '../harness/players.ts';
import { startInternetGame } from './game.ts';
import { openThrottlingChromium } from './plain-browsers.ts';
import { getMedian, startCircling, startCounting } from './traffic.ts';

/** Two players, and the tab that is their only way to each other. */
async function startWithRelay(headers = {}) {
  const game = await startInternetGame();
  const relay = await game.joinInPublic(await openThrottlingChromium(await serveSite({}, headers)), 0, 20);
  const [a, b] = await game.addUnlinkablePair();
  await waitUntilVisible(a, relay, b);
  await relay.page.browser().newPage();
  await expect.poll(() => relay.run(() => document.hidden)).toBe(true);
  return { game, a, relay, b };
}

test.each([
  ['with a Worker', {}, 1],
  ['under a policy that forbids Workers', { 'content-security-policy': "worker-src 'none'" }, 0],
])('a hidden tab stays visible and relays, %s', async (_, headers, workers) => {
  const { a, relay, b } = await startWithRelay(headers);
  const timerMs = () =>
    relay.run(async () => {
      await new Promise((resolve) => setTimeout(resolve, 20));
      const startMs = performance.now();
      await new Promise((resolve) => setTimeout(resolve, 20));
      return performance.now() - startMs;
    });
  await expect.poll(timerMs).toBeGreaterThan(800);

  const [finishCircling, finishCounting] = [await startCircling(a, b), await startCounting(a, b)];
  // Longer than anyone waits for a silent peer.
  await sleep(6000);
  const [lagsMs, { hops, delaysMs }] = [await finishCircling(), await finishCounting()];
  console.log(
    `hidden relay: median delay ${getMedian(delaysMs)} ms, position off by ${getMedian(lagsMs)} ms`,
  );

  expect(hops).toEqual(new Set([2]));
  // A relay that ran on the page's timers would add half a second.
  expect(getMedian(delaysMs)).toBeLessThan(300);
  expect(getMedian(lagsMs)).toBeLessThan(300);
  expect(relay.page.workers()).toHaveLength(workers);
  for (const player of [a, b]) expect(await player.getVisibilityEvents(relay)).toHaveLength(1);
});

test('others route around a frozen tab, and it returns cleanly', async () => {
  const { game, a, relay, b } = await startWithRelay();
  const spare = await (await game.addComputer('open')).join(0, -20);
  await waitUntilVisible(a, relay, b, spare);
  await expect.poll(spare.links).toHaveLength(3);
  const finishCounting = await startCounting(a, b);

  const session = await relay.page.createCDPSession();
  await session.send('Page.setWebLifecycleState', { state: 'frozen' });
  await waitUntilVisible(a, b, spare);
  await session.send('Page.setWebLifecycleState', { state: 'active' });
  await waitUntilVisible(a, relay, b, spare);

  await waitForEventExchange(a, relay, b, spare);
  await finishCounting();
  for (const player of [a, b, spare]) {
    expect(await player.getVisibilityEvents(relay)).toMatchObject([
      {},
      { reason: 'timeout' },
      { type: 'enter' },
    ]);
  }
  await expect.poll(relay.status).toBe('online');
});
