import { expect, test } from 'vitest';
import { estimateRetainedMemory } from '../soak/retained-memory.ts';
import {
  CHAIN_NETWORK,
  getEventData,
  range,
  recordEvents,
  createTestWorlds,
  getEventTypes,
} from './fixtures.ts';

const MIB = 2 ** 20;
const row = range(3, (i) => [20 * i, 0]);

test.each([
  ['a link', 1, 400_000, 1500],
  ['a link', 1, 100_000, 2000],
  ['a link', 1, 40_000, 3200],
  ['a relay', 2, 100_000, 2000],
])('16 MiB over %s (to host %i) at %i B/s holds up nobody', async (_, to, bytesPerSecond, maxAgeMs) => {
  // A relay forwards no more than its budget, and here the downlink must be the limit.
  const options = (host) => (to === 2 && host === 1 ? { maxUploadBytesPerSecond: 200_000 } : {});
  const { sim, worlds } = await createTestWorlds(row, {
    network: { ...CHAIN_NETWORK, loss: 0.01 },
    options,
    settleMs: 10_000,
  });
  const [sender, receiver] = [worlds[0], worlds[to]];
  const received = worlds.map(recordEvents);
  const blob = new Uint8Array(16 * MIB).map((_, i) => i * 31 + (i >> 12));
  sim.throttle(receiver, bytesPerSecond);
  let outcome;
  sender.send(receiver.id, 'blob', blob).then(
    () => (outcome = 'sent'),
    (error) => (outcome = error),
  );

  const startMs = sim.now;
  const worst = { ageMs: 0, bytes: [0, 0, 0] };
  while (!outcome) {
    const angle = (sim.now - startMs) / 2000;
    sender.move({ x: 20 * Math.sin(angle), y: 20 - 20 * Math.cos(angle) });
    await sim.run(50);
    const { ageMs } = receiver.peers.get(sender.id);
    worst.ageMs = Math.max(worst.ageMs, ageMs);
    if (sim.now % 2000 === 0)
      worst.bytes = worlds.map((world, i) => Math.max(worst.bytes[i], estimateRetainedMemory(world).bytes));
  }
  expect(outcome).toBe('sent');
  expect(Buffer.compare(getEventData(received[to], 'blob')[0], blob)).toBe(0);
  expect(received.flatMap(getEventTypes)).not.toContain('leave');
  expect(worst.ageMs).toBeLessThan(maxAgeMs);
  // The downlink is kept busy, with few retransmissions.
  expect((sim.now - startMs) / 1000).toBeLessThan((1.3 * blob.length) / bytesPerSecond);
  worlds.forEach((world, i) =>
    expect(worst.bytes[i]).toBeLessThan(world === sender || world === receiver ? 17 * MIB : MIB),
  );
});

test('positions never run backwards under loss, duplicates and reordering', async () => {
  const network = { ...CHAIN_NETWORK, loss: 0.1, duplicates: 0.1, reordering: 0.2, jitterMs: 30 };
  const { sim, worlds } = await createTestWorlds(row, { network, settleMs: 15_000 });
  const peers = worlds.slice(1).map((world) => world.peers.get(worlds[0].id));
  let before = [0, 0];
  // It only ever speeds up, so extrapolation cannot overshoot, and a step back would be a stale update.
  for (let ms = 0; ms < 20_000; ms += 20) {
    worlds[0].move({ x: 0, y: (ms / 2200) ** 2 });
    await sim.run(20);
    const shown = peers.map(({ position }) => position.y);
    shown.forEach((y, i) => expect(y).toBeGreaterThanOrEqual(before[i]));
    before = shown;
  }
  expect(Math.min(...before)).toBeGreaterThan(80);
  expect(worlds[1].stats().drops['late-frame']).toBeGreaterThan(10);
});
