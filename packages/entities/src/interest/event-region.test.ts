import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import {
  containsPoint,
  MAX_HALF_WIDTH,
  MIN_HALF_WIDTH,
  computeNextHalfWidth,
  getUncoveredStrips,
} from './event-region.ts';

function computeSteadyHalfWidth(conditions) {
  let halfWidth = 100;
  for (let iteration = 0; iteration < 30; iteration++) {
    const overlapCount = (conditions.overlapCount ?? 0) * ((halfWidth + 100) / 200) ** 2;
    halfWidth = computeNextHalfWidth(halfWidth, 100, {
      speed: 10,
      registrationMs: 0,
      load: 0,
      ...conditions,
      overlapCount,
    });
  }
  return halfWidth;
}

test('a region grows with speed, shrinks with overlaps and under load, and stays within its bounds', () => {
  expect(computeSteadyHalfWidth({ overlapCount: 5, speed: 25 })).toBeGreaterThan(
    computeSteadyHalfWidth({ overlapCount: 5 }),
  );
  expect(computeSteadyHalfWidth({ overlapCount: 30 })).toBeLessThan(
    computeSteadyHalfWidth({ overlapCount: 5 }),
  );
  expect(computeSteadyHalfWidth({ overlapCount: 5, load: 2 })).toBeLessThan(
    computeSteadyHalfWidth({ overlapCount: 5 }),
  );
  expect(computeSteadyHalfWidth({ overlapCount: 1e6, load: 100 })).toBe(100 * MIN_HALF_WIDTH);
  expect(computeSteadyHalfWidth({ speed: 1e6 })).toBe(100 * MAX_HALF_WIDTH);
});

test('at any density, a region is wide enough for a registration to finish inside it', () => {
  expect(computeSteadyHalfWidth({ overlapCount: 1e6, speed: 30, registrationMs: 3000 })).toBe(180);
});

test('strips cover all of a new region that the old one did not, and nothing beyond it', async () => {
  const number = fc.integer({ min: 0, max: 8 });
  const box = fc
    .tuple(number, number, number, number)
    .map(([x, y, w, h]) => ({ min: { x, y }, max: { x: x + w, y: y + h } }));
  await fc.assert(
    fc.property(box, box, (known, next) => {
      const strips = getUncoveredStrips(known, next);
      for (let x = 0; x <= 16; x += 0.5)
        for (let y = 0; y <= 16; y += 0.5) {
          const isInStrip = strips.some((strip) => containsPoint(strip, { x, y }));
          if (containsPoint(next, { x, y }) ? !isInStrip && !containsPoint(known, { x, y }) : isInStrip)
            return false;
        }
    }),
    { seed: 1, numRuns: 300 },
  );
});
