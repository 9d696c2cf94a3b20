/** The arena as a person meets it: the built CLI, real tabs, real WebRTC. */
import { expect, test } from 'vitest';
import { getDistance } from '../../examples/arena/src/geometry.ts';
import { MAP_RADIUS, SITES } from '../../examples/arena/src/map.ts';
import { AOI_RADIUS } from '../../examples/arena/src/rules.ts';
import { launchBrowser, openTab } from '../harness/browser.ts';
import { startProcess, startServer } from '../harness/processes.ts';
import {
  getDrawnTexts,
  pollOverlayValue,
  pollNumber,
  openMonitoredTab,
  pollText,
  pollDrawnTexts,
} from './pages.ts';

const VIEWPORT = { width: 760, height: 500 };
/** Empty space, with no coin, hunter or rock near it. */
const EMPTY_POSITION = { x: 0, y: 2850 };

const pollHealth = (page) => expect.poll(async () => Number(await page.getAttribute('#hp', 'aria-valuenow')));
const getScore = async (page) => Number(await page.textContent('#score'));

async function launch(browser, url, name, contextOptions = {}) {
  const page = await openMonitoredTab(browser, url, { viewport: VIEWPORT, ...contextOptions });
  await page.fill('#name', name);
  await page.click('#launch');
  await pollText(page, '#status').toBe('Online');
  return page;
}

/** From the player's own name tag to another's, in pixels. */
async function getTagOffset(page, ownName, other) {
  let tags;
  await expect.poll(async () => Object.keys((tags = await getDrawnTexts(page)))).toContain(other);
  return { x: tags[other].x - tags[ownName].x, y: tags[other].y - tags[ownName].y };
}

async function say(page, words) {
  await page.keyboard.press('Enter');
  await page.keyboard.type(words);
  await page.keyboard.press('Enter');
}

async function teleport(page, { x, y }) {
  const map = await page.locator('#minimap').boundingBox();
  const pixels = (units) => (map.width * (1 + units / MAP_RADIUS)) / 2;
  await page.mouse.click(Math.round(map.x + pixels(x)), Math.round(map.y + pixels(y)));
}

test('two players meet by invitation, chat, shoot, race for a coin and part', async () => {
  const { url } = await startServer('demo', '--bots', '0');
  const browser = await launchBrowser();
  const markup = '<img src=x>';
  const ann = await launch(browser, url, 'Ann');
  await teleport(ann, EMPTY_POSITION);
  await expect.poll(() => ann.getAttribute('#minimap', 'aria-label')).toMatch(/world: 1$/);
  await ann.click('#invite');
  const invitation = await ann.inputValue('#invite-link');
  await ann.keyboard.press('Escape');

  // Bob starts far out of sight, so only the invitation can bring him here.
  const bob = await launch(browser, invitation, markup);
  for (const page of [ann, bob]) await pollNumber(page, '#in-sight').toBe(1);
  await expect.poll(() => ann.getAttribute('#minimap', 'aria-label')).toMatch(/world: 2$/);
  await pollText(ann, '#leaders').toContain(markup);

  await say(bob, '<b>waves</b> & smiles');
  await pollText(ann, '#chat-log').toBe(`${markup} <b>waves</b> & smiles`);
  expect(await bob.locator('aoicast-overlay').count(), 'a V typed in the chat is only a letter').toBe(0);

  const aim = await getTagOffset(ann, 'Ann', markup);
  const before = await getScore(ann);
  await ann.mouse.move(VIEWPORT.width / 2 + aim.x, VIEWPORT.height / 2 + aim.y);
  await ann.mouse.down();
  await pollNumber(ann, '#score').toBe(before + 5);
  await ann.mouse.up();
  await pollText(bob, '#chat-log').toContain(`Ann shot down ${markup}`);
  await pollHealth(bob).toBe(5);
  for (const page of [ann, bob]) expect(await page.locator('img, #chat-log b').count()).toBe(0);

  await bob.keyboard.down('d');
  await expect.poll(async () => (await getTagOffset(ann, 'Ann', markup)).x).toBeGreaterThan(aim.x + 20);
  await bob.keyboard.up('d');

  // Both wait beside a coin that no hunter is near, and then jump onto it together.
  const coin = SITES.find(({ id }) => id === 'coin:Frost:2').position;
  const beside = { x: coin.x + 100, y: coin.y };
  for (const page of [ann, bob]) await teleport(page, beside);
  for (const page of [ann, bob]) await page.keyboard.press('v');
  const inSight = SITES.filter(({ position }) => getDistance(position, beside) < 0.95 * AOI_RADIUS).length;
  for (const page of [ann, bob])
    await pollOverlayValue(page, 'Entities in the AOI').toBeGreaterThanOrEqual(inSight);
  const getTotalScore = async () => (await getScore(ann)) + (await getScore(bob));
  const totalBefore = await getTotalScore();
  await Promise.all([ann, bob].map((page) => teleport(page, coin)));
  await expect.poll(getTotalScore).toBeGreaterThan(totalBefore);
  // They move off before the coin returns, and a chat message gives the loser's claim time to resolve.
  await Promise.all([ann, bob].map((page) => teleport(page, beside)));
  await say(ann, 'good race');
  await pollText(bob, '#chat-log').toContain('good race');
  expect(await getTotalScore()).toBe(totalBefore + 1);

  await bob.goto('about:blank');
  await pollNumber(ann, '#in-sight').toBe(0);
});

