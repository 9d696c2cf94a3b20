import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { PositionQuadtree, getMaxDistance } from '../src/matchmaking/position-quadtree.ts';

const NOW_MS = 20_000;
const createStillReport = (x, y) => ({ x, y, speed: 0, atMs: 0 });

/** In radii: spread over the whole range, clustered, on a grid, or almost at one position. */
const coordinate = fc.oneof(
  fc.double({ min: -1e6, max: 1e6, noNaN: true }),
  fc.integer({ min: -5000, max: 5000 }).map((n) => n / 1000),
  fc.integer({ min: -3, max: 3 }),
  fc.integer({ min: 0, max: 500 }).map((n) => 1e6 - n / 100),
);
const step = fc.record({
  x: coordinate,
  y: coordinate,
  speed: fc.constantFrom(0, 0.1, 3),
  atMs: fc.nat(NOW_MS),
  removes: fc.option(fc.nat(), { freq: 2 }),
});

test.each([0.001, 100, 1e6])(
  'finds what brute force finds, as peers come and go (aoiRadius %d)',
  async (radius) => {
    let exactAfterSplit = 0;
    const property = fc.property(
      fc.array(step, { minLength: 600, maxLength: 1000, size: 'max' }),
      (steps) => {
        const tree = new PositionQuadtree(radius);
        const reports = [];
        for (const [i, { x, y, speed, atMs, removes }] of steps.entries()) {
          const requester = createStillReport(y * radius, x * radius);
          tree.add(requester);
          tree.move(requester, { x: x * radius, y: y * radius, speed: speed * radius }, atMs);
          const getBound = (report) => getMaxDistance(report, requester, NOW_MS);
          const expected = reports.map(getBound).sort((a, b) => a - b);
          const found = tree.findNearest(requester, 4, NOW_MS, () => 0.5);
          expect(found.filter((report) => !reports.includes(report))).toEqual([]);
          // Among many peers, any four that are certain to be in the AOI are valid.
          const mayStopEarly = tree.all.length >= 64 && getBound(found[3]) <= radius;
          if (!mayStopEarly) expect(found.map(getBound)).toEqual(expected.slice(0, 4));
          if (!mayStopEarly && reports.length > 128) exactAfterSplit++;
          reports.push(requester);

          // It grows and then shrinks, so that cells split and merge.
          const removals = removes === null ? 0 : i < steps.length / 2 ? 1 : 3;
          for (const report of reports.splice(removes % reports.length, removals)) tree.remove(report);
        }
        expect(tree.all).toHaveLength(reports.length);
        expect(reports.every((report) => tree.all.includes(report))).toBe(true);
      },
    );
    await fc.assert(property, { seed: 1, numRuns: 10 });
    expect(exactAfterSplit).toBeGreaterThan(500);
  },
);

test('finds a lone peer that is nearer than a huge crowd, from the far side of the world', () => {
  const tree = new PositionQuadtree(1);
  for (let i = 0; i < 20_000; i++) tree.add({ x: 1e6 - (i % 150), y: 1e6 - i / 150, speed: 1, atMs: 0 });
  const isolatedPeer = createStillReport(990_000, 990_000);
  tree.add(isolatedPeer);
  expect(tree.findNearest(createStillReport(-1e6, -1e6), 4, NOW_MS, Math.random)[0]).toBe(isolatedPeer);
});

test.each([
  ['on one spot', () => [7, 7]],
  ['in a town', (i) => [(i * 7.31) % 100, (i * 3.77) % 97]],
])('among 50,000 running peers %s, settles for four that are sure to be in the AOI', (_, getPosition) => {
  const tree = new PositionQuadtree(100);
  for (let i = 0; i < 50_000; i++) {
    const [x, y] = getPosition(i);
    tree.add({ x, y, speed: 30, atMs: (i * 7919) % NOW_MS });
  }
  const requester = createStillReport(7, 7);
  const found = tree.findNearest(requester, 4, NOW_MS, () => 0.5);
  expect(found.map((report) => getMaxDistance(report, requester, NOW_MS) <= 100)).toEqual([
    true,
    true,
    true,
    true,
  ]);
});
