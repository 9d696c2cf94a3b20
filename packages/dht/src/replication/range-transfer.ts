/** Copies missing rows from another peer. If the digests match, it costs one small round trip. */
import {
  AoicastError,
  BoundedMap,
  list,
  optional,
  struct,
  uint,
  type PeerId,
  type ValueOf,
} from '@aoicast/base';
import type { DhtRuntime } from '../dht-runtime.ts';
import { KEY_SPACE_SIZE } from '../key-space/key-position.ts';
import { KeyRangeSet } from '../key-space/key-range-set.ts';
import { MAX_BYTES_PER_PEER, PAGE_BYTES } from '../limits.ts';
import type { RpcEndpoint } from '../rpc/rpc-endpoint.ts';
import type { RpcStub } from '../rpc/rpc-method.ts';
import type { ReplicaStore } from './replica-store.ts';
import { createPeerQuotaError, MAX_CLOCK_LEAD_MS, Row } from './row-store.ts';

const HASHES_PER_PAGE = 8192;
const ROWS_PER_REQUEST = 1024;
const PARALLEL_PAGES = 4;
/** Rows up to this total size are included in the first response. */
const INLINE_BYTES = 4096;
const MAX_SNAPSHOTS = 32;
const SNAPSHOT_TTL_MS = 8000;
const TRANSFER_TIMEOUT_MS = 4000;
/** When peers fail the replica range grows, and their rows must be stored even beyond the quota for writes. */
const MAX_STORED_BYTES = 2 * MAX_BYTES_PER_PEER;

const rows = list(Row.codec, ROWS_PER_REQUEST);
const hashes = list(uint, HASHES_PER_PAGE);
const comparison = struct({
  syncedRanges: KeyRangeSet.codec,
  fencingToken: uint,
  rows,
  /** Has the first page of hashes. Defined if the rows exceed `INLINE_BYTES`. */
  snapshot: optional(struct({ snapshotId: uint, count: uint, hashes })),
});
const fetchRequest = struct({ snapshotId: uint, indexes: list(uint, ROWS_PER_REQUEST) });

export interface PullResult {
  /** The remote peer's, at the time of its snapshot. */
  syncedRanges: KeyRangeSet;
  fencingToken: number;
}

export class RangeTransfer {
  private readonly runtime: DhtRuntime;
  private readonly replicaStore: ReplicaStore;
  private readonly compareRpc: RpcStub<{ ranges: KeyRangeSet; digest: number }, ValueOf<typeof comparison>>;
  private readonly listRpc: RpcStub<{ snapshotId: number; from: number }, number[]>;
  private readonly fetchRpc: RpcStub<ValueOf<typeof fetchRequest>, Row[]>;
  /** The rows at the start of each pull, since a pull takes several round trips. */
  private readonly snapshots = new BoundedMap<number, { rows: Row[]; deadlineMs: number }>(MAX_SNAPSHOTS);

  constructor(
    runtime: DhtRuntime,
    rpc: RpcEndpoint,
    replicaStore: ReplicaStore,
    getFencingToken: () => number,
  ) {
    this.runtime = runtime;
    this.replicaStore = replicaStore;
    this.compareRpc = rpc.defineMethod({
      name: 'compare',
      request: struct({ ranges: KeyRangeSet.codec, digest: uint }),
      response: comparison,
      authLevel: 'link',
      handle: ({ ranges, digest }) => ({
        syncedRanges: replicaStore.syncedRanges.intersect(ranges),
        fencingToken: getFencingToken(),
        ...this.compareRows(replicaStore.rows.getRowsInRange(ranges), digest, rpc.createNonce()),
      }),
    });
    this.listRpc = rpc.defineMethod({
      name: 'list',
      request: struct({ snapshotId: uint, from: uint }),
      response: hashes,
      authLevel: 'link',
      handle: ({ snapshotId, from }) => getHashPage(this.getSnapshot(snapshotId), from),
    });
    this.fetchRpc = rpc.defineMethod({
      name: 'fetch',
      request: fetchRequest,
      response: rows,
      authLevel: 'link',
      handlerTimeMs: 1500,
      handle: ({ snapshotId, indexes }) => {
        const snapshot = this.getSnapshot(snapshotId);
        return getFirstPage(indexes.flatMap((index) => snapshot[index] ?? []));
      },
    });
  }

