import { expect, test } from 'vitest';
import { createTestWorlds } from '../sim/fixtures.ts';
import { estimateReachableMemory, estimateRetainedMemory } from './retained-memory.ts';

test('what only a closure retains is counted, at any depth', () => {
  const capture = (value) => () => value;
  const { bytes, strings } = estimateReachableMemory({
    callbacks: [capture({ inner: capture(['a peer id', new Uint8Array(1e6)]) })],
  });
  expect(bytes).toBeGreaterThan(1e6);
  expect(strings).toContain('a peer id');
});

test("a peer's estimate has its neighbour's id, and nothing of another world in the simulator", async () => {
  const points = [
    [0, 0],
    [10, 0],
    [20, 0],
  ];
  const options = (host) => ({ world: host === 2 ? 'other' : 'main' });
  const { worlds } = await createTestWorlds(points, { options });
  const { strings } = estimateRetainedMemory(worlds[0]);
  expect(worlds.map(({ id }) => strings.has(id))).toEqual([true, true, false]);
});
