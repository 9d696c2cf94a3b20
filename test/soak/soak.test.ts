/** A failure that the soak finds becomes a scripted test in test/sim/regressions.test.ts: seeds reshuffle. */
import { expect, test } from 'vitest';
import { range } from '../sim/fixtures.ts';
import { runSeed } from './run-seed.ts';

test.each(range(10, (i) => i + 1))(
  'every invariant holds through a mix of faults (seed %i)',
  async (seed) => {
    const { violations, checkCounts } = await runSeed(seed);
    expect(violations).toEqual([]);
    expect(checkCounts.enters).toBeGreaterThan(0);
  },
);
