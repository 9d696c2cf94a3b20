/**
 * Stores the blocks of every quadtree (the paper's control points). A block has one row per item, and one for
 * its child mask: the children under which anything has ever been written. Bits are only set, so retries are
 * idempotent.
 */
import {
  AoicastError,
  boolean,
  DecodeError,
  encode,
  float,
  list,
  nothing,
  optional,
  struct,
  text,
  uint,
  union,
  type ValueOf,
} from '@aoicast/base';
import {
  CHAIN_LATENCY_MS,
  getKeyTarget,
  hashKey,
  MAX_CLOCK_LEAD_MS,
  PAGE_BYTES,
  ROW_OVERHEAD_BYTES,
  type ReplicatedStore,
  type Row,
  type RpcEndpoint,
  type RpcStub,
  type TimeoutOptions,
} from '@aoicast/dht';
import { boxCodec, getBoxDistance } from '../box.ts';
import { blockKey, entry, entryId } from './entry-codec.ts';
import type { IndexEntry } from './namespace.ts';
import { getAncestors } from './quadtree-layout.ts';

const ITEM_TABLE = 'b';
const CHILD_MASK_TABLE = 'm';
/** Longer than the retry period of any query or write. */
const REMOVAL_MARKER_TTL_MS = 60_000;
/** Exceeds the difference between two peers' readings of the shared clock. */
const MAX_CLOCK_SKEW_MS = 250;
const MAX_PAGE_ITEMS = 4096;
const MAX_CACHED_CHILD_BITS = 16_384;

/** For each id, the higher `version` wins, regardless of arrival order. */
const blockItem = union({
  present: { version: uint, entry },
  removed: { version: uint, atMs: uint, movedTo: optional(boxCodec) },
});

const blockWrite = struct({
  key: blockKey,
  id: entryId,
  account: text(300),
  expiresAtMs: optional(uint),
  blockItem,
});

/** Selects the items within `maxDistance` of `near`, ordered by distance and then by id. */
const blockQuery = struct({
  key: blockKey,
  near: boxCodec,
  maxDistance: optional(float),
  limit: optional(uint),
  after: optional(struct({ distance: float, id: entryId })),
  pageBytes: uint,
  startedAtMs: uint,
});
export type BlockQuery = ValueOf<typeof blockQuery>;

const blockPage = struct({
  items: list(struct({ version: uint, entry }), MAX_PAGE_ITEMS),
  hasMore: boolean,
  /** Items that have moved since `startedAtMs`, possibly to a block that the query has already read. */
  moved: list(struct({ id: entryId, version: uint }), MAX_PAGE_ITEMS),
  childMask: uint,
});
export type BlockPage = ValueOf<typeof blockPage>;

export class BlockStore {
  private readonly store: ReplicatedStore;
  private readonly writeRpc: RpcStub<ValueOf<typeof blockWrite>, void>;
  private readonly setChildBitRpc: RpcStub<{ key: string; digit: number; account: string }, void>;
  private readonly queryRpc: RpcStub<BlockQuery, BlockPage>;
  private readonly childBitWrites = new Map<string, Promise<void>>();

  constructor(rpc: RpcEndpoint, store: ReplicatedStore) {
    this.store = store;
    const writeOptions = { response: nothing, authLevel: 'link', handlerTimeMs: CHAIN_LATENCY_MS } as const;
    this.writeRpc = rpc.defineMethod({
      ...writeOptions,
      name: 'place',
      request: blockWrite,
      async handle({ key, id, account, expiresAtMs, blockItem: next }, from) {
        if (next.type === 'present' && next.entry.id !== id)
          throw new DecodeError('entry.id differs from id');
        if (!(await rpc.primaryVerifier.isPrimary(from.id, hashKey(id))))
          throw new AoicastError('not-owner', `Only the primary of '${id}' may write it to its blocks.`);
        return store.update({ table: ITEM_TABLE, key, name: id }, from, (liveRow, nowMs) => {
          if (next.version > nowMs + MAX_CLOCK_LEAD_MS)
            throw new DecodeError('version exceeds the shared clock');
          if (getItemVersion(liveRow) >= next.version) return { result: undefined };
          if (next.type === 'removed')
            [next.atMs, expiresAtMs] = [Math.floor(nowMs), nowMs + REMOVAL_MARKER_TTL_MS];
          return {
            result: undefined,
            value: encode(blockItem, next),
            expiresAtMs,
            account,
            hasQuotaHeadroom: next.type === 'removed',
          };
        });
      },
    });
    this.setChildBitRpc = rpc.defineMethod({
      ...writeOptions,
      name: 'mark',
      request: struct({ key: blockKey, digit: uint, account: text(300) }),
      handle: ({ key, digit, account }, from) =>
        store.update({ table: CHILD_MASK_TABLE, key, name: '' }, from, (liveRow) => {
          const childMask = getChildMask(liveRow) | (1 << (digit & 7));
          return {
            result: undefined,
            value: childMask === getChildMask(liveRow) ? undefined : encode(uint, childMask),
            account,
          };
        }),
    });
    this.queryRpc = rpc.defineMethod({
      name: 'look',
      request: blockQuery,
      response: blockPage,
      authLevel: 'none',
      verifiesPrimary: true,
      handle: (request) => store.read(hashKey(request.key), (nowMs) => this.buildPage(request, nowMs)),
    });
    store.replicaStore.rules.set(ITEM_TABLE, {
      merge: (newer, older) => (getItemVersion(older) > getItemVersion(newer) ? older.content : undefined),
    });
    store.replicaStore.rules.set(CHILD_MASK_TABLE, {
      merge: (newer, older) => ({
        value: encode(uint, getChildMask(newer) | getChildMask(older)),
        expiresAtMs: undefined,
      }),
    });
  }

