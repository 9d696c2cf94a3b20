import { expect, test } from 'vitest';
import { getDistance, range, createTestWorlds } from './fixtures.ts';

const SPEED = 10;
const row = range(3, (i) => [20 * i, 0]);

/** Host 0's clock is `clock.offsetMs` ahead of the others'. */
function createOffsetClock(offsetMs) {
  const clock = { offsetMs };
  const platform = (real, host) => {
    if (host !== 0) return real;
    function createTimer(onTimeout) {
      const timer = real.createTimer(onTimeout);
      return { ...timer, set: (atMs) => timer.set(atMs - clock.offsetMs) };
    }
    return { ...real, nowMs: () => real.nowMs() + clock.offsetMs, createTimer };
  };
  return { clock, overrides: { platform } };
}

/** Has everyone walk abreast, and checks all along that no `now()` runs backwards. */
function createWalkControls(sim, worlds) {
  const shown = worlds.map((world) => world.now());
  async function walk(ms, awake = worlds) {
    for (const endMs = sim.now + ms; sim.now < endMs;) {
      await sim.run(50);
      for (const world of awake) {
        const i = worlds.indexOf(world);
        world.move({ x: 20 * i, y: (SPEED * sim.now) / 1000 });
        expect(world.now()).toBeGreaterThanOrEqual(shown[i]);
        shown[i] = world.now();
      }
    }
  }
  function expectSmooth() {
    for (const [observer, other] of [worlds, worlds.slice(0, 2).reverse()])
      expect(getDistance(observer.peers.get(other.id).position, other.position)).toBeLessThan(0.05 * SPEED);
  }
  const expectInTime = () => expect(Math.abs(worlds[0].now() - worlds[1].now())).toBeLessThan(15);
  return { walk, expectSmooth, expectInTime };
}

test.each([3_600_000, -3_600_000])('a clock that is off by %i ms makes no difference', async (offsetMs) => {
  const { sim, worlds } = await createTestWorlds(row, {
    overrides: createOffsetClock(offsetMs).overrides,
    settleMs: 400,
  });
  const { walk, expectSmooth, expectInTime } = createWalkControls(sim, worlds);
  await walk(2600);
  expectSmooth();
  expectInTime();
});

test.each([1000, 3000, 5000, 65_536])('3 s after a clock stood still in %i ms of sleep', async (sleepMs) => {
  const { clock, overrides } = createOffsetClock(0);
  const { sim, worlds } = await createTestWorlds(row, { overrides });
  const { walk, expectSmooth, expectInTime } = createWalkControls(sim, worlds);
  await walk(2000);
  sim.freeze(worlds[0], sleepMs);
  clock.offsetMs -= sleepMs;
  await walk(sleepMs, worlds.slice(1));
  await walk(3000);
  expectInTime();
  // The server disconnects after so long a silence, and new links have to wait for a new socket.
  if (sleepMs > 50_000) await walk(2000);
  expectSmooth();
});

test('a clock that leaps 5 s ahead is smooth in 3 s, while now() runs at half speed until it is right', async () => {
  const { clock, overrides } = createOffsetClock(0);
  const { sim, worlds } = await createTestWorlds(row, { overrides });
  const { walk, expectSmooth, expectInTime } = createWalkControls(sim, worlds);
  await walk(2000);
  clock.offsetMs += 5000;
  await walk(3000);
  expectSmooth();
  await walk(8000);
  expectInTime();
});

test.each(['request', 'response'])('3 s after a first %s that was 2 s late', async (late) => {
  // As in TCP, what comes after it waits too.
  let held = [];
  const hold = (deliver) => (held ? held.push(deliver) : deliver());
  const platform = (real, host) => ({
    ...real,
    connectToServer(handlers) {
      if (host !== 0) return real.connectToServer(handlers);
      const socket = real.connectToServer({
        ...handlers,
        onMessage: (message) =>
          late === 'response' && message.type !== 'challenge'
            ? hold(() => handlers.onMessage(message))
            : handlers.onMessage(message),
      });
      return late === 'request' ? { ...socket, send: (message) => hold(() => socket.send(message)) } : socket;
    },
  });
  const { sim, runUntilSettled } = await createTestWorlds([], { overrides: { platform }, settleMs: 0 });
  const joining = row.map(([x, y]) => sim.join({ position: { x, y }, aoiRadius: 100 }));
  await sim.run(2300);
  for (const deliver of held) deliver();
  held = undefined;
  const { walk, expectSmooth, expectInTime } = createWalkControls(
    sim,
    await runUntilSettled(Promise.all(joining)),
  );
  await walk(3000);
  expectInTime();
  expectSmooth();
});
