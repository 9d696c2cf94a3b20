import { expect, test } from 'vitest';
import { TimerQueue } from './timer-queue.ts';

test('fires due timers in deadline order, and all others once closed', async () => {
  const queue = new TimerQueue();
  const firedMs = [];
  const startTimer = (deadlineMs) => queue.waitUntil(deadlineMs).then(() => firedMs.push(deadlineMs));
  const [last, second] = [30, 20, 10].map(startTimer);
  queue.runDue(20);
  await second;
  expect(firedMs).toEqual([10, 20]);
  queue.close();
  await Promise.all([last, startTimer(40)]);
  expect(firedMs).toEqual([10, 20, 30, 40]);
});
