/**
 * Maps each id to its entry and blocks. The id's primary authorises a write and stores the new version; only
 * then does it add the item to its blocks and remove it from the previous ones. Until that completes the record
 * is not `isApplied`, and any later primary resumes the write, so a crash leaves no item duplicated or partly
 * removed.
 */
import {
  AoicastError,
  boolean,
  encode,
  list,
  oneOf,
  optional,
  peerId,
  struct,
  text,
  uint,
  type ValueOf,
} from '@aoicast/base';
import {
  CHAIN_LATENCY_MS,
  getKeyTarget,
  getQuotaAccount,
  hashKey,
  RetryLaterError,
  TOMBSTONE_MS,
  type DhtRuntime,
  type ReplicatedStore,
  type Row,
  type RowAddress,
  type RowChange,
  type RpcEndpoint,
  type RpcStub,
  type Sender,
  type TableScanner,
  type TimeoutOptions,
} from '@aoicast/dht';
import type { BlockStore } from './block-store.ts';
import { blockKey, entry, entryId } from './entry-codec.ts';
import type { IndexEntry, NamespaceDefinition } from './namespace.ts';

const ID_TABLE = 'd';
/** Exceeds the root count of any tree. */
const MAX_BLOCKS = 128;
const RESUME_INTERVAL_MS = 1000;
const MAX_RESUMING = 16;

const namespaceName = text(16);

const record = struct({
  /** The first field, so that replicas can test it without decoding the record. */
  isApplied: boolean,
  /** Undefined once the item is removed. */
  entry: optional(entry),
  expiresAtMs: optional(uint),
  account: text(300),
  version: uint,
  /**
   * With `serial`, identifies the request that wrote this version, so that a duplicate or older request is a
   * no-op.
   */
  author: peerId,
  serial: uint,
  blocks: list(blockKey, MAX_BLOCKS),
  /** Blocks that may still have an earlier version. */
  previousBlocks: list(blockKey, 2 * MAX_BLOCKS),
});
type IdRecord = ValueOf<typeof record>;

const writeRequest = struct({
  namespace: namespaceName,
  id: entryId,
  serial: uint,
  kind: oneOf(['put', 'remove', 'restore']),
  entry: optional(entry),
  ttlMs: optional(uint),
  blocks: list(blockKey, MAX_BLOCKS),
});
export type WriteRequest = ValueOf<typeof writeRequest>;

export class IdIndex {
  private readonly runtime: DhtRuntime;
  private readonly store: ReplicatedStore;
  private readonly scanner: TableScanner;
  private readonly blocks: BlockStore;
  readonly guards = new Map<string, NamespaceDefinition['canWrite']>();
  private readonly writeRpc: RpcStub<WriteRequest, boolean>;
  private readonly getRpc: RpcStub<{ namespace: string; id: string }, IndexEntry | undefined>;
  private readonly unappliedRows = new Set<Row>();
  private readonly applyPromises = new Map<string, Promise<void>>();
  private readonly resumingRows = new Set<Row>();
  private nextResumeAtMs = 0;

  constructor(
    runtime: DhtRuntime,
    rpc: RpcEndpoint,
    store: ReplicatedStore,
    scanner: TableScanner,
    blocks: BlockStore,
  ) {
    this.runtime = runtime;
    this.store = store;
    this.scanner = scanner;
    this.blocks = blocks;
    this.writeRpc = rpc.defineMethod({
      name: 'put',
      request: writeRequest,
      response: boolean,
      authLevel: 'signature',
      verifiesPrimary: true,
      isDeduplicated: true,
      handlerTimeMs: 2 * CHAIN_LATENCY_MS,
      handle: (request, from) => this.handleWrite(request, from),
    });
    this.getRpc = rpc.defineMethod({
      name: 'get',
      request: struct({ namespace: namespaceName, id: entryId }),
      response: optional(entry),
      authLevel: 'none',
      verifiesPrimary: true,
      handle: async (request) => this.getLiveEntry(await this.readRecord(getRowAddress(request))),
    });
    store.replicaStore.rules.set(ID_TABLE, {
      onWrite: (row) => void (row.content.value?.[0] === 0 && this.unappliedRows.add(row)),
      merge: mergeRecords,
    });
  }

  /** Resolves to whether the request changed anything. */
  write(request: WriteRequest): Promise<boolean> {
    return this.writeRpc.sendRequest(getKeyTarget(request.id), request);
  }

  get(namespace: string, id: string, options?: TimeoutOptions): Promise<IndexEntry | undefined> {
    return this.getRpc.sendRequest(getKeyTarget(id), { namespace, id }, options);
  }

  async getAllEntries(namespace: string): Promise<IndexEntry[]> {
    return (await this.scanner.scanTable(ID_TABLE, namespace)).flatMap(
      (row) => this.getLiveEntry(row.read(record)) ?? [],
    );
  }

