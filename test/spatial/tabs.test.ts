/** Real Chromium tabs, with the index imported from the real server by a page that has no build step. */
import { SignJWT } from 'jose';
import { expect, test } from 'vitest';
import { launchBrowser, loadModule, openTab, serveSite } from '../harness/browser.ts';
import { joinFrom } from '../harness/players.ts';
import { startServerWith } from '../harness/processes.ts';

const SECRET = 'a secret with which only these tests admit their players';
const bounds = { min: { x: 0, y: 0 }, max: { x: 5000, y: 5000 } };
const box = (x, y) => ({ min: { x, y }, max: { x: x + 10, y: y + 10 } });

test("tabs share an index that outlasts a writer's tab, and knows that writer when it comes back", async () => {
  const [server, browser, site] = await Promise.all([
    startServerWith({ env: { AOICAST_JWT_SECRET: SECRET } }, 'serve'),
    launchBrowser(),
    serveSite(),
  ]);
  async function join(user, x) {
    const page = await openTab(browser, site);
    for (const path of ['aoicast.js', 'aoicast/spatial.js']) await loadModule(page, `${server.url}/${path}`);
    const claims = new SignJWT({ sub: user, world: 'main' })
      .setProtectedHeader({ alg: 'HS256' })
      .setExpirationTime('1h');
    const tab = await joinFrom(page, server.url, x, 0, { token: await claims.sign(Buffer.from(SECRET)) });
    await tab.run((bounds) => void (window.index = openSpatialIndex(world, { bounds })), bounds);
    return tab;
  }
  const put = (tab, item) => tab.run((item) => index.put(item), item);
  const remove = (tab, id) =>
    tab.run((id) => index.remove(id).catch((error) => error instanceof AoicastError && error.code), id);

  const [writer, second, third] = await Promise.all([join('ann', 0), join('bo', 1000), join('cy', 2000)]);
  const shop = { id: 'shop', box: box(4000, 4000), data: 'x'.repeat(16_000) };
  const well = { id: 'well', box: box(20, 20), data: { depth: 3 } };
  await Promise.all([put(writer, shop), put(second, well)]);
  await writer.page.close();

  expect(await third.run((box) => index.query(box), box(3995, 3995))).toEqual([shop]);
  expect(await second.run(() => index.nearest({ x: 0, y: 0 }, 5))).toEqual([well, shop]);
  expect(await remove(third, 'shop')).toBe('not-owner');
  expect(await remove(await join('ann', 3000), 'shop')).toBe(true);
  expect(await second.run((bounds) => index.query(bounds), bounds)).toEqual([well]);
});
