/** Real Chromium tabs, the built bundle and the real server. */
import { expect, test } from 'vitest';
import { launchBrowser, loadModule, openTab, serveSite } from './harness/browser.ts';
import { startDeadline } from './harness/deadline.ts';
import { waitForEventExchange, joinFrom, waitUntilVisible, startGame } from './harness/players.ts';
import { startServer } from './harness/processes.ts';

const matchNear = (x, y) => ({ x: expect.closeTo(x, 0), y: expect.closeTo(y, 0) });
const say = (player, text) => player.run((text) => world.emit('chat', text), text);
const getChatReader = (player) => async () =>
  (await player.events('chat')).map(({ from, data }) => [from, data]);

test('tabs meet, move, change state and chat', async () => {
  const game = await startGame();
  const [a, b, c] = await Promise.all([
    game.join(0, 0, { state: { name: 'a' } }),
    game.join(30, 0),
    game.join(0, 30),
  ]);
  await waitUntilVisible(a, b, c);
  expect(await b.run((id) => world.peers.get(id).state, a.id)).toEqual({ name: 'a' });

  await a.run(() => {
    world.move({ x: 10, y: -20 });
    world.setState({ hp: 3 });
    for (const text of ['one', 'two', 'three']) world.emit('chat', text);
  });

  for (const other of [b, c]) {
    await expect.poll(() => other.getPositionOf(a)).toMatchObject(matchNear(10, -20));
    await expect.poll(() => other.run((id) => world.peers.get(id).state, a.id)).toEqual({ name: 'a', hp: 3 });
    await expect.poll(getChatReader(other)).toEqual(['one', 'two', 'three'].map((text) => [a.id, text]));
  }
  expect(await getChatReader(a)()).toEqual([]);
});

test('a peer with no direct link receives through a relay', async () => {
  const game = await startGame();
  const relay = await game.join(40, 0);
  const a = await game.join(0, 0);
  await expect.poll(a.links).toEqual([relay.id]);
  // From now on this tab's connections find no route, as behind a firewall.
  await a.run(() => {
    window.RTCPeerConnection = class extends RTCPeerConnection {
      constructor() {
        super({ iceTransportPolicy: 'relay' });
      }
    };
  });
  const b = await game.join(80, 0);
  await waitUntilVisible(a, relay, b);

  await a.run(() => world.move({ x: 5, y: 5 }));
  await say(a, 'hello');
  await a.run((id) => world.send(id, 'whisper', 'psst'), b.id);

  await expect.poll(() => b.events('chat')).toMatchObject([{ from: a.id, data: 'hello', hops: 2 }]);
  await expect.poll(() => b.getPositionOf(a)).toMatchObject(matchNear(5, 5));
  await expect.poll(() => b.events('whisper')).toMatchObject([{ from: a.id, data: 'psst' }]);
  expect(await relay.events('whisper')).toEqual([]);
  expect(await b.links()).toEqual([relay.id]);
});

test('a peer outside the AOI receives nothing until it comes near', async () => {
  const game = await startGame();
  const [a, b, far] = await Promise.all([game.join(0, 0), game.join(-30, 10), game.join(300, 0)]);
  await waitUntilVisible(a, b);
  // Linked as Voronoi neighbours, so only the AOI keeps the event from it.
  await expect.poll(far.links).toContain(a.id);

  await say(a, 'before');
  await expect.poll(getChatReader(b)).toEqual([[a.id, 'before']]);
  expect(await far.events()).toEqual([]);

  await far.run(() => world.teleport({ x: 30, y: 0 }));
  await waitUntilVisible(a, b, far);
  await say(a, 'after');
  await expect.poll(getChatReader(far)).toEqual([[a.id, 'after']]);
});

test.each([
  ['is closed', 'quit', (player) => player.page.close({ runBeforeUnload: true })],
  ['is reloaded', 'quit', (player) => player.page.reload()],
  ['calls leave()', 'quit', (player) => player.run(() => world.leave())],
  ['crashes', 'timeout', crash],
])('a tab that %s leaves once, by %s', async (_, reason, end) => {
  const game = await startGame();
  const [a, b, leaver] = await Promise.all([game.join(0, 0), game.join(30, 0), game.join(0, 30)]);
  await waitUntilVisible(a, b, leaver);
  await expect.poll(leaver.links).toHaveLength(2);

  const deadline = startDeadline();
  await end(leaver);
  await waitUntilVisible(a, b);
  // A joiner makes the others advertise whatever they still track.
  await waitUntilVisible(a, b, await game.join(30, 30));

  for (const player of [a, b]) {
    const events = (await player.events()).filter(({ from }) => from === leaver.id);
    expect(events).toMatchObject([{ type: 'enter' }, { type: 'leave', reason }]);
    deadline.expectWithin(reason === 'quit' ? 1000 : 5000, reason, events[1].atMs);
  }
});

