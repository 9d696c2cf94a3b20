/** Players in real tabs and Node processes, on the built SDK. */
import { randomUUID } from 'node:crypto';
import { expect } from 'vitest';
import { launchBrowser, loadModule, openTab, serveSite } from './browser.ts';
import { assertIsolated, startScript, startServer } from './processes.ts';

export const AOI_RADIUS = 100;

/** Runs in the page. Afterwards `world` is the world, `events` all its events but moves, and so `statuses`. */
async function joinAndRecord(options) {
  window.world = await joinWorld(options);
  window.events = [];
  world.onAOIEvent(({ type, peer, data, reason }) => {
    if (type !== 'move')
      events.push({ type, from: peer.id, hops: peer.hops, data, reason, atMs: Date.now() });
  });
  window.statuses = [];
  world.onStatus((status, reason) => statuses.push({ status, reason, atMs: Date.now() }));
  return world.id;
}

/** Joins from a page that has loaded the SDK. The page may be Playwright's or Puppeteer's. */
export async function joinFrom(page, server: string, x: number, y: number, options = {}) {
  const joinOptions = { server, position: { x, y }, aoiRadius: AOI_RADIUS, ...options };
  return {
    page,
    id: await page.evaluate(joinAndRecord, joinOptions),
    run: (fn, arg?) => page.evaluate(fn, arg),
    peers: () => page.evaluate(() => [...world.peers.keys()].sort()),
    links: () => page.evaluate(() => world.stats().links.map((link) => link.peerId)),
    status: () => page.evaluate(() => world.status),
    statuses: () => page.evaluate(() => statuses),
    getPositionOf: ({ id }) => page.evaluate((id) => world.peers.get(id)?.position, id),
    /** Each `enter` and `leave` event of the other player. */
    getVisibilityEvents: ({ id }) =>
      page.evaluate(
        (id) => events.filter(({ type, from }) => from === id && /^(enter|leave)$/.test(type)),
        id,
      ),
    events: (type?) => page.evaluate((type) => events.filter((event) => !type || event.type === type), type),
  };
}

/** A real server, and a browser whose pages come from another origin, as a game's do. */
export async function startGame(browserOptions?) {
  const [server, browser, site] = await Promise.all([
    startServer(),
    launchBrowser(browserOptions),
    serveSite(),
  ]);

  async function openPage() {
    const page = await openTab(browser, site);
    await loadModule(page, `${server.url}/aoicast.js`);
    return page;
  }

  async function join(x: number, y: number, options = {}, page?) {
    return joinFrom(page ?? (await openPage()), server.url, x, y, options);
  }

  return { server, browser, openPage, join };
}

/** Waits until an event from each of the players has reached each of the others. */
export async function waitForEventExchange(...players) {
  const token = randomUUID();
  for (const player of players) await player.run((token) => world.emit('chat', token), token);
  for (const player of players) {
    const getSenders = async () =>
      (await player.events('chat')).filter(({ data }) => data === token).map(({ from }) => from);
    await expect.poll(async () => (await getSenders()).sort()).toEqual(getOtherIds(player, players));
  }
}

const getOtherIds = (player, players) => players.flatMap(({ id }) => (id === player.id ? [] : [id])).sort();

/** Waits until each of the players lists exactly the others. */
export async function waitUntilVisible(...players) {
  for (const player of players) await expect.poll(player.peers).toEqual(getOtherIds(player, players));
}

/** Runs `source` in a Node process that has `join(x, y)` and `waitUntil(condition)`. */
export function startBot(server: string, source: string, options?) {
  assertIsolated();
  return startScript(
    `
    import { setTimeout as sleep } from 'node:timers/promises';
    import { joinWorld } from 'aoicast/node';
    const join = (x, y, options) =>
      joinWorld({ server: '${server}', position: { x, y }, aoiRadius: ${AOI_RADIUS}, ...options });
    async function waitUntil(condition) {
      while (!condition()) await sleep(20);
    }
    ${source}`,
    options,
  );
}
