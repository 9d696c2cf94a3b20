/** Links that do not form at the first try. */
import { expect, test } from 'vitest';
import { readSignal } from '../../packages/core/src/wire/signal.ts';
import { getLinkedIds, range, recordEvents, createTestWorlds, getEventTypes } from './fixtures.ts';

const pair = range(2, (i) => [20 * i, 0]);
const row = range(3, (i) => [20 * i, 0]);

/** Has `intercept(signal, deliver)` decide what becomes of each signal that the server relays. */
function interceptSignals(intercept, { emptiesWelcomes = false } = {}) {
  const platform = (real) => ({
    ...real,
    connectToServer: (handlers) =>
      real.connectToServer({
        ...handlers,
        onMessage(message) {
          if (emptiesWelcomes && message.type === 'welcome') message.contacts = [];
          const deliver = () => handlers.onMessage(message);
          if (message.type === 'signal') intercept(readSignal(Buffer.from(message.data, 'base64')), deliver);
          else deliver();
        },
      }),
  });
  return { platform };
}

test.each([
  ['offer', true],
  ['answer', false],
])('a link whose %s is lost forms on a retry, and stats() names the stage', async (_, fromDialler) => {
  let isDropped = false;
  const overrides = interceptSignals((signal, deliver) => {
    if (!isDropped && signal.fromDialler === fromDialler) isDropped = true;
    else deliver();
  });
  const { sim, worlds, join } = await createTestWorlds([[0, 0]], { overrides, settleMs: 8000 });
  const [existing] = worlds;
  const dialler = await join(20, 0);
  await sim.run(2000);
  expect(dialler.stats().openingLinks).toEqual([{ peerId: existing.id, stage: 'signaling' }]);
  expect(existing.stats().openingLinks).toEqual(
    fromDialler ? [] : [{ peerId: dialler.id, stage: 'connecting' }],
  );
  await sim.run(7500);
  expect(dialler.stats().failedDials).toEqual({ signaling: 1, connecting: 0, refused: 0 });
  expect(getLinkedIds(dialler)).toEqual([existing.id]);
});

test('a link whose candidates all fail forms on a retry, and stats() names the stage', async () => {
  let handshakes = 0;
  const { sim, worlds, join } = await createTestWorlds([[0, 0]], {
    network: { canLink: () => handshakes++ > 0 },
  });
  const dialler = await join(20, 0);
  await sim.run(2000);
  expect(dialler.stats().openingLinks).toEqual([{ peerId: worlds[0].id, stage: 'connecting' }]);
  await sim.run(12_000);
  expect(dialler.stats().failedDials).toEqual({ signaling: 0, connecting: 1, refused: 0 });
  expect([getLinkedIds(dialler), dialler.status]).toEqual([[worlds[0].id], 'online']);
});

test.each([1, 2, 3, 4, 5])('a pair blocked for 30 s is relayed, and then direct (seed %i)', async (seed) => {
  let attempts = 0;
  const canLink = (a, b) => Math.abs(a - b) < 2 || (attempts++, false);
  const { sim, worlds } = await createTestWorlds(row, {
    network: { seed, canLink },
    settleMs: 3000,
  });
  const received = recordEvents(worlds[0]);
  await sim.run(27_000);
  const peer = worlds[0].peers.get(worlds[2].id);
  expect(peer.hops).toBe(2);
  expect(attempts).toBeGreaterThan(1);
  expect(attempts).toBeLessThanOrEqual(4);

  sim.setNetwork({ canLink: undefined });
  await sim.run(35_000);
  expect(peer.hops).toBe(1);
  expect(getEventTypes(received)).toEqual(['enter', 'enter']);
});

test('two peers that dial each other in one tick get one link, over 200 seeds', async () => {
  let crossed = 0;
  for (const seed of range(200)) {
    const offers = [];
    // Both are told that the world is empty, so both ask again, and dial, at the same time.
    const overrides = interceptSignals(
      (signal, deliver) => {
        if (signal.fromDialler) offers.push(signal);
        deliver();
      },
      { emptiesWelcomes: true },
    );
    const network = { seed, jitterMs: seed % 2 ? 30 : 0, loss: seed % 3 ? 0 : 0.1 };
    const { sim, worlds } = await createTestWorlds(pair, { overrides, network, settleMs: 10_500 });
    if (offers.length > 1 && Math.abs(offers[0].dialledAtMs - offers[1].dialledAtMs) < 100) crossed++;
    for (const world of worlds) {
      expect(sim.traffic(world), `seed ${seed}`).toMatchObject({ linksOpened: 1, linksOpen: 1 });
      expect(world.stats().openingLinks).toEqual([]);
    }
  }
  expect(crossed).toBeGreaterThanOrEqual(100);
});

test.each(range(10))('signals of earlier attempts are ignored when replayed (seed %i)', async (seed) => {
  const replays = [];
  const overrides = interceptSignals((_, deliver) => (replays.push(deliver), deliver()));
  let handshakes = 0;
  const network = { seed, jitterMs: 20, canLink: () => handshakes++ > 0 };
  const { sim, worlds } = await createTestWorlds(pair, { overrides, network, settleMs: 500 });
  for (let step = 0; step < 150; step++) {
    for (const replay of seed % 2 ? replays : replays.toReversed()) replay();
    await sim.run(200);
  }
  for (const world of worlds) {
    expect(sim.traffic(world)).toMatchObject({ linksOpened: 1, linksOpen: 1 });
    expect(world.stats().failedDials).toEqual({ signaling: 0, connecting: 1, refused: 0 });
    expect(world.stats().drops['stale-signal']).toBeGreaterThan(100);
  }
});
