/**
 * Opens namespaces. Each is a quadtree over bounds that all peers agree on: the first peer to open it sets
 * them.
 */
import { AoicastError } from '@aoicast/base';
import {
  DhtService,
  getOrOpenDht,
  QUERY_TIMEOUT_MS,
  RPC_TIMEOUT_MS,
  type AnyWorld,
  type Dht,
  type DhtExtension,
  type DhtRuntime,
  type Table,
} from '@aoicast/dht';
import { boxCodec, formatBox } from '../box.ts';
import type { Box } from '../types.ts';
import { BlockStore } from './block-store.ts';
import { IdIndex, type WriteRequest } from './id-index.ts';
import type { IndexEntry, Namespace, NamespaceDefinition } from './namespace.ts';
import { QuadtreeLayout } from './quadtree-layout.ts';
import { searchQuadtree, type SearchQuery } from './search-quadtree.ts';
import { WriteQueue } from './write-queue.ts';

/** After a partition heals, the other side's bounds may have won, and its child masks may be incomplete. */
const RECHECK_INTERVAL_MS = 60_000;

const quadtreesByDht = new WeakMap<DhtService, QuadtreeStore>();

/** Opens the DHT with its quadtrees, so that the peer serves every namespace of the world, whichever it opens itself. */
export function getOrOpenQuadtrees(world: AnyWorld): QuadtreeStore {
  const dht = getOrOpenDht(world);
  const quadtrees = quadtreesByDht.get(dht) ?? new QuadtreeStore(dht, 2 * world.aoiRadius);
  quadtreesByDht.set(dht, quadtrees);
  return quadtrees;
}

export class QuadtreeStore implements DhtExtension {
  readonly dht: Dht;
  private readonly runtime: DhtRuntime;
  private readonly leafSide: number;
  private readonly writeQueue: WriteQueue;
  private readonly boundsTable: Table<Box, Box, Box>;
  private readonly blocks: BlockStore;
  private readonly idIndex: IdIndex;
  private readonly boundsByNamespace = new Map<string, Box>();
  private serial = 0;
  private nextCacheClearAtMs = 0;

  constructor(dht: DhtService, leafSide: number) {
    const { runtime, rpc, store, scanner, tables } = dht;
    this.dht = dht;
    this.runtime = runtime;
    this.leafSide = leafSide;
    this.writeQueue = new WriteQueue(runtime);
    this.blocks = new BlockStore(rpc, store);
    this.idIndex = new IdIndex(runtime, rpc, store, scanner, this.blocks);
    this.boundsTable = tables.defineTable({
      name: 'bounds',
      value: boxCodec,
      operation: boxCodec,
      result: boxCodec,
      apply: (current, proposed) => (current ? { result: current } : { result: proposed, value: proposed }),
    });
    dht.addExtension(this);
  }

  /** Resolves to undefined if no peer has opened the namespace `name`. */
  readBounds(name: string): Promise<Box | undefined> {
    return this.boundsTable.read(name);
  }

  drain(): Promise<void> {
    return this.writeQueue.waitUntilDrained();
  }

