import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { decode, encode } from '../../../base/src/codec/combinators.ts';
import { getClockwiseDistance, KEY_SPACE_SIZE } from './key-position.ts';
import { KeyRangeSet } from './key-range-set.ts';

// Both ends of the key space, where ranges wrap.
const positions = [0, 1, 2, 3, 4, KEY_SPACE_SIZE - 3, KEY_SPACE_SIZE - 2, KEY_SPACE_SIZE - 1];
const position = fc.constantFrom(...positions);
const steps = fc.array(fc.tuple(fc.constantFrom('union', 'intersect', 'subtract'), position, position));

test('key range sets behave as sets of positions', async () => {
  const property = fc.property(steps, (steps) => {
    let ranges = KeyRangeSet.NONE;
    let model = positions.map(() => false);
    for (const [step, after, last] of steps) {
      ranges = ranges[step](KeyRangeSet.fromInterval(after, last));
      model = model.map((wasMember, i) => {
        const isInRange =
          after === last || getClockwiseDistance(positions[i], last) < getClockwiseDistance(after, last);
        return {
          union: wasMember || isInRange,
          intersect: wasMember && isInRange,
          subtract: wasMember && !isInRange,
        }[step];
      });
    }
    expect(positions.map((position) => ranges.has(position))).toEqual(model);
    expect(decode(KeyRangeSet.codec, encode(KeyRangeSet.codec, ranges)).equals(ranges)).toBe(true);
  });
  await fc.assert(property, { seed: 1 });
});