test('on a phone, one thumb flies and the other shoots', async () => {
  const { url } = await startServer('demo', '--bots', '0');
  const browser = await launchBrowser();
  const phone = { viewport: { width: 360, height: 640 }, isMobile: true, hasTouch: true };
  const ann = await launch(browser, url, 'Ann', phone);
  await teleport(ann, EMPTY_POSITION);
  const bob = await launch(browser, url, 'Bob', phone);
  await teleport(bob, { ...EMPTY_POSITION, x: EMPTY_POSITION.x + 110 });
  await expect.poll(async () => Math.round((await getTagOffset(ann, 'Ann', 'Bob')).y)).toBe(0);
  const { x } = await getTagOffset(ann, 'Ann', 'Bob');

  const screen = await ann.context().newCDPSession(ann);
  const touch = (type, ...touchPoints) => screen.send('Input.dispatchTouchEvent', { type, touchPoints });
  await touch('touchStart', { x: 260, y: 450 });
  await touch('touchMove', { x: 310, y: 450 });
  await pollText(bob, '#chat-log').toContain('Ann shot down Bob');
  await touch('touchEnd');

  await pollHealth(bob).toBe(5);
  await touch('touchStart', { x: 100, y: 450 });
  await touch('touchMove', { x: 80, y: 450 });
  await expect.poll(async () => (await getTagOffset(ann, 'Ann', 'Bob')).x).toBeGreaterThan(x + 10);
});

test('one person alone plays among bots, sees the network, and Ctrl-C stops it all', async () => {
  const demo = await startServer('demo');
  await demo.printed(/Bots playing: \d+/);
  const page = await launch(await launchBrowser(), demo.url, 'Ann');
  // Two bots may each think the other nearer, and leave the answer to it.
  await expect.poll(() => say(page, 'hello').then(() => page.textContent('#chat-log'))).toContain('Hi, Ann!');

  expect(await getDrawnTexts(page)).not.toHaveProperty('AOI');
  await page.keyboard.press('v');
  await pollDrawnTexts(page).toEqual(expect.arrayContaining(['AOI', 'IAOI']));
  await pollOverlayValue(page, 'Entities in the AOI').toBeGreaterThan(0);
  await page.keyboard.press('v');
  await pollDrawnTexts(page).not.toContain('AOI');

  // The browser itself reports each failed reconnection.
  page.removeAllListeners('console');
  expect(await demo.kill('SIGINT')).toMatchObject({ code: 0, signal: null });
  await pollText(page, '#status').not.toBe('Online');
  await pollNumber(page, '#in-sight').toBe(0);
});

test('a page that cannot join says why, and tries again', async () => {
  const { url } = await startServer('demo', '--bots', '0');
  const page = await openTab(await launchBrowser(), 'about:blank');
  let isDown = true;
  await page.routeWebSocket(/./, (socket) => (isDown ? socket.close() : socket.connectToServer()));
  await page.goto(url);
  await pollText(page, '#failure:visible').toContain(url);
  await pollText(page, '#status').toBe('Offline');

  isDown = false;
  await page.click('#retry');
  await pollText(page, '#status').toBe('Online');
});

test('without node-datachannel the game is served, and the missing bots are explained', async () => {
  const module = (source) => `data:text/javascript,${encodeURIComponent(source)}`;
  const hide = module(`export const resolve = (name, context, next) =>
    next(name.replace('node-datachannel', 'not-installed'), context)`);
  const hook = module(`import { register } from 'node:module'; register(${JSON.stringify(hide)})`);
  const demo = startProcess([process.execPath, '--import', hook, 'dist/cli.js', 'demo', '--port', '0'], {
    env: { AOICAST_SECRET: 'a secret for this test alone' },
  });
  await demo.printed(/There are no bots: .*npm install node-datachannel/);
  const [, url] = await demo.printed(/Play at (\S+) /);
  expect(await (await fetch(url)).text()).toContain('<title>aoicast arena</title>');
  expect(await demo.kill('SIGINT')).toMatchObject({ code: 0 });
});

test('Ctrl-C while the bots are still joining stops it without a complaint', async () => {
  const demo = await startServer('demo', '--bots', '100');
  const { code, output } = await demo.kill('SIGINT');
  expect(code).toBe(0);
  expect(output).toMatch(/^Play at .*\n$/);
});