  /** Resolves once a search from the root would find the item. */
  async writeItem(request: ValueOf<typeof blockWrite>): Promise<void> {
    const ancestors = request.blockItem.type === 'present' ? getAncestors(request.key) : [];
    await Promise.all([
      this.writeRpc.sendRequest(getKeyTarget(request.key), request),
      ...ancestors.map(({ key, digit }) => this.setChildBit(key, digit, request.account)),
    ]);
  }

  queryBlock(request: BlockQuery, options: TimeoutOptions): Promise<BlockPage> {
    return this.queryRpc.sendRequest(getKeyTarget(request.key), request, options);
  }

  /** A child mask is lost only with all its replicas. Clearing the cache lets later writes set its bits again. */
  clearChildBitCache(): void {
    this.childBitWrites.clear();
  }

  private setChildBit(key: string, digit: number, account: string): Promise<void> {
    const { childBitWrites } = this;
    const child = key + digit;
    let bitWrite = childBitWrites.get(child);
    if (!bitWrite) {
      if (childBitWrites.size >= MAX_CACHED_CHILD_BITS) childBitWrites.clear();
      childBitWrites.set(
        child,
        (bitWrite = this.setChildBitRpc.sendRequest(getKeyTarget(key), { key, digit, account })),
      );
      bitWrite.catch(() => childBitWrites.delete(child));
    }
    return bitWrite;
  }

  private buildPage(
    { key, near, maxDistance = Infinity, limit = Infinity, after, pageBytes, startedAtMs }: BlockQuery,
    nowMs: number,
  ): BlockPage {
    const { rows } = this.store.replicaStore;
    const matches: (Ranked & { version: number; entry: IndexEntry; bytes: number })[] = [];
    const moved: BlockPage['moved'] = [];
    for (const row of rows.getRowsByKey(ITEM_TABLE, key)) {
      const stored = row.isLiveAt(nowMs) ? row.read(blockItem) : undefined;
      const { name: id } = row.content;
      if (stored?.type === 'present') {
        const distance = getBoxDistance(near, stored.entry.box);
        const isMatch = distance <= maxDistance && (!after || compareByDistance({ distance, id }, after) > 0);
        if (isMatch)
          matches.push({
            distance,
            id,
            version: stored.version,
            entry: stored.entry,
            bytes: row.bytes - ROW_OVERHEAD_BYTES,
          });
      } else if (stored?.movedTo && stored.atMs > startedAtMs - MAX_CLOCK_SKEW_MS) {
        if (getBoxDistance(near, stored.movedTo) <= maxDistance) moved.push({ id, version: stored.version });
      }
    }
    const selected = matches.sort(compareByDistance).slice(0, limit);
    let bytes = 0;
    const items = selected.filter(
      (item, i) => (bytes += item.bytes) <= Math.min(pageBytes, PAGE_BYTES) || i === 0,
    );
    return {
      items,
      hasMore: items.length < selected.length,
      moved: moved.slice(0, MAX_PAGE_ITEMS),
      childMask: getChildMask(rows.get({ table: CHILD_MASK_TABLE, key, name: '' })),
    };
  }
}

export interface Ranked {
  distance: number;
  id: string;
}

export function compareByDistance(a: Ranked, b: Ranked): number {
  return a.distance - b.distance || (a.id < b.id ? -1 : a.id > b.id ? 1 : 0);
}

function getItemVersion(row: Row | undefined): number {
  return row?.read(blockItem)?.version ?? 0;
}

function getChildMask(row: Row | undefined): number {
  return row?.read(uint) ?? 0;
}