async function crash({ page }) {
  const session = await page.context().newCDPSession(page);
  // It is never answered.
  session.send('Page.crash').catch(() => {});
  await page.waitForEvent('crash');
}

test('with the server killed, play goes on and new links still form', async () => {
  const game = await startGame();
  const voronoiOnly = { iaoiRadius: 0 };
  // A chain, whose ends are not Voronoi neighbours.
  const players = [];
  for (const [x, y] of [
    [0, 0],
    [200, 150],
    [200, -150],
    [400, 0],
    [600, 150],
    [600, -150],
    [800, 0],
  ]) {
    players.push(await game.join(x, y, voronoiOnly));
  }
  const [a, b] = [players[0], players.at(-1)];
  for (const player of players) await expect.poll(player.links).not.toEqual([]);
  // It may have been given as a contact, but such a link does not last.
  await expect.poll(a.links, { timeout: 60_000 }).not.toContain(b.id);

  await game.server.kill();
  await expect.poll(() => a.run(() => world.status)).toBe('serverless');
  expect(await a.links()).not.toContain(b.id);

  await a.run(() => world.teleport({ x: 780, y: 0 }));
  await waitUntilVisible(a, b);
  await expect.poll(a.links).toContain(b.id);
  await say(a, 'still here');
  await expect.poll(getChatReader(b)).toEqual([[a.id, 'still here']]);
});

test('after a restart of the server, old and new players meet, and nobody has left', async () => {
  const game = await startGame();
  const [a, b] = await Promise.all([game.join(0, 0), game.join(30, 0)]);
  await waitUntilVisible(a, b);

  await game.server.kill();
  await expect.poll(a.status).toBe('serverless');
  await startServer('serve', '--port', new URL(game.server.url).port);
  const newcomer = await game.join(0, 30);

  await waitUntilVisible(a, b, newcomer);
  await waitForEventExchange(a, b, newcomer);
  for (const player of [a, b]) {
    await expect.poll(player.status).toBe('online');
    expect(await player.events('leave')).toEqual([]);
  }
});

test('a game plays under a strict content security policy, and breaks none of it', async () => {
  const game = await startGame();
  const { url } = game.server;
  const policy = `default-src 'none'; script-src ${url}; connect-src ${url.replace('http', 'ws')}; require-trusted-types-for 'script'`;
  const page = await openTab(game.browser, await serveSite({}, { 'content-security-policy': policy }));
  await page.evaluate(() => {
    window.violations = [];
    addEventListener('securitypolicyviolation', (event) => violations.push(event.effectiveDirective));
  });
  await loadModule(page, `${url}/aoicast.js`);

  const [strict, other] = await Promise.all([game.join(0, 0, {}, page), game.join(30, 0)]);
  await waitUntilVisible(strict, other);
  await waitForEventExchange(strict, other);
  await strict.run((id) => world.send(id, 'whisper', 'psst'), other.id);

  // A deliberate violation, to show that the policy is in force.
  await strict.run(() => void (new Image().src = '/image'));
  await expect.poll(() => strict.run(() => violations)).toEqual(['img-src']);
});

test('positions travel on a channel that is unordered and never retransmits', async () => {
  const game = await startGame();
  const page = await game.openPage();
  await page.evaluate(() => {
    window.sends = [];
    const { send } = RTCDataChannel.prototype;
    RTCDataChannel.prototype.send = function (data) {
      const { ordered, maxRetransmits, binaryType } = this;
      sends.push({ ordered, maxRetransmits, binaryType, isView: ArrayBuffer.isView(data) });
      send.call(this, data);
    };
    window.configurations = [];
    window.RTCPeerConnection = class extends RTCPeerConnection {
      constructor(configuration) {
        super(configuration);
        configurations.push(this.getConfiguration());
      }
    };
  });
  const [a, b] = await Promise.all([game.join(0, 0, { iceServers: [] }, page), game.join(30, 0)]);
  await waitUntilVisible(a, b);

  await a.run(() => {
    sends.length = 0;
    world.move({ x: 10, y: 10 });
  });
  await expect.poll(() => b.getPositionOf(a)).toMatchObject(matchNear(10, 10));

  expect(await a.run(() => sends)).toContainEqual({
    ordered: false,
    maxRetransmits: 0,
    binaryType: 'arraybuffer',
    isView: true,
  });
  expect(new Set(await a.run(() => configurations.map(({ iceServers }) => iceServers.length)))).toEqual(
    new Set([0]),
  );
});

