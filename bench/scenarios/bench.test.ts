import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { SCENARIOS } from '@aoicast/sim/scenarios/scenario';
import { expect, onTestFinished, test } from 'vitest';
import { computeIdealLinks } from '../paper/ideal.ts';
import { timeJoins } from './join-time.ts';
import { formatReport } from './report.ts';
import { appendResult, readResults } from './results.ts';
import { bundleWorker } from './workers.ts';

const CASE = { kind: 'scene', scene: 'walk', peers: 1000, variant: 'aoicast', seed: 1, seconds: 10 };
const createResult = (changes, result) => ({ case: { ...CASE, ...changes }, result, build: 'a' });

test('results keep an infinite delay, replace earlier ones, and can be deleted', () => {
  const directory = mkdtempSync(join(tmpdir(), 'aoicast-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const latest = createResult({}, { events: { delayMs: Infinity } });
  for (const line of [
    createResult({}, {}),
    createResult({ seed: 2 }, {}),
    latest,
    { case: { ...CASE, seed: 2 } },
  ])
    appendResult(directory, line);
  expect([...readResults(directory).values()]).toEqual([latest]);
});

test('the report compares figures unrounded, pairs seeds, and passes nothing unmeasured', () => {
  const metrics = { seen: 1, error: 4.001, ghosts: 0, links: 9, maxLinks: 20, newLinks: 1 };
  const text = formatReport([
    createResult({}, { ...metrics, upload: 10_000 }),
    createResult({ seed: 2 }, { ...metrics, upload: 20_000, maxLinks: 25 }),
    createResult({ seed: 2, variant: 'direct' }, { ...metrics, upload: 90_000 }),
  ]);
  expect(text).toContain(
    '| 4.00 **miss** (≤ 4.00) | 15.0 pass (≤ 20.0) | 4.50 **miss** (≥ 5.00) | 1.00 pass (≤ 1.00) | – |',
  );
  expect(text).toContain('| 25 **miss** (≤ 24) | – |');
  expect(formatReport([createResult({ kind: 'server' }, { serverBytes: 50.2 })])).toContain(
    '| 50 **miss** (≤ 50) |',
  );
});

test('a joiner that can link to nobody never sees its AOI', async () => {
  const { timesMs } = await timeJoins({ ...SCENARIOS.room, peers: 3, canLink: (a, b) => a !== 3 && b !== 3 });
  expect(timesMs).toHaveLength(20);
  expect(timesMs.map(Number.isFinite)).toEqual([false, ...Array(19).fill(true)]);
});

test('the simulator releases a peer, so that its heap can be measured', async () => {
  const worker = await bundleWorker(new URL('worker.ts', import.meta.url));
  const cost = await worker.run({ ...CASE, kind: 'flat', scene: 'sparse', peers: 40, seconds: 1 });
  expect(cost.innerPeers).toBeGreaterThan(0);
  expect(cost.innerPeers).toBeLessThan(20);
  expect(cost.heapBytes).toBeGreaterThan(5000);
});

test('the ideal overlay links Voronoi neighbours, and everyone within the IAOI', () => {
  const diamond = [
    [-10, 0],
    [0, 2],
    [10, 0],
    [0, -2],
  ].map(([x, y]) => ({ x, y }));
  expect(computeIdealLinks(diamond, 19)[0]).toEqual(new Set([1, 3]));
  expect(computeIdealLinks(diamond, 20)[0]).toEqual(new Set([1, 2, 3]));
});
