/**
 * Machines whose wall clocks are wrong, and are then set. libfaketime does it to the server and to a Node
 * peer. Chromium does not start under it, so there `Date` is replaced in the page.
 */
import { renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { waitForEventExchange, startBot } from '../harness/players.ts';
import { createTempDirectory } from '../harness/processes.ts';
import { startInternetGame } from './game.ts';

const HOUR = 3600;

function createSkewedClock(seconds: number) {
  const file = join(createTempDirectory(), 'offset');
  const fromFile = ['env', '-u', 'FAKETIME', `FAKETIME_TIMESTAMP_FILE=${file}`, 'FAKETIME_NO_CACHE=1'];
  const clock = {
    launcher: ['faketime', '-m', '--exclude-monotonic', '-f', '+0', ...fromFile],
    set(seconds: number) {
      writeFileSync(`${file}.new`, seconds < 0 ? `${seconds}` : `+${seconds}`);
      renameSync(`${file}.new`, file);
    },
  };
  clock.set(seconds);
  return clock;
}

function setPageClock(seconds) {
  const trueNow = (window.trueNow ??= Date.now);
  Date.now = () => trueNow() + 1000 * seconds;
}

/** Checks that what `read` gives is `seconds` ahead of the true time, at some moment of the call. */
async function expectAhead(seconds, read) {
  const [beforeMs, readMs, afterMs] = [Date.now(), (await read()) - 1000 * seconds, Date.now()];
  expect(readMs).toBeGreaterThan(beforeMs - 250);
  expect(readMs).toBeLessThan(afterMs + 250);
}

test('clocks that are an hour out, and then step by 5 s, move neither now() nor anyone', async () => {
  const [serverClock, botClock] = [createSkewedClock(-HOUR), createSkewedClock(HOUR)];
  const game = await startInternetGame({ launcher: serverClock.launcher });
  const computer = await game.addComputer('port-preserving');
  await computer.page.evaluate(setPageClock, 2 * HOUR);
  const tab = await computer.join(0, 0);
  startBot(
    game.server.url,
    `const world = await join(30, 0);
    const startMs = performance.now();
    setInterval(() => world.move({ x: 30, y: (performance.now() - startMs) / 1000 }), 20);
    world.onRequest('read', () => ({ wallMs: Date.now(), worldMs: world.now(), y: world.position.y }));`,
    { launcher: botClock.launcher },
  );
  await expect.poll(tab.peers).toHaveLength(1);
  const bot = { id: (await tab.peers())[0] };
  const readBot = (name) => async () => (await tab.run((id) => world.request(id, 'read'), bot.id))[name];
  const readServer = async () => Date.parse((await fetch(`${game.server.url}/healthz`)).headers.get('date'));

  for (const step of [5, -5]) {
    serverClock.set(-HOUR - step);
    botClock.set(HOUR + step);
    await tab.run(setPageClock, 2 * HOUR + step);
    await expectAhead(HOUR + step, readBot('wallMs'));
    await expect
      .poll(async () => (await readServer()) - Date.now() + 1000 * (HOUR + step))
      .toSatisfy((ms) => Math.abs(ms) < 1500);

    // The bot moves one unit a second, so a position that followed the clock's step would be off by five.
    const startY = await readBot('y')();
    await expect.poll(readBot('y')).toBeGreaterThan(startY + 1.5);
    expect(Math.abs((await tab.getPositionOf(bot)).y - (await readBot('y')()))).toBeLessThan(2);
    await expectAhead(-HOUR, readBot('worldMs'));
    await expectAhead(-HOUR, () => tab.run(() => world.now()));
  }

  // Tickets and offers carry times too.
  const newcomer = await (await game.addComputer('port-preserving')).join(0, 30);
  await expect.poll(newcomer.links).toHaveLength(2);
  await expectAhead(-HOUR, () => newcomer.run(() => world.now()));
  await expect.poll(newcomer.peers).toEqual([tab.id, bot.id].sort());
  await waitForEventExchange(tab, newcomer);
  expect(await tab.getVisibilityEvents(bot)).toHaveLength(1);
});
