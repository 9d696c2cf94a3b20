/** Chromium behind real NATs and firewalls, with and without coturn. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { startDeadline } from '../harness/deadline.ts';
import { waitForEventExchange, waitUntilVisible } from '../harness/players.ts';
import { startInternetGame } from './game.ts';

const NO_UDP = 'meta l4proto udp drop';
const usesTurn = (player) => player.run(() => world.stats().links.map((link) => link.usesTurn));
const failedDials = (player) => player.run(() => world.stats().failedDials);

test("two homes link with the server's own STUN, and soon stop asking it", async () => {
  const game = await startInternetGame();
  const [a, b] = await game.addPlayers('port-preserving', 'port-preserving');
  a.home.filter(`udp dport ${new URL(game.server.url).port} counter`);
  await waitUntilVisible(a, b);
  expect(await usesTurn(a)).toEqual([false]);
  expect(await a.run(() => isSecureContext)).toBe(false);
  await a.run(() => void world.onRequest('double', (number) => 2 * number));
  expect(await b.run((id) => world.request(id, 'double', 21), a.id)).toBe(42);

  // Chromium's first keep-alive is due after 10 s, and the second after 20.
  await sleep(11_500);
  const asked = a.home.counts();
  expect(asked[0]).toBeGreaterThan(0);
  await sleep(10_000);
  expect(a.home.counts()).toEqual(asked);
  await waitForEventExchange(a, b);
  expect([...(await a.events('leave')), ...(await b.events('leave'))]).toEqual([]);
});

test('two behind symmetric NATs play through a neighbour', async () => {
  const game = await startInternetGame();
  const [neighbour, a, b] = await game.addPlayers('open', 'symmetric', 'symmetric');
  const deadline = startDeadline();
  await waitUntilVisible(neighbour, a, b);
  deadline.expectWithin(5000, 'meeting through a neighbour');

  await expect.poll(async () => (await failedDials(b)).connecting).toBeGreaterThan(0);
  await waitForEventExchange(neighbour, a, b);
  await a.run((id) => world.send(id, 'whisper', 'psst'), b.id);
  expect(await b.events('whisper')).toMatchObject([{ from: a.id, data: 'psst', hops: 2 }]);
  expect(await b.links()).toEqual([neighbour.id]);
  expect([...(await a.statuses()), ...(await b.statuses())]).toEqual([]);
});

const UNLINKABLE = [
  ['both are behind symmetric NATs', ['symmetric', 'symmetric'], []],
  ['one has UDP blocked', ['open', 'port-preserving'], [NO_UDP]],
];

async function joinPair(game, nats, rules) {
  const [first, second] = await Promise.all(nats.map((nat) => game.addComputer(nat)));
  second.home.filter(...rules);
  const a = await first.join(0, 0);
  const deadline = startDeadline();
  return { a, b: await second.join(30, 0), deadline };
}

test.each(UNLINKABLE)('two play through TURN when %s', async (_, nats, rules) => {
  const { a, b, deadline } = await joinPair(await startInternetGame({ turn: true }), nats, rules);
  await waitUntilVisible(a, b);
  deadline.expectWithin(10_000, 'meeting through TURN');
  for (const player of [a, b]) expect(await usesTurn(player)).toEqual([true]);
  await waitForEventExchange(a, b);
  expect([...(await a.statuses()), ...(await b.statuses())]).toEqual([]);
});

test.each(UNLINKABLE)("with no neighbour and no TURN, two are 'isolated' when %s", async (_, nats, rules) => {
  const { a, b, deadline } = await joinPair(await startInternetGame(), nats, rules);
  for (const player of [a, b]) {
    await expect.poll(player.status).toBe('isolated');
    const [{ reason, atMs }] = await player.statuses();
    deadline.expectWithin(10_000, "'isolated'", atMs);
    expect(reason).toContain('--turn-url');
    expect((await failedDials(player)).connecting).toBeGreaterThan(0);
  }
});
