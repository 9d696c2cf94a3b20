/**
 * Chain replication (van Renesse and Schneider) along the ring. A write passes from the key's primary through
 * its next seven successors, and is confirmed when the last has stored it. Each replica accepts writes only
 * from its own predecessor, so if two peers both act as a key's primary, at most one has a complete chain.
 *
 * A primary's writes carry its *term*. It starts a term only after an empty write (a probe) has passed the
 * whole chain, so a replaced primary cannot outrank its replacement.
 */
import { nothing, oneOf, optional, peerId, struct, uint, type PeerId, type ValueOf } from '@aoicast/base';
import { isBetweenPeers } from '../chord/ring-neighbours.ts';
import type { DhtRuntime } from '../dht-runtime.ts';
import { KeyRangeSet } from '../key-space/key-range-set.ts';
import { MAX_BYTES_PER_PEER, ROW_OVERHEAD_BYTES } from '../limits.ts';
import { REPLICATION_FACTOR, type KeyRouting } from '../routing/key-routing.ts';
import type { RpcEndpoint } from '../rpc/rpc-endpoint.ts';
import type { RpcStub } from '../rpc/rpc-method.ts';
import type { AntiEntropy } from './anti-entropy.ts';
import type { ReplicaStore } from './replica-store.ts';
import { createPeerQuotaError, MAX_CLOCK_LEAD_MS, Row, type RowContent } from './row-store.ts';

/** The timeout scales with the chain's recent delay, since retransmitting on a slow chain would slow it further. */
const CHAIN_TIMEOUT_MS = { minMs: 1500, maxMs: 15_000, delayFactor: 2.5 };
/** Limits one primary's unconfirmed writes. Each link carries those of seven primaries. */
const WINDOW_BYTES = 24 * 1024;
const PROBE_INTERVAL_MS = 300;

const chainWrite = struct({
  primary: peerId,
  nonce: uint,
  fencingToken: uint,
  replicaCount: uint,
  row: optional(Row.codec),
});
type ChainWrite = ValueOf<typeof chainWrite>;
const result = oneOf(['stored', 'broken', 'full']);
type ChainResult = ValueOf<typeof result>;

export class ChainReplicator {
  private readonly runtime: DhtRuntime;
  private readonly rpc: RpcEndpoint;
  private readonly getRing: () => KeyRouting;
  private readonly replicaStore: ReplicaStore;
  private readonly antiEntropy: AntiEntropy;
  private readonly onWritable: () => void;
  private term = 0;
  private serial = 0;
  /** The keys for which `term` is valid. */
  termRange = KeyRangeSet.NONE;
  /** Incremented to invalidate any probe in flight. */
  private generation = 0;
  /** Whether no write has failed since the last successful probe. */
  private isChainHealthy = false;
  private primaryRange = KeyRangeSet.NONE;
  private leaseUntilMs = -Infinity;
  private probedAtMs = -Infinity;
  private delayMs = 0;
  private unconfirmedBytes = 0;
  private readonly commits = new Map<Row, Promise<boolean>>();
  private readonly pendingWrites = new Map<number, (result: ChainResult) => void>();
  private readonly writeRpc: RpcStub<ChainWrite, void>;
  private readonly resultRpc: RpcStub<{ nonce: number; result: ChainResult }, void>;

  constructor(
    runtime: DhtRuntime,
    rpc: RpcEndpoint,
    getRing: () => KeyRouting,
    replicaStore: ReplicaStore,
    antiEntropy: AntiEntropy,
    onWritable: () => void,
  ) {
    this.runtime = runtime;
    this.rpc = rpc;
    this.getRing = getRing;
    this.replicaStore = replicaStore;
    this.antiEntropy = antiEntropy;
    this.onWritable = onWritable;
    this.writeRpc = rpc.defineMethod({
      name: 'w',
      request: chainWrite,
      response: nothing,
      authLevel: 'link',
      handle: (received, from) => {
        const result = this.replicate(received, from.id);
        if (result)
          this.resultRpc.sendNotification(
            { type: 'peer', id: received.primary },
            { nonce: received.nonce, result },
          );
      },
    });
    this.resultRpc = rpc.defineMethod({
      name: 'v',
      request: struct({ nonce: uint, result }),
      response: nothing,
      authLevel: 'none',
      handle: ({ nonce, result }) => this.pendingWrites.get(nonce)?.(result),
    });
  }

  canRead(position: number): boolean {
    const { isAlone, leaseUntilMs, primaryRange } = this.getRing();
    const isLeased = isAlone || this.runtime.port.nowMs() < leaseUntilMs;
    return isLeased && primaryRange.has(position) && this.termRange.has(position);
  }

  canWrite(position: number): boolean {
    return (
      this.canRead(position) &&
      this.isChainHealthy &&
      this.hasSuccessorToken &&
      this.unconfirmedBytes < WINDOW_BYTES
    );
  }

  isInCurrentTerm(row: Row): boolean {
    return row.content.term === this.term;
  }

  createVersionedRow(content: Omit<RowContent, 'term' | 'serial' | 'mergeCount'>): Row {
    return new Row({ ...content, term: this.term, serial: ++this.serial, mergeCount: 0 });
  }

