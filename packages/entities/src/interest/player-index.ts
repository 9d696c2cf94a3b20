/** The index of players' event regions. */
import { decode, DecodeError, type Codec } from '@aoicast/base';
import { QuadtreeStore, type Box, type IndexEntry, type Namespace } from '@aoicast/spatial';
import type { EntityContext } from '../entity-context.ts';
import { interest, type Interest } from '../entity-rpc.ts';
import { createBoxAround, MAX_HALF_WIDTH } from './event-region.ts';

/** A region is written to every block that it overlaps, and is about this wide. */
const BLOCK_SIDE_RADII = 3;
/** A player registers again this often, and queries its whole region for entities that it has missed. */
export const INTEREST_REFRESH_MS = 20_000;
/** After this, a crashed player gets no updates and is no longer found. */
export const INTEREST_TTL_MS = 2 * INTEREST_REFRESH_MS + 5000;

/** An AOI ignores z, so players are indexed without it. */
export function flattenBox({ min, max }: Box): Box {
  return { min: { x: min.x, y: min.y }, max: { x: max.x, y: max.y } };
}

export function openPlayerIndex(quadtrees: QuadtreeStore, bounds: Box, aoiRadius: number): Namespace {
  return quadtrees.openNamespace({
    name: 'ep',
    bounds: flattenBox(bounds),
    minBlockSide: BLOCK_SIDE_RADII * aoiRadius,
    canWrite: async (id, writer) => id === writer.id,
  });
}

export function getInterestBox({ centre, halfWidth }: Interest, { bounds, aoiRadius }: EntityContext): Box {
  return createBoxAround(
    bounds,
    centre,
    Math.min(Math.abs(halfWidth), (1 + MAX_HALF_WIDTH) * aoiRadius),
    Infinity,
  );
}

export function readInterest(entry: IndexEntry, port: EntityContext['port']): Interest | undefined {
  return decodeEntryData(interest, entry, port);
}

export function decodeEntryData<Value>(
  codec: Codec<Value>,
  { data }: IndexEntry,
  port: EntityContext['port'],
): Value | undefined {
  try {
    return decode(codec, data);
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
    return void port.drop('malformed');
  }
}
