/** `showOverlay`, and the parts of `stats()` that it draws. */
import { showOverlay } from 'aoicast/devtools';
import { createSimulation } from 'aoicast/sim';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { launchBrowser, loadModule, openTab, serveSite } from '../harness/browser.ts';
import { ROOT, startServer } from '../harness/processes.ts';
import { getDrawnTexts, pollOverlayValue, openMonitoredTab, pollDrawnTexts } from './pages.ts';

test('stats name the neighbour through which each peer is received, and the delay', async () => {
  const sim = createSimulation({ latencyMs: 50, canLink: (a, b) => Math.abs(a - b) === 1 });
  const joining = [0, 20, 40].map((x) => sim.join({ position: { x, y: 0 }, aoiRadius: 100 }));
  await sim.run(30_000);
  const [local, relay, far] = await Promise.all(joining);
  const getSite = ({ id }) => local.stats().sites.find(({ peerId }) => peerId === id);
  expect([getSite(relay).via, getSite(far).via]).toEqual([relay.id, relay.id]);
  expect(Math.abs(getSite(relay).delayMs - 50)).toBeLessThan(15);
  expect(getSite(far).delayMs).toBeGreaterThan(100);
  expect(getSite(far).delayMs).toBeLessThan(170);

  expect(() => showOverlay(joining[0])).toThrow(/await joinWorld/);
  expect(() => showOverlay(local, { toScreen: 2 })).toThrow(/toScreen/);
  expect(() => showOverlay(local)).toThrow(/needs a page/);
});

test('the overlay works under a strict content security policy, and goes when the world is left', async () => {
  const { url } = await startServer();
  const policy = `default-src 'none'; script-src ${url}; connect-src ${url.replace('http', 'ws')}`;
  const page = await openTab(
    await launchBrowser(),
    await serveSite({}, { 'content-security-policy': policy }),
  );
  for (const path of ['/aoicast.js', '/aoicast/devtools.js']) await loadModule(page, url + path);
  await page.evaluate(async (server) => {
    const join = (x) => window.joinWorld({ server, position: { x, y: 0 }, aoiRadius: 100 });
    window.worlds = [await join(0), await join(30)];
    window.showOverlay(window.worlds[0]);
  }, url);

  await pollOverlayValue(page, 'Peers in the AOI').toBe(1);
  await pollOverlayValue(page, 'Upload').toBeGreaterThan(0);
  expect(await page.evaluate(() => window.worlds[0].stats().links[0].usesTurn)).toBe(false);
  expect((await page.locator('aoicast-overlay details').boundingBox()).width).toBe(248);
  await page.evaluate(() => window.worlds[0].leave());
  await expect.poll(() => page.locator('aoicast-overlay').count()).toBe(0);
});

test("over a game, the overlay marks a relayed peer where the game's camera puts it", async () => {
  const contents = "export * from 'aoicast/sim'; export * from 'aoicast/devtools';";
  // Without the project's tsconfig.json, the package's name leads to what was built.
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: ROOT },
    tsconfigRaw: {},
    format: 'esm',
    bundle: true,
    write: false,
  });
  const page = await openMonitoredTab(
    await launchBrowser(),
    await serveSite({ '/game.js': outputFiles[0].text }),
  );
  await loadModule(page, '/game.js');
  await page.evaluate(async () => {
    const sim = window.createSimulation({ canLink: (a, b) => Math.abs(a - b) === 1 });
    const [local] = [0, 20, 40].map((x) => sim.join({ position: { x, y: 0 }, aoiRadius: 100 }));
    await sim.run(20_000);
    window.showOverlay(await local, { toScreen: ({ x, y }) => ({ x: 300 + 2 * x, y: 300 + 2 * y }) });
  });
  await pollOverlayValue(page, 'Received through a relay').toBe(1);
  await pollDrawnTexts(page).toContain('2 hops');
  expect(await getDrawnTexts(page)).toMatchObject({ '2 hops': { x: 380 }, AOI: { x: 300 } });
});
