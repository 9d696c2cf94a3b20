/**
 * Range and nearest-neighbour search, as one best-first algorithm: blocks are read in order of distance until
 * none can contain a better match. Each read is a round trip across the ring, so blocks are read in batches,
 * and a few levels are prefetched ahead of their parents' child masks. An AOI-sized query then takes one round
 * at any depth.
 */
import { getBoxDistance, intersectsBox } from '../box.ts';
import type { Box } from '../types.ts';
import { compareByDistance, type BlockPage, type BlockQuery, type Ranked } from './block-store.ts';
import type { IndexEntry } from './namespace.ts';
import type { Block, QuadtreeLayout } from './quadtree-layout.ts';

const RANGE_BATCH_SIZE = 128;
const NEAREST_BATCH_SIZE = 9;
/** The maximum number of blocks per round that are read without a child mask showing them to be in use. */
const MAX_PREFETCH_BLOCKS = 32;
/** Divided among a round's blocks, so that a large result is not queued on the requester's links all at once. */
const ROUND_BYTES = 256 * 1024;

export interface SearchSources {
  queryBlock(query: BlockQuery): Promise<BlockPage>;
  get(id: string): Promise<IndexEntry | undefined>;
}

export interface SearchQuery {
  near: Box;
  /** Selects the `count` nearest items. If undefined, selects all that intersect `near`. */
  count?: number;
  startedAtMs: number;
}

type Match = Ranked & { version: number; entry: IndexEntry };

export async function searchQuadtree(
  tree: QuadtreeLayout,
  sources: SearchSources,
  { near, count, startedAtMs }: SearchQuery,
): Promise<IndexEntry[]> {
  const matches = new Map<string, Match>();
  const movedVersions = new Map<string, number>();
  const visitedKeys = new Set<string>();
  let activeReadCount = 0;
  const rankBlock = (block: Block): Ranked & { block: Block } => ({
    block,
    id: block.key,
    distance: getBoxDistance(near, tree.getBlockBox(block)),
  });
  const getBestMatches = (): Match[] =>
    [...matches.values()]
      .filter(({ distance }) => count !== undefined || distance === 0)
      .sort(compareByDistance)
      .slice(0, count);
  function addMatch(entry: IndexEntry, version: number): Match {
    const item = { id: entry.id, distance: getBoxDistance(near, entry.box), version, entry };
    if (version >= (matches.get(entry.id)?.version ?? 0)) matches.set(entry.id, item);
    return item;
  }

  /** Resolves to the children that are in use and not yet visited. */
  async function readBlock(block: Block, maxDistance: number | undefined): Promise<Block[]> {
    let after: Ranked | undefined;
    for (let limit = count; ;) {
      const pageBytes = Math.floor(ROUND_BYTES / activeReadCount);
      const page = await sources.queryBlock({
        key: block.key,
        near,
        maxDistance,
        limit,
        after,
        pageBytes,
        startedAtMs,
      });
      for (const { entry, version } of page.items) after = addMatch(entry, version);
      for (const { id, version } of page.moved)
        movedVersions.set(id, Math.max(version, movedVersions.get(id) ?? 0));
      if (limit !== undefined) limit = Math.max(0, limit - page.items.length);
      if (page.hasMore && page.items.length > 0) continue;
      activeReadCount--;
      return tree
        .getChildren(block)
        .filter(({ key }, digit) => page.childMask & (1 << digit) && !visitedKeys.has(key));
    }
  }

  for (let frontier = tree.roots.map(rankBlock); ;) {
    const maxDistance = count === undefined ? 0 : getBestMatches()[count - 1]?.distance;
    frontier = frontier
      .filter(({ distance }) => distance <= (maxDistance ?? Infinity))
      .sort(compareByDistance);
    if (frontier.length === 0) break;
    const batchSize =
      count === undefined
        ? RANGE_BATCH_SIZE
        : Math.min(RANGE_BATCH_SIZE, NEAREST_BATCH_SIZE + visitedKeys.size);
    const batch = addPrefetchBlocks(
      tree,
      frontier.splice(0, batchSize).map(({ block }) => block),
      near,
    );
    for (const { key } of batch) visitedKeys.add(key);
    activeReadCount = batch.length;
    const children = await Promise.all(batch.map((block) => readBlock(block, maxDistance)));
    frontier = frontier.concat(children.flat().map(rankBlock));

    const missed = [...movedVersions].filter(([id, version]) => version > (matches.get(id)?.version ?? 0));
    movedVersions.clear();
    await Promise.all(
      missed.map(([id, version]) => sources.get(id).then((entry) => entry && addMatch(entry, version))),
    );
  }
  return getBestMatches().map(({ entry }) => entry);
}

/** Adds complete levels of the descendants that intersect `near`, up to `MAX_PREFETCH_BLOCKS`. */
function addPrefetchBlocks(tree: QuadtreeLayout, known: Block[], near: Box): Block[] {
  const blocks = [...known];
  for (let level = known; level.length > 0; blocks.push(...level)) {
    level = level
      .flatMap((block) => tree.getChildren(block))
      .filter((block) => intersectsBox(near, tree.getBlockBox(block)));
    if (blocks.length + level.length > known.length + MAX_PREFETCH_BLOCKS) break;
  }
  return blocks;
}
