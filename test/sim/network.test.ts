/** The simulator's own faults, as the packets of one link meet them. */
import { createSimulation } from '@aoicast/sim';
import { expect, test } from 'vitest';
import { range, createTestWorlds } from './fixtures.ts';

const MARK = 0xff;

/** Host 0 sends numbered packets past the protocol, and host 1 notes when they come. */
async function createProbedLink() {
  const connections = [];
  const arrivals = [];
  const platform = (real, host) => ({
    ...real,
    connectToPeer(options, handlers) {
      const onMessage = (bytes) =>
        bytes[0] === MARK
          ? arrivals.push({ number: bytes[1], atMs: real.nowMs() })
          : handlers.onMessage(bytes);
      return (connections[host] = real.connectToPeer(options, { ...handlers, onMessage }));
    },
  });
  const { sim, worlds } = await createTestWorlds(
    range(2, (i) => [i, 0]),
    { overrides: { platform }, network: { jitterMs: 0 } },
  );
  const send = (host, how, number, bytes = 2) =>
    connections[host][how](Uint8Array.from(range(bytes, (i) => (i ? number : MARK))));
  return { sim, worlds, send, arrivals, numbers: () => arrivals.map(({ number }) => number) };
}

test('duplicates and reordering touch only the unreliable channel', async () => {
  const { sim, send, arrivals, numbers } = await createProbedLink();
  sim.setNetwork({ duplicates: 0.5, reordering: 0.5 });
  for (const number of range(200)) send(0, 'sendReliable', number);
  await sim.run(400);
  expect(numbers()).toEqual(range(200));
  arrivals.length = 0;
  const sentAtMs = sim.now;
  for (const number of range(200)) send(0, 'sendUnreliable', number);
  await sim.run(400);
  expect(new Set(numbers()).size).toBe(200);
  expect(arrivals.length / 200).toBeCloseTo(1.5, 0.5);
  expect(arrivals.filter(({ atMs }) => atMs > sentAtMs + 40).length / arrivals.length).toBeCloseTo(0.5, 0.5);
});

test('a cut is one way, and reliable messages wait for it to heal', async () => {
  const { sim, worlds, send, numbers } = await createProbedLink();
  sim.cut(...worlds);
  send(0, 'sendUnreliable', 1);
  send(1, 'sendUnreliable', 2);
  send(0, 'sendReliable', 3);
  await sim.run(1000);
  expect(numbers()).toEqual([2]);
  sim.heal();
  send(0, 'sendReliable', 4);
  await sim.run(1000);
  expect(numbers()).toEqual([2, 3, 4]);
});

test('a new delay and a throttle apply to an open link', async () => {
  const { sim, worlds, send, arrivals } = await createProbedLink();
  const sentAtMs = sim.now;
  sim.setNetwork({ latencyMs: 200 });
  sim.throttle(worlds[1], 10_000);
  // 1,000 bytes each, with their headers.
  for (const number of range(3)) send(0, 'sendUnreliable', number, 906);
  await sim.run(1000);
  expect(arrivals.map(({ atMs }) => atMs - sentAtMs)).toEqual([300, 400, 500]);
});

test('bad conditions are refused by name', () => {
  expect(() => createSimulation({ duplicates: 2 })).toThrow('duplicates');
  expect(() => createSimulation().setNetwork({ seed: 2 })).toThrow("no option 'seed'");
  expect(() => createSimulation().throttle({}, 0)).toThrow('bytesPerSecond');
});