  /** Resolves to whether every replica has stored `row`. */
  commit(row: Row): Promise<boolean> {
    const commit = this.commits.get(row) ?? this.confirmRow(row).finally(() => this.commits.delete(row));
    this.commits.set(row, commit);
    return commit;
  }

  /** Called when another primary may have written to the local primary range. */
  endTerm(): void {
    this.termRange = KeyRangeSet.NONE;
    this.generation++;
  }

  update(): void {
    const { primaryRange, isAlone, leaseUntilMs } = this.getRing();
    const nowMs = this.runtime.port.nowMs();
    if (!isAlone && nowMs >= this.leaseUntilMs) this.endTerm();
    this.leaseUntilMs = leaseUntilMs;
    if (!primaryRange.equals(this.primaryRange)) {
      this.primaryRange = primaryRange;
      this.termRange = this.termRange.intersect(primaryRange);
      this.generation++;
    }
    const isWritable = this.isChainHealthy && this.termRange.covers(primaryRange);
    if (
      !isWritable &&
      !primaryRange.isEmpty &&
      nowMs - this.probedAtMs >= PROBE_INTERVAL_MS &&
      this.hasSuccessorToken
    )
      void this.probeChain();
  }

  private get hasSuccessorToken(): boolean {
    return this.getRing().isAlone || this.antiEntropy.successorToken !== undefined;
  }

  private async confirmRow(row: Row): Promise<boolean> {
    const bytes = row.bytes - ROW_OVERHEAD_BYTES;
    this.unconfirmedBytes += bytes;
    const result = await this.sendWrite(row);
    this.unconfirmedBytes -= bytes;
    if (result === 'full') throw createPeerQuotaError();
    if (result !== 'stored') this.isChainHealthy = false;
    else if (this.unconfirmedBytes < WINDOW_BYTES / 2) this.onWritable();
    return row.isConfirmed;
  }

  private async probeChain(): Promise<void> {
    const { generation, primaryRange } = this;
    this.probedAtMs = this.runtime.port.nowMs();
    if ((await this.sendWrite(undefined)) !== 'stored' || generation !== this.generation) return;
    this.isChainHealthy = true;
    if (!this.termRange.covers(primaryRange)) {
      this.term = Math.max(
        Math.floor(this.runtime.world.now()),
        this.term + 1,
        this.replicaStore.highestTerm + 1,
      );
      this.termRange = primaryRange;
    }
    this.onWritable();
  }

  private async sendWrite(row: Row | undefined): Promise<ChainResult | undefined> {
    const { runtime, pendingWrites } = this;
    const nonce = this.rpc.createNonce();
    const sentAtMs = runtime.port.nowMs();
    const resultPromise = new Promise<ChainResult>((resolve) => {
      // A result that arrives after the timeout still confirms the row.
      const handleResult = (result: ChainResult): void => {
        pendingWrites.delete(nonce);
        if (row && result === 'stored') {
          row.isConfirmed = true;
          this.delayMs = Math.max(0.9 * this.delayMs, runtime.port.nowMs() - sentAtMs);
        }
        resolve(result);
      };
      pendingWrites.set(nonce, handleResult);
      const initialWrite = { primary: runtime.port.id, nonce, fencingToken: 0, replicaCount: 0, row };
      const result = this.getRing().isAlone ? 'stored' : this.forwardWrite(initialWrite);
      if (result) handleResult(result);
    });
    const { minMs, maxMs, delayFactor } = CHAIN_TIMEOUT_MS;
    const result = await runtime.withBacklogTimeout(
      Math.min(maxMs, Math.max(minMs, delayFactor * this.delayMs)),
      resultPromise,
    );
    if (!result) void runtime.sleep(maxMs).then(() => pendingWrites.delete(nonce));
    return result;
  }

  private replicate(received: ChainWrite, from: PeerId): ChainResult | undefined {
    const { predecessor, memberState } = this.getRing();
    if (
      memberState !== 'member' ||
      from !== predecessor ||
      received.fencingToken !== this.antiEntropy.fencingToken
    )
      return 'broken';
    const { row } = received;
    if (row) {
      if (row.content.term > this.runtime.world.now() + MAX_CLOCK_LEAD_MS) return 'broken';
      const local = this.replicaStore.rows.get(row.content);
      if (!this.replicaStore.rows.hasCapacityFor(row, (local ? 2 : 1) * MAX_BYTES_PER_PEER)) return 'full';
      if (!local || row.isNewerThan(local)) this.replicaStore.write(row);
      else if (local.content.term > row.content.term) return 'broken';
    }
    return this.forwardWrite(received);
  }

  /** Returns a result if the chain ends at the local peer. */
  private forwardWrite(chainWrite: ChainWrite): ChainResult | undefined {
    const { successor } = this.getRing();
    const fencingToken = this.antiEntropy.successorToken;
    const replicaCount = chainWrite.replicaCount + 1;
    if (replicaCount >= REPLICATION_FACTOR || successor === chainWrite.primary) return 'stored';
    if (
      !successor ||
      fencingToken === undefined ||
      isBetweenPeers(this.runtime.port.id, chainWrite.primary, successor)
    )
      return 'broken';
    this.writeRpc.sendNotification(
      { type: 'peer', id: successor },
      { ...chainWrite, fencingToken, replicaCount },
    );
    return undefined;
  }
}