  /**
   * Calls `onRowChanged` synchronously for each local change. `isRemoteRow` is false if the row is a merge
   * result.
   */
  async pull(
    from: PeerId,
    ranges: KeyRangeSet,
    onRowChanged: (row: Row, isRemoteRow: boolean) => void,
  ): Promise<PullResult> {
    const { replicaStore } = this;
    const peer = { type: 'peer', id: from } as const;
    const localRows = replicaStore.rows.getRowsInRange(ranges);
    const mergeRows = (receivedRows: Row[]): void => {
      for (const remote of receivedRows) {
        if (!replicaStore.rows.hasCapacityFor(remote, MAX_STORED_BYTES)) throw createPeerQuotaError();
        const isValid = remote.content.term < this.runtime.world.now() + MAX_CLOCK_LEAD_MS;
        const row =
          isValid &&
          ranges.has(replicaStore.rows.getPosition(remote.content)) &&
          replicaStore.mergeRow(remote);
        if (row) onRowChanged(row, row === remote);
      }
    };
    const request = { ranges, digest: computeDigest(localRows) };
    const { syncedRanges, fencingToken, rows, snapshot } = await this.compareRpc.sendRequest(peer, request, {
      timeoutMs: TRANSFER_TIMEOUT_MS,
    });
    mergeRows(rows);

    const knownHashes = new Set(snapshot ? localRows.map((row) => row.hash) : []);
    for (let from = 0; snapshot && from < snapshot.count; from += HASHES_PER_PAGE) {
      const { snapshotId } = snapshot;
      const page =
        from === 0
          ? snapshot.hashes
          : await this.listRpc.sendRequest(peer, { snapshotId, from }, { timeoutMs: TRANSFER_TIMEOUT_MS });
      const missing = page.flatMap((hash, i) => (knownHashes.has(hash) ? [] : [from + i]));
      const batchSize = Math.min(ROWS_PER_REQUEST, Math.max(16, Math.ceil(missing.length / PARALLEL_PAGES)));
      const fetchMissingRows = async (): Promise<void> => {
        for (let indexes; (indexes = missing.splice(0, batchSize)).length > 0;) {
          const fetched = await this.fetchRpc.sendRequest(
            peer,
            { snapshotId, indexes },
            { timeoutMs: 2 * TRANSFER_TIMEOUT_MS },
          );
          if (fetched.length === 0)
            throw new AoicastError(
              'bad-message',
              `Peer ${peer.id} returned none of the rows that it listed.`,
            );
          mergeRows(fetched);
          missing.push(...indexes.slice(fetched.length));
        }
      };
      await Promise.all(Array.from({ length: PARALLEL_PAGES }, fetchMissingRows));
    }
    return { syncedRanges: syncedRanges.intersect(ranges), fencingToken };
  }

  tick(nowMs: number): void {
    for (const [snapshotId, { deadlineMs }] of this.snapshots)
      if (nowMs > deadlineMs) this.snapshots.delete(snapshotId);
  }

  private compareRows(
    localRows: Row[],
    digest: number,
    snapshotId: number,
  ): Pick<ValueOf<typeof comparison>, 'rows' | 'snapshot'> {
    if (computeDigest(localRows) === digest) return { rows: [], snapshot: undefined };
    if (localRows.reduce((sum, row) => sum + row.bytes, 0) <= INLINE_BYTES)
      return { rows: localRows, snapshot: undefined };

    this.snapshots.set(snapshotId, {
      rows: localRows,
      deadlineMs: this.runtime.port.nowMs() + SNAPSHOT_TTL_MS,
    });
    return { rows: [], snapshot: { snapshotId, count: localRows.length, hashes: getHashPage(localRows, 0) } };
  }

  private getSnapshot(snapshotId: number): Row[] {
    const snapshot = this.snapshots.get(snapshotId);
    if (!snapshot)
      throw new AoicastError('timeout', `Snapshot ${snapshotId} has expired. Restart the transfer.`);
    this.snapshots.set(snapshotId, {
      rows: snapshot.rows,
      deadlineMs: this.runtime.port.nowMs() + SNAPSHOT_TTL_MS,
    });
    return snapshot.rows;
  }
}

/** The leading rows that fit in `PAGE_BYTES`, and at least one. */
export function getFirstPage(rows: Row[]): Row[] {
  let bytes = 0;
  const end = rows.findIndex((row) => (bytes += row.bytes) > PAGE_BYTES);
  return end < 0 ? rows : rows.slice(0, Math.max(1, end));
}

function getHashPage(rows: Row[], from: number): number[] {
  return rows.slice(from, from + HASHES_PER_PAGE).map((row) => row.hash);
}

function computeDigest(rows: Row[]): number {
  return rows.reduce((sum, row) => (sum + row.hash) % KEY_SPACE_SIZE, 0);
}
