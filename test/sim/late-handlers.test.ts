import { expect, onTestFinished, test, vi } from 'vitest';
import { getEventData, range, recordEvents, createTestWorlds, getEventTypes } from './fixtures.ts';

async function createPair() {
  const warn = vi.spyOn(console, 'warn').mockImplementation(() => {});
  onTestFinished(() => warn.mockRestore());
  const { sim, worlds, runUntilSettled } = await createTestWorlds([
    [0, 0],
    [9, 0],
  ]);
  return { sim, runUntilSettled, warn, sender: worlds[0], receiver: worlds[1] };
}

test('messages, reliable events and requests reach late handlers in order of arrival, once', async () => {
  const { sim, runUntilSettled, sender, receiver } = await createPair();
  await runUntilSettled(sender.send(receiver.id, 'map', new Uint8Array([1, 2])));
  sender.emit('chat', 'reliable');
  sender.emit('chat', 'unreliable', { reliable: false });
  await sim.run(500);
  const response = sender.request(receiver.id, 'double', 21);
  await runUntilSettled(sender.send(receiver.id, 'map', 'second'));
  await sim.run(5000);

  const received = [];
  receiver.onAOIEvent('chat', ({ data }) => received.push(data));
  receiver.onRequest('double', (value) => (received.push(value), 2 * value));
  receiver.onAOIEvent('map', ({ data }) => received.push(data));
  expect(await runUntilSettled(response)).toBe(42);
  expect(received).toEqual([new Uint8Array([1, 2]), 'reliable', 21, 'second']);

  const laterEvents = recordEvents(receiver);
  await sim.run(500);
  expect(getEventTypes(laterEvents)).toEqual(['enter']);
});

test('a message from a peer that has since left is delivered between enter and leave', async () => {
  const { sim, runUntilSettled, sender, receiver } = await createPair();
  await runUntilSettled(sender.send(receiver.id, 'gift', 1));
  await runUntilSettled(sender.leave());
  await sim.run(2000);
  const events = recordEvents(receiver);
  await sim.run(0);
  expect(events).toMatchObject([
    { type: 'enter' },
    { type: 'gift', data: 1 },
    { type: 'leave', reason: 'quit' },
  ]);
  expect(receiver.peers.size).toBe(0);
});

test('a handler that is attached, removed and attached again at once gets the message', async () => {
  const { sim, runUntilSettled, sender, receiver } = await createPair();
  await runUntilSettled(sender.send(receiver.id, 'gift', 1));
  const received = [];
  receiver.onAOIEvent('gift', () => received.push('removed handler'))();
  receiver.onAOIEvent('gift', ({ data }) => received.push(data));
  await sim.run(0);
  expect(received).toEqual([1]);
});

test('a catch-all handler that was removed does not end buffering', async () => {
  const { sim, runUntilSettled, sender, receiver } = await createPair();
  receiver.onAOIEvent(() => {})();
  await runUntilSettled(sender.send(receiver.id, 'gift', 1));
  const events = recordEvents(receiver);
  await sim.run(0);
  expect(getEventData(events, 'gift')).toEqual([1]);
});

test('a message for a type whose handler was removed causes a warning', async () => {
  const { runUntilSettled, warn, sender, receiver } = await createPair();
  receiver.onAOIEvent('gift', () => {})();
  await runUntilSettled(sender.send(receiver.id, 'gift', 1));
  expect(warn).toHaveBeenCalledExactlyOnceWith(expect.stringContaining('"gift" was discarded'));
});

test('nothing is buffered for a type whose handler was removed', async () => {
  const { sim, sender, receiver } = await createPair();
  receiver.onAOIEvent('chat', () => {})();
  sender.emit('chat', 'muted');
  await sim.run(500);
  const events = recordEvents(receiver);
  await sim.run(0);
  expect(getEventData(events, 'chat')).toEqual([]);
});

test.each([300, 3000, undefined])(
  'a request with timeoutMs %s rejects with no-handler, and never runs afterwards',
  async (timeoutMs) => {
    const { sim, runUntilSettled, sender, receiver } = await createPair();
    await expect(runUntilSettled(sender.request(receiver.id, 'buy', 1, { timeoutMs }))).rejects.toMatchObject(
      {
        code: 'no-handler',
      },
    );
    const handler = vi.fn();
    receiver.onRequest('buy', handler);
    await sim.run(500);
    expect(handler).not.toHaveBeenCalled();
  },
);

test.each([
  [25_000, [1], 0],
  [27_000, [], 1],
])('a handler attached %i ms after the first 4 s gets %j', async (delayMs, expected, warningCount) => {
  const { sim, runUntilSettled, warn, sender, receiver } = await createPair();
  await runUntilSettled(sender.send(receiver.id, 'gift', 1));
  await sim.run(delayMs);
  const events = recordEvents(receiver);
  await sim.run(0);
  expect(getEventData(events, 'gift')).toEqual(expected);
  expect(warn).toHaveBeenCalledTimes(warningCount);
});

test('past 10,000 entries, the oldest events are evicted and an older message is kept', async () => {
  const { sim, runUntilSettled, sender, receiver } = await createPair();
  await runUntilSettled(sender.send(receiver.id, 'gift', 1));
  for (let index = 0; index < 10_500; index++) {
    sender.emit('count', index);
    if (index % 50 === 49) await sim.run(100);
  }
  await sim.run(1000);
  const events = recordEvents(receiver);
  await sim.run(0);
  expect(getEventData(events, 'gift')).toEqual([1]);
  expect(getEventData(events, 'count')).toEqual(range(9999, (index) => 501 + index));
});