  tick(nowMs: number): void {
    if (nowMs < this.nextResumeAtMs) return;
    this.nextResumeAtMs = nowMs + RESUME_INTERVAL_MS;
    const { rows } = this.store.replicaStore;
    for (const row of this.unappliedRows) {
      if (rows.get(row.content) !== row) this.unappliedRows.delete(row);
      else if (
        this.resumingRows.size < MAX_RESUMING &&
        this.store.getRing().primaryRange.has(rows.getPosition(row.content))
      ) {
        void this.runtime.ignoreNetworkErrors(this.resumeWrite(row));
      }
    }
  }

  private getLiveEntry(stored: IdRecord | undefined): IndexEntry | undefined {
    return this.runtime.world.now() < (stored?.expiresAtMs ?? Infinity) ? stored?.entry : undefined;
  }

  private readRecord(address: RowAddress): Promise<IdRecord | undefined> {
    return this.store.read(hashKey(address.key), (nowMs) => {
      const row = this.store.replicaStore.rows.get(address);
      return row?.isLiveAt(nowMs) ? row.read(record) : undefined;
    });
  }

  private async handleWrite(request: WriteRequest, from: Sender): Promise<boolean> {
    const address = getRowAddress(request);
    const isAuthorized = await this.checkWriteGuard(request, from);
    // Stays undefined if an earlier attempt made the change.
    let replaced: { before: IdRecord | undefined } | undefined;
    const stored = await this.store.update(
      address,
      from,
      (liveRow, nowMs): RowChange<IdRecord | undefined> => {
        const current = liveRow?.read(record);
        const existing = this.getLiveEntry(current);
        const isDuplicate = current?.author === from.id && current.serial >= request.serial;
        if (
          isDuplicate ||
          (request.kind === 'restore' && current) ||
          (request.kind === 'remove' && !existing)
        ) {
          return { result: current };
        }
        if (existing && !isAuthorized && !canReplace(existing, from)) throw createNotOwnerError(request.id);
        replaced = { before: current };
        const written = request.kind === 'put' &&
          request.entry && { ...request.entry, writer: from.id, user: from.user };
        const next = request.kind === 'restore' ? request.entry : written || undefined;
        return createNextVersion(current, nowMs, {
          entry: next && { ...next, id: request.id },
          expiresAtMs: request.ttlMs && Math.floor(nowMs + Math.min(request.ttlMs, 2 ** 40)),
          account: next ? getQuotaAccount({ id: next.writer, user: next.user }) : (current?.account ?? ''),
          blocks: next ? request.blocks : [],
          author: from.id,
          serial: request.serial,
        });
      },
    );
    if (!stored) return false;
    try {
      await this.applyToBlocks(address, stored);
    } catch (error) {
      if (!(error instanceof AoicastError)) throw error;
      if (error.code !== 'quota-exceeded') throw new RetryLaterError(error.code === 'unavailable');
      if (replaced) await this.rollBackWrite(address, stored, replaced.before, from);
      throw error;
    }
    return stored.author === from.id && stored.serial === request.serial;
  }

  private async checkWriteGuard(request: WriteRequest, from: Sender): Promise<boolean> {
    const guard = this.guards.get(request.namespace);
    if (!guard) return false;
    const existing = this.getLiveEntry(await this.readRecord(getRowAddress(request)));
    if (existing?.writer === from.id || (!existing && request.kind === 'remove')) return false;
    if (await guard(request.id, from)) return true;
    throw createNotOwnerError(request.id);
  }

  /** A block's quota rejected the write, so the record is restored to `before`. */
  private async rollBackWrite(
    address: RowAddress,
    rejected: IdRecord,
    before: IdRecord | undefined,
    from: Sender,
  ): Promise<void> {
    const restored = await this.store.update(
      address,
      from,
      (liveRow, nowMs): RowChange<IdRecord | undefined> => {
        const current = liveRow?.read(record);
        if (current?.version !== rejected.version) return { result: current };
        const { entry, expiresAtMs, blocks = [], account = rejected.account } = before ?? {};
        // A retransmission of the request must be rejected again, and not treated as a completed duplicate.
        const serial = Math.max(0, rejected.serial - 1);
        return {
          ...createNextVersion(current, nowMs, { ...rejected, entry, expiresAtMs, blocks, account, serial }),
          hasQuotaHeadroom: true,
        };
      },
    );
    if (restored) await this.runtime.ignoreNetworkErrors(this.applyToBlocks(address, restored));
  }