test('send and request carry the largest payloads whole', async () => {
  const game = await startGame();
  const [a, b] = await Promise.all([game.join(0, 0), game.join(30, 0)]);
  await waitUntilVisible(a, b);
  for (const player of [a, b]) {
    await player.run(() => {
      window.pattern = (length) => new Uint8Array(length).map((_, i) => i % 251);
      window.measure = (bytes) => bytes.every((byte, i) => byte === i % 251) && bytes.length;
      world.onRequest('double', (bytes) => pattern(2 * measure(bytes)));
    });
  }
  const length = 16 * 1024 * 1024 - 64;

  await a.run(([id, length]) => world.send(id, 'map', pattern(length)), [b.id, length]);
  const maps = () =>
    b.run(() => events.filter(({ type }) => type === 'map').map(({ data }) => measure(data)));
  await expect.poll(maps).toEqual([length]);
  expect(await b.run((id) => world.request(id, 'double', pattern(1e6)).then(measure), a.id)).toBe(2e6);
  expect(await b.run(() => events.filter(({ type }) => type === 'leave'))).toEqual([]);
});

test('an unreachable server gives an AoicastError that names it', async () => {
  const game = await startGame();
  const page = await game.openPage();
  await game.server.kill();

  const failure = await page.evaluate(
    (server) =>
      joinWorld({ server, position: { x: 0, y: 0 }, aoiRadius: 100 }).catch((error) => [
        error instanceof AoicastError,
        error.code,
        error.message,
      ]),
    game.server.url,
  );
  expect(failure).toEqual([true, 'server-unreachable', expect.stringContaining(game.server.url)]);
});

test.each([true, false])(
  'Back resumes a world from the back/forward cache (neighbour: %s)',
  async (hasNeighbour) => {
    const { server, join, openPage } = await startGame({
      ignoreDefaultArgs: ['--disable-back-forward-cache'],
    });
    const page = await openPage();
    const player = await join(0, 0, {}, page);
    let observer = hasNeighbour && (await join(10, 0));
    if (observer) await waitUntilVisible(player, observer);

    // Playwright loses its execution context on a cached page, so this uses the DevTools protocol.
    const session = await page.context().newCDPSession(page);
    const evaluate = async (expression) =>
      (await session.send('Runtime.evaluate', { expression, returnByValue: true })).result.value;
    await page.goto(`${server.url}/healthz`);
    if (observer)
      await expect.poll(() => observer.getVisibilityEvents(player)).toMatchObject([{}, { reason: 'quit' }]);
    await evaluate('history.back()');
    observer ||= await join(10, 0);

    await expect.poll(observer.peers).toEqual([player.id]);
    await expect.poll(() => evaluate('[...world.peers.keys()]')).toEqual([observer.id]);
    await evaluate(`world.emit('chat', 'back')`);
    await observer.run(() => world.emit('chat', 'welcome'));
    await expect
      .poll(() => observer.events('chat'))
      .toContainEqual(expect.objectContaining({ data: 'back' }));
    await expect.poll(() => evaluate('events.map(({ data }) => data)')).toContain('welcome');
    expect(await evaluate('statuses')).toEqual([]);
  },
);

test('a page that Local Network Access blocks is told so', async () => {
  const [server, site] = await Promise.all([startServer(), serveSite()]);
  const browser = await launchBrowser({
    args: [`--ip-address-space-overrides=${new URL(site).host}=public`],
  });
  const sdk = await (await fetch(`${server.url}/aoicast.js`)).text();
  const page = await openTab(browser, site);
  await page.route('**/aoicast.js', (route) => route.fulfill({ body: sdk, contentType: 'text/javascript' }));
  await loadModule(page, '/aoicast.js');
  await expect(joinFrom(page, server.url, 0, 0)).rejects.toThrow('Local Network Access');
  await page.context().grantPermissions(['local-network-access']);
  expect(await (await joinFrom(page, server.url, 0, 0)).status()).toBe('online');
});
