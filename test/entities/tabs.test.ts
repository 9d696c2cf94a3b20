/** Real Chromium tabs and the real server, with the built entries bundled as a game's would be. */
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { launchBrowser, loadModule, openTab, serveSite } from '../harness/browser.ts';
import { joinFrom } from '../harness/players.ts';
import { ROOT, startServer } from '../harness/processes.ts';
import { createBoxAround, BOUNDS } from './game.ts';

const FAR = { x: 1500, y: -1500 };

/** Runs in the page. */
function openGame(bounds) {
  const wolf = {
    tick: (self, dtMs) => self.move({ x: self.position.x + dtMs / 5000, y: self.position.y }),
    methods: { hit: (self, { damage }) => (self.setState({ hp: self.state.hp - damage }), self.state.hp) },
  };
  window.entities = openEntities(world, { bounds, kinds: { coin: {}, wolf } });
}

test("tabs spawn, race for a coin, outlive the owner's tab, and query a far region", async () => {
  const contents = `export * from './dist/index.js'; export * from './dist/entities.js';`;
  const { outputFiles } = await build({
    stdin: { contents, resolveDir: ROOT },
    bundle: true,
    format: 'esm',
    write: false,
  });
  const [server, browser, site] = await Promise.all([
    startServer(),
    launchBrowser(),
    serveSite({ '/game.js': outputFiles[0].text }),
  ]);
  const tabs = await Promise.all(
    [0, 20, 40, 60].map(async (x) => {
      const page = await openTab(browser, site);
      await loadModule(page, '/game.js');
      const tab = await joinFrom(page, server.url, x, 0);
      await tab.run(openGame, BOUNDS);
      return tab;
    }),
  );
  const runInEveryTab = (fn, arg?) => Promise.all(tabs.map(({ run }) => run(fn, arg)));
  const getNearbyIds = () => runInEveryTab(() => [...entities.nearby.keys()].sort());
  const getWolf = ({ run }) => run(() => ({ ...entities.nearby.get('wolf') }));

  const spawned = await runInEveryTab(() =>
    entities.spawn('coin', { id: 'coin', position: { x: 30, y: 10 } }),
  );
  expect(spawned.filter(Boolean)).toHaveLength(1);
  await tabs[0].run(
    (far) =>
      Promise.all([
        entities.spawn('wolf', { id: 'wolf', position: { x: 10, y: 10 }, state: { hp: 10 } }),
        entities.spawn('coin', { id: 'hoard', position: far, state: { worth: 9 } }),
      ]),
    FAR,
  );
  await expect.poll(getNearbyIds).toEqual(tabs.map(() => ['coin', 'wolf']));

  expect((await runInEveryTab(() => entities.take('coin'))).filter(Boolean)).toHaveLength(1);
  await expect.poll(getNearbyIds).toEqual(tabs.map(() => ['wolf']));

  expect(await tabs[1].run(() => entities.call('wolf', 'hit', { damage: 3 }))).toBe(7);
  const { owner } = await getWolf(tabs[1]);
  const [closing] = tabs.splice(
    tabs.findIndex(({ id }) => id === owner),
    1,
  );
  await closing.page.close();
  await expect.poll(async () => (await getWolf(tabs[0])).owner).toBeOneOf(tabs.map(({ id }) => id));
  const { position } = await getWolf(tabs[0]);
  await expect.poll(async () => (await getWolf(tabs[0])).position.x).toBeGreaterThan(position.x + 0.2);
  expect(await tabs[2].run(() => entities.call('wolf', 'hit', { damage: 3 }))).toBe(4);

  const found = await tabs[1].run((box) => entities.find(box), createBoxAround(FAR, 100));
  expect(found).toMatchObject([{ id: 'hoard', position: FAR, state: { worth: 9 } }]);
});