  /** The record may be unconfirmed, and must be confirmed before its blocks expose it. */
  private async resumeWrite(row: Row): Promise<void> {
    const { table, key, name } = row.content;
    const address = { table, key, name };
    if (this.resumingRows.has(row) || this.applyPromises.has(getJobKey(address, row.read(record)))) return;
    this.resumingRows.add(row);
    try {
      const localSender = { id: this.runtime.port.id, user: undefined };
      const confirmed = await this.store.update(address, localSender, (liveRow) => ({
        result: liveRow?.read(record),
      }));
      if (confirmed) await this.applyToBlocks(address, confirmed);
    } finally {
      this.resumingRows.delete(row);
    }
  }

  private applyToBlocks(address: RowAddress, stored: IdRecord): Promise<void> {
    if (stored.isApplied) return Promise.resolve();
    const jobKey = getJobKey(address, stored);
    let blockWrites = this.applyPromises.get(jobKey);
    if (!blockWrites) {
      this.applyPromises.set(jobKey, (blockWrites = this.writeBlocks(address.key, stored)));
      const completion = blockWrites.then(() => this.markApplied(address, stored));
      void this.runtime.ignoreNetworkErrors(completion).then(() => this.applyPromises.delete(jobKey));
    }
    return blockWrites;
  }

  /** Writes the new blocks first, so that no query misses the item in both locations. */
  private async writeBlocks(
    id: string,
    { entry, version, account, expiresAtMs, ...location }: IdRecord,
  ): Promise<void> {
    const request = { id, account, expiresAtMs };
    if (entry) {
      const blockItem = { type: 'present', version, entry } as const;
      await Promise.all(location.blocks.map((key) => this.blocks.writeItem({ ...request, key, blockItem })));
    }
    await Promise.all(
      location.previousBlocks.map((key) =>
        this.blocks.writeItem({
          ...request,
          key,
          blockItem: { type: 'removed', version, atMs: 0, movedTo: entry?.box },
        }),
      ),
    );
  }

  private markApplied(address: RowAddress, applied: IdRecord): Promise<void> {
    return this.store.update(address, { id: this.runtime.port.id, user: undefined }, (liveRow, nowMs) => {
      const current = liveRow?.read(record);
      if (current?.version !== applied.version || current.isApplied) return { result: undefined };
      const value = encode(record, { ...current, previousBlocks: [], isApplied: true });
      const expiresAtMs = current.entry ? current.expiresAtMs : nowMs + TOMBSTONE_MS;
      return { result: undefined, value, expiresAtMs, hasQuotaHeadroom: true };
    });
  }
}

function getRowAddress({ namespace, id }: { namespace: string; id: string }): RowAddress {
  return { table: ID_TABLE, key: id, name: namespace };
}

function getJobKey({ key, name }: RowAddress, stored: IdRecord | undefined): string {
  return `${stored?.version} ${name} ${key}`;
}

/** A player that the server has verified as `user` remains the writer after rejoining with a new peer id. */
function canReplace({ shared, writer, user }: IndexEntry, from: Sender): boolean {
  return shared || writer === from.id || (user !== undefined && user === from.user);
}

function createNotOwnerError(id: string): AoicastError {
  return new AoicastError(
    'not-owner',
    `Only its writer may replace or remove '${id}'. Use another id, or have it put with shared: true.`,
  );
}

function collectPreviousBlocks(blocks: string[], ...earlier: (IdRecord | undefined)[]): string[] {
  const all = new Set(
    earlier.flatMap((record) => (record ? [...record.blocks, ...record.previousBlocks] : [])),
  );
  return [...all].filter((key) => !blocks.includes(key)).slice(0, 2 * MAX_BLOCKS);
}

/** Versions follow the clock, so that they keep increasing after a record has been evicted. */
function createNextVersion(
  current: IdRecord | undefined,
  nowMs: number,
  fields: Omit<IdRecord, 'version' | 'previousBlocks' | 'isApplied'>,
): RowChange<IdRecord> {
  const version = Math.max((current?.version ?? 0) + 1, Math.floor(nowMs));
  const next = {
    ...fields,
    version,
    previousBlocks: collectPreviousBlocks(fields.blocks, current),
    isApplied: false,
  };
  return { result: next, value: encode(record, next), account: next.account, hasQuotaHeadroom: !next.entry };
}

/** `newer` wins. `older` may have been written to blocks during a partition, and must be removed from them. */
function mergeRecords(newer: Row, older: Row): Pick<Row['content'], 'value' | 'expiresAtMs'> | undefined {
  const [winner, loser] = [newer.read(record), older.read(record)];
  if (!winner || !loser || (winner.version === loser.version && winner.author === loser.author))
    return undefined;
  const previousBlocks = collectPreviousBlocks(winner.blocks, winner, loser);
  if (winner.version > loser.version && previousBlocks.length === winner.previousBlocks.length)
    return undefined;
  const version = Math.max(winner.version, loser.version) + 1;
  return {
    value: encode(record, { ...winner, version, previousBlocks, isApplied: false }),
    expiresAtMs: undefined,
  };
}
