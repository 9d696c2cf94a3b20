/** The `aoicast/spatial` entry: an index of boxes, distributed over the peers of a world. */
import {
  assertArgument,
  assertKnownOptions,
  assertNoOptions,
  DecodeError,
  decodePayload,
  encodePayload,
  isBetween,
  isName,
  NAME_CONSTRAINT,
} from '@aoicast/base';
import type { AnyWorld } from '@aoicast/dht';
import { copyBox } from './box.ts';
import { MAX_DATA_BYTES, MAX_NEAREST } from './limits.ts';
import { INDEX_NAMESPACE, type IndexEntry } from './quadtree/namespace.ts';
import { getOrOpenQuadtrees } from './quadtree/quadtree-store.ts';
import type { Item, SpatialIndex, SpatialIndexOptions } from './types.ts';
import { assertInsideBounds, validateBounds, validateBox, validatePoint } from './validation.ts';

export type * from './types.ts';

/**
 * Returns immediately. The peers of a world that open it share one index, which lasts while any of them
 * remains.
 */
export function openSpatialIndex<Data = unknown>(
  world: AnyWorld,
  options: SpatialIndexOptions,
): SpatialIndex<Data> {
  assertArgument(
    typeof world?.openService === 'function',
    'bad-option',
    'world',
    'what `await joinWorld()` gave',
    world,
  );
  assertKnownOptions('openSpatialIndex()', options, ['bounds']);
  const bounds = validateBounds(options.bounds);
  const quadtrees = getOrOpenQuadtrees(world);
  const namespace = quadtrees.openNamespace({ name: INDEX_NAMESPACE, bounds });

  /** Skips malformed items, so that one peer's item cannot fail every query. */
  function decodeItems(entries: IndexEntry[]): Item<Data>[] {
    return entries.flatMap(({ id, box, data }) => {
      try {
        return [{ id, box, data: decodePayload(data).data as Data }];
      } catch (error) {
        if (!(error instanceof DecodeError)) throw error;
        quadtrees.dht.port.drop(error.reason);
        return [];
      }
    });
  }

  return {
    bounds: copyBox(bounds),
    async put(item, options?: unknown) {
      assertNoOptions('put()', options);
      assertKnownOptions('An item', item, ['id', 'box', 'data', 'shared']);
      const { id, shared = false } = item;
      validateId(id);
      assertArgument(typeof shared === 'boolean', 'bad-option', 'shared', 'true or false', shared);
      const box = validateBox(item.box, bounds, 'box');
      assertInsideBounds(box, bounds, `The box of '${id}'`);
      await namespace.put({ id, box, shared, data: encodePayload(item.data, 'data', MAX_DATA_BYTES) });
    },
    async remove(id, options?: unknown) {
      assertNoOptions('remove()', options);
      return namespace.remove(validateId(id));
    },
    async get(id, options?: unknown) {
      assertNoOptions('get()', options);
      const entry = await namespace.get(validateId(id));
      return entry && decodeItems([entry])[0];
    },
    async query(box, options?: unknown) {
      assertNoOptions('query()', options);
      return decodeItems(await namespace.query(validateBox(box, bounds, 'box')));
    },
    async nearest(point, count, options?: unknown) {
      assertNoOptions('nearest()', options);
      const validated = validatePoint(point, bounds, 'point');
      const isValidCount = Number.isInteger(count) && isBetween(count, 0, MAX_NEAREST);
      assertArgument(
        isValidCount,
        'bad-option',
        'The count',
        `a whole number from 0 to ${MAX_NEAREST}`,
        count,
      );
      return count === 0 ? [] : decodeItems(await namespace.nearest(validated, count));
    },
  };
}

function validateId(id: string): string {
  assertArgument(isName(id), 'bad-option', 'id', NAME_CONSTRAINT, id);
  return id;
}
