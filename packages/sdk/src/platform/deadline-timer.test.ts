import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createDeadlineTimer, createPlainTimer } from './deadline-timer.ts';

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function setUp() {
  const firedAtMs = [];
  const starts = [];
  const deadlineTimer = createDeadlineTimer(
    () => firedAtMs.push(performance.now()),
    (wake) => {
      const timer = createPlainTimer(wake);
      return { ...timer, start: (delayMs) => (starts.push(delayMs), timer.start(delayMs)) };
    },
  );
  return { deadlineTimer, firedAtMs, starts };
}

test.each([
  [[100], [100]],
  [[100, 30], [30]],
  [[30, 100], [100]],
  [[-5], [0]],
  [[30, Infinity], []],
  [[2 ** 32], [2 ** 32]],
])('set to %j in turn, it fires at %j', (deadlines, expected) => {
  const { deadlineTimer, firedAtMs } = setUp();
  for (const atMs of deadlines) deadlineTimer.set(atMs);
  expect(firedAtMs).toEqual([]);
  vi.runAllTimers();
  expect(firedAtMs).toEqual(expected);
});

test('postponing it does not restart the underlying timer', () => {
  const { deadlineTimer, starts } = setUp();
  for (let atMs = 100; atMs < 200; atMs++) deadlineTimer.set(atMs);
  expect(starts).toEqual([100]);
});

test('once closed, it holds no timer and cannot be set', () => {
  const { deadlineTimer } = setUp();
  deadlineTimer.set(100);
  deadlineTimer.close();
  deadlineTimer.set(50);
  expect(vi.getTimerCount()).toBe(0);
});
