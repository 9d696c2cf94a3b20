/** Links that lose packets, or are slow. */
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { waitUntilVisible } from '../harness/players.ts';
import { startInternetGame } from './game.ts';
import { getMedian, startCircling, startCounting } from './traffic.ts';

const isRising = (values) => values.every((value, i) => i === 0 || value >= values[i - 1]);

test('with 10% of packets lost, nothing runs backwards and no reliable event is missed', async () => {
  const game = await startInternetGame();
  const [direct, mover, relayed] = await game.addPlayers('open', 'symmetric', 'symmetric');
  await waitUntilVisible(direct, mover, relayed);
  for (const { home } of [mover, relayed]) home.filter('numgen random mod 10 0 counter drop');

  for (const watcher of [direct, relayed]) {
    await watcher.run((id) => {
      window.shown = [];
      setInterval(() => shown.push(world.peers.get(id).position.x), 10);
    }, mover.id);
  }
  const finishCounting = await startCounting(mover, relayed);
  // Steps, not continuous movement, so that no extrapolation hides an old position that arrives late.
  await mover.run(async () => {
    for (let step = 1; step <= 80; step++) {
      void world.teleport({ x: 20 + step / 2, y: 5 });
      world.emit('step', step, { reliable: false });
      await new Promise((resolve) => setTimeout(resolve, 100));
    }
  });
  await finishCounting();

  for (const watcher of [direct, relayed]) {
    await expect.poll(() => watcher.getPositionOf(mover)).toMatchObject({ x: expect.closeTo(60, 1) });
    const shown = await watcher.run(() => shown);
    const steps = (await watcher.events('step')).map(({ data }) => data);
    expect(shown).toSatisfy(isRising);
    expect(new Set(shown).size).toBeGreaterThan(20);
    expect(steps).toSatisfy(isRising);
    // Some are missing, as none is sent twice.
    expect(steps.length).toBeLessThan(80);
    expect(steps.length).toBeGreaterThan(20);
  }
});

test('16 MiB to a slow receiver holds up no movement, and piles up nowhere', async () => {
  const game = await startInternetGame();
  const [sender, receiver] = await game.addPlayers('port-preserving', 'port-preserving');
  await waitUntilVisible(sender, receiver);
  const length = 16 * 1024 * 1024 - 64;
  // By doubling: filling it byte by byte would block the page for long enough to be timed out.
  await sender.run((length) => {
    window.payload = new Uint8Array(length);
    payload.set(Array.from({ length: 251 }, (_, i) => i));
    for (let filled = 251; filled < length; filled *= 2) payload.copyWithin(filled, 0, filled);
  }, length);
  receiver.home.throttle('8mbit');
  await sender.run(() => {
    window.maxBuffered = 0;
    const { send } = RTCDataChannel.prototype;
    RTCDataChannel.prototype.send = function (data) {
      send.call(this, data);
      window.maxBuffered = Math.max(window.maxBuffered, this.bufferedAmount);
    };
  });
  const finishCircling = await startCircling(sender, receiver);
  await sleep(500);

  await receiver.run(
    () =>
      void world.onRequest('measure', (bytes) => bytes.every((byte, i) => byte === i % 251) && bytes.length),
  );
  const measured = await sender.run(
    (id) => world.request(id, 'measure', payload, { timeoutMs: 90_000 }),
    receiver.id,
  );
  const [lagsMs, maxBuffered] = [await finishCircling(), await sender.run(() => maxBuffered)];
  console.log(
    `slow receiver: position off by ${getMedian(lagsMs)} ms, at worst ${Math.max(...lagsMs)}; ${maxBuffered} B buffered`,
  );

  expect(measured).toBe(length);
  expect(maxBuffered).toBeLessThan(1024 * 1024);
  // Behind the payload, a position would be seconds old.
  expect(getMedian(lagsMs)).toBeLessThan(500);
  expect(await receiver.getVisibilityEvents(sender)).toHaveLength(1);
});
