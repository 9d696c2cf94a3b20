import { expect, onTestFinished, test, vi } from 'vitest';
import { startDeadline } from './deadline.ts';

test('a stall extends a deadline by at most half of its limit', () => {
  vi.useFakeTimers({ now: 0 });
  onTestFinished(() => void vi.useRealTimers());
  const deadline = startDeadline();
  expect(() => deadline.expectWithin(1000, 'without a stall', 1001)).toThrow('without a stall');
  vi.setSystemTime(60_000);
  vi.advanceTimersToNextTimer();
  deadline.expectWithin(1000, 'within the cap', 1500);
  expect(() => deadline.expectWithin(1000, 'beyond the cap', 1501)).toThrow('beyond the cap');
});
