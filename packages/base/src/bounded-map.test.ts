import { expect, test } from 'vitest';
import { BoundedMap } from './bounded-map.ts';

test('evicts the least recently written entry, whatever was read', () => {
  const map = new BoundedMap(2).set('a', 1).set('b', 2).set('a', 3);
  expect(map.get('b')).toBe(2);
  expect([...map.set('c', 4)]).toEqual([
    ['a', 3],
    ['c', 4],
  ]);
});