  openNamespace({ name, bounds, canWrite, minBlockSide = 0 }: NamespaceDefinition): Namespace {
    const { idIndex, runtime } = this;
    assertSameBounds(bounds, this.boundsByNamespace.get(name) ?? bounds);
    this.boundsByNamespace.set(name, bounds);
    if (canWrite) idIndex.guards.set(name, canWrite);
    const tree = new QuadtreeLayout(name, bounds, Math.max(this.leafSide, minBlockSide), minBlockSide);
    const waitForBounds = this.startBoundsAgreement(name, bounds);

    const enqueueWrite = (
      kind: WriteRequest['kind'],
      id: string,
      entry?: IndexEntry,
      ttlMs?: number,
    ): Promise<boolean> =>
      this.writeQueue.add(`${name} ${id}`, entry?.data.length ?? 0, async () => {
        await waitForBounds(RPC_TIMEOUT_MS);
        const blocks = entry ? tree.getBlocksForBox(entry.box).map(({ key }) => key) : [];
        return idIndex.write({ namespace: name, id, serial: ++this.serial, kind, entry, ttlMs, blocks });
      });
    const findEntries = async (
      query: Omit<SearchQuery, 'startedAtMs'>,
      timeoutMs = QUERY_TIMEOUT_MS,
    ): Promise<IndexEntry[]> => {
      await waitForBounds(timeoutMs);
      return searchQuadtree(
        tree,
        {
          queryBlock: (blockQuery) => this.blocks.queryBlock(blockQuery, { timeoutMs }),
          get: (id) => idIndex.get(name, id, { timeoutMs }),
        },
        { ...query, startedAtMs: Math.floor(runtime.world.now()) },
      );
    };
    return {
      put: async ({ ttlMs, ...entry }) => {
        const fullEntry = { ...entry, writer: runtime.port.id, user: undefined };
        await enqueueWrite('put', entry.id, fullEntry, ttlMs === undefined ? undefined : Math.ceil(ttlMs));
      },
      restore: async (entry) => void (await enqueueWrite('restore', entry.id, entry)),
      remove: (id) => enqueueWrite('remove', id),
      get: (id) => waitForBounds().then(() => idIndex.get(name, id, { timeoutMs: QUERY_TIMEOUT_MS })),
      query: (near, options) => findEntries({ near }, options?.timeoutMs),
      nearest: (point, count) => findEntries({ near: { min: point, max: point }, count }),
      getAllEntries: () => waitForBounds().then(() => idIndex.getAllEntries(name)),
    };
  }

  tick(nowMs: number): void {
    this.idIndex.tick(nowMs);
    if (nowMs < this.nextCacheClearAtMs) return;
    this.nextCacheClearAtMs = nowMs + RECHECK_INTERVAL_MS;
    this.blocks.clearChildBitCache();
  }

  /** Sends the first request immediately. The returned function waits only for the first response. */
  private startBoundsAgreement(name: string, localBounds: Box): (timeoutMs?: number) => Promise<void> {
    const { runtime } = this;
    let worldBounds: Box | undefined;
    let pendingRequest: Promise<void> | undefined;
    let nextRunAtMs = 0;
    const requestBounds = async (): Promise<void> => {
      nextRunAtMs = runtime.port.nowMs() + RECHECK_INTERVAL_MS;
      try {
        worldBounds = await this.boundsTable.apply(name, localBounds, { timeoutMs: QUERY_TIMEOUT_MS });
      } finally {
        pendingRequest = undefined;
      }
    };
    const requestBoundsIfDue = (): Promise<void> | undefined => {
      if (!pendingRequest && (!worldBounds || runtime.port.nowMs() > nextRunAtMs))
        void runtime.ignoreNetworkErrors((pendingRequest = requestBounds()));
      return pendingRequest;
    };
    void requestBoundsIfDue();
    return async (timeoutMs = QUERY_TIMEOUT_MS) => {
      runtime.assertOpen();
      const deadlineMs = runtime.port.nowMs() + timeoutMs;
      void requestBoundsIfDue();
      while (!worldBounds) {
        await requestBoundsIfDue()?.catch((error: unknown) => {
          const isRetryable = error instanceof AoicastError && error.code === 'timeout';
          if (!isRetryable || runtime.port.nowMs() >= deadlineMs) throw error;
        });
      }
      assertSameBounds(localBounds, worldBounds);
    };
  }
}

function assertSameBounds(localBounds: Box, worldBounds: Box): void {
  if (formatBox(localBounds) === formatBox(worldBounds)) return;
  throw new AoicastError(
    'bounds-mismatch',
    `This world's bounds are ${formatBox(worldBounds)}, but the bounds passed are ${formatBox(localBounds)}. ` +
      'Pass the same bounds on every peer, or use a separate world for this version of the game.',
  );
}
