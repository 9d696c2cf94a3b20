import { expect, test } from 'vitest';
import { SharedClock } from './shared-clock.ts';

const SERVER_AHEAD_MS = 5_000_000;

function setUp() {
  const local = { nowMs: 0 };
  const clock = new SharedClock(() => local.nowMs);
  function sampleServer(upMs, downMs, aheadMs = SERVER_AHEAD_MS) {
    const requestedAtMs = local.nowMs;
    local.nowMs += upMs + downMs;
    clock.addSample(requestedAtMs + upMs + aheadMs, requestedAtMs);
  }
  return { local, clock, sampleServer };
}

test('a sample with a long round trip does not replace one with a short one', () => {
  const { local, clock, sampleServer } = setUp();
  sampleServer(20, 20);
  sampleServer(900, 20);
  expect(clock.getTimeMs()).toBe(local.nowMs + SERVER_AHEAD_MS);
});

test('after a first request that was 2 s late, the clock is right within 3 s and never runs backwards', () => {
  const { local, clock, sampleServer } = setUp();
  sampleServer(2020, 20);
  let before = clock.getMonotonicTimeMs();
  sampleServer(20, 20);
  for (let step = 0; step < 30; step++) {
    local.nowMs += 100;
    expect(clock.getMonotonicTimeMs()).toBeGreaterThan(before);
    before = clock.getMonotonicTimeMs();
  }
  expect(before).toBe(local.nowMs + SERVER_AHEAD_MS);
});

test('a sample with a long round trip is accepted after the machine has slept', () => {
  const { local, clock, sampleServer } = setUp();
  sampleServer(20, 20);
  sampleServer(100, 100, SERVER_AHEAD_MS + 60_000);
  expect(clock.getMonotonicTimeMs()).toBe(local.nowMs + SERVER_AHEAD_MS + 60_000);
});
