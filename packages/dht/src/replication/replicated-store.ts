/** Reads and writes replicated rows at a key's primary. */
import { AoicastError, type PeerId } from '@aoicast/base';
import { RetryLaterError } from '../dht-runtime.ts';
import { hashKey } from '../key-space/key-position.ts';
import { KeyRangeSet } from '../key-space/key-range-set.ts';
import type { KeyRouting, RingStorage } from '../routing/key-routing.ts';
import type { DhtNetwork } from '../rpc/dht-network.ts';
import type { Sender } from '../types.ts';
import { AntiEntropy } from './anti-entropy.ts';
import { ChainReplicator } from './chain-replicator.ts';
import { KeyHandoff } from './key-handoff.ts';
import { ReplicaStore } from './replica-store.ts';
import { MAX_VALUE_BYTES, type Row, type RowAddress } from './row-store.ts';

/** How long a request waits for the chain before its sender gets a `retryLater` reply. */
const CHAIN_WAIT_TIMEOUT_MS = 6000;
const PREFETCH_THRESHOLD_BYTES = 256 * 1024;
const POLL_INTERVAL_MS = 200;
/** A range of which no replica is found for this long, while the server is reachable, is reset to empty. */
export const RANGE_RESET_TIMEOUT_MS = 60_000;

export interface RowChange<Result> {
  result: Result;
  /** If omitted, the row is unchanged. `null` deletes it. */
  value?: Uint8Array | null;
  expiresAtMs?: number;
  /** Default: the row's current account, or else the sender's. */
  account?: string;
  /** Set if the write is part of a removal, which a full quota must not refuse. */
  hasQuotaHeadroom?: boolean;
}

export function getQuotaAccount({ id, user }: Sender): string {
  return user === undefined ? id : `user ${user}`;
}

export class ReplicatedStore implements RingStorage {
  private readonly network: DhtNetwork;
  readonly getRing: () => KeyRouting;
  readonly replicaStore: ReplicaStore;
  private readonly antiEntropy: AntiEntropy;
  private readonly chain: ChainReplicator;
  private readonly handoff: KeyHandoff;
  private readonly waiters: (() => void)[] = [];
  private completeAtMs = 0;
  private replicaRange = KeyRangeSet.NONE;

  constructor(network: DhtNetwork, getRing: () => KeyRouting) {
    this.network = network;
    this.getRing = getRing;
    const { runtime, rpc } = network;
    this.replicaStore = new ReplicaStore(runtime);
    this.antiEntropy = new AntiEntropy(runtime, rpc, getRing, this.replicaStore, {
      onRowChanged: (row) =>
        getRing().primaryRange.has(this.replicaStore.rows.getPosition(row.content)) && this.chain.endTerm(),
      onPullCompleted: () => this.onRingChanged(),
    });
    this.chain = new ChainReplicator(runtime, rpc, getRing, this.replicaStore, this.antiEntropy, () =>
      this.wakeWaiters(),
    );
    this.handoff = new KeyHandoff(network, getRing, this.replicaStore, this.antiEntropy);
  }

  get canAdmit(): boolean {
    return this.antiEntropy.isSynced && this.antiEntropy.isPredecessorSynced;
  }

  /** The ranges whose rows are complete and current while the callback of `read` runs. */
  get readableRanges(): KeyRangeSet {
    return this.chain.termRange.intersect(this.replicaStore.syncedRanges);
  }

  get requiresPrefetch(): boolean {
    return this.replicaStore.rows.bytes > PREFETCH_THRESHOLD_BYTES;
  }

  /** Copies only the rows. They may be stale by the time of the join, so `syncedRanges` is not extended. */
  async prefetchRows(from: PeerId, replicaRange: KeyRangeSet): Promise<void> {
    await this.antiEntropy.transfer.pull(from, replicaRange, () => {});
  }

  onRingCreated(): void {
    this.replicaStore.syncedRanges = KeyRangeSet.ALL;
  }

  onRingChanged(): void {
    const { replicaRange } = this.getRing();
    // Writes to keys that have left the replica range bypass this peer, so its rows for them are no longer
    // complete.
    if (replicaRange !== this.replicaRange)
      this.replicaStore.syncedRanges = this.replicaStore.syncedRanges.subtract(
        this.replicaRange.subtract(replicaRange),
      );
    this.replicaRange = replicaRange;
    this.antiEntropy.update();
    this.chain.update();
  }

  /** Runs `readRows` when the local rows at `position` are complete and current. Throws `RetryLaterError`. */
  async read<Result>(position: number, readRows: (nowMs: number) => Result): Promise<Result> {
    const { runtime } = this.network;
    const deadlineMs = runtime.port.nowMs() + CHAIN_WAIT_TIMEOUT_MS;
    while (!(this.chain.canRead(position) && this.replicaStore.syncedRanges.has(position)))
      await this.waitForChain(position, deadlineMs);
    return readRows(runtime.world.now());
  }

  /**
   * Resolves once every replica has the row that `change` returns. `change` may run more than once. Throws
   * `RetryLaterError`.
   */
  async update<Result>(
    address: RowAddress,
    from: Sender,
    change: (liveRow: Row | undefined, nowMs: number) => RowChange<Result>,
  ): Promise<Result> {
    const { runtime } = this.network;
    const { chain, replicaStore } = this;
    const position = hashKey(address.key);
    const deadlineMs = runtime.port.nowMs() + CHAIN_WAIT_TIMEOUT_MS;
    // Requests that are already waiting go first.
    if (this.waiters.length > 0) await this.waitForChain(position, deadlineMs);
    for (; ; await this.waitForChain(position, deadlineMs)) {
      if (!chain.canWrite(position) || !replicaStore.syncedRanges.has(position)) continue;
      const nowMs = runtime.world.now();
      const previous = replicaStore.rows.get(address);
      const liveRow = previous?.isLiveAt(nowMs) ? previous : undefined;
      const { result, value, expiresAtMs, account, hasQuotaHeadroom } = change(liveRow, nowMs);

      let row = previous;
      if (value !== undefined) {
        assertValueSize(value);
        row = chain.createVersionedRow({
          ...address,
          account: account ?? liveRow?.content.account ?? getQuotaAccount(from),
          expiresAtMs: normalizeExpiryMs(value ? expiresAtMs : nowMs),
          value: value ?? undefined,
        });
        replicaStore.rows.assertQuota(row, hasQuotaHeadroom ?? false);
      } else if (previous && !previous.isConfirmed && !chain.isInCurrentTerm(previous)) {
        // The result may depend on an earlier primary's unconfirmed write, so that row is replicated again.
        row = chain.createVersionedRow(previous.content);
      }
      if (row && row !== previous) replicaStore.write(row);
      if (!row || row.isConfirmed || (await chain.commit(row))) return result;
    }
  }

  tick(nowMs: number): void {
    const { primaryRange } = this.getRing();
    if (this.replicaStore.syncedRanges.covers(primaryRange) || this.network.runtime.world.status !== 'online')
      this.completeAtMs = nowMs;
    if (nowMs - this.completeAtMs > RANGE_RESET_TIMEOUT_MS)
      this.replicaStore.syncedRanges = this.replicaStore.syncedRanges.union(primaryRange);
    this.onRingChanged();
    this.antiEntropy.tick(nowMs);
    this.handoff.tick(nowMs);
  }

  async leave(): Promise<void> {
    const ring = this.getRing();
    const { primaryRange, successor } = ring;
    ring.leave();
    this.network.ringDistances.update(ring.memberState);
    await this.handoff.handOffRows(primaryRange, successor);
  }

  private async waitForChain(position: number, deadlineMs: number): Promise<void> {
    const { runtime } = this.network;
    if (runtime.isClosed || !this.getRing().primaryRange.has(position) || runtime.port.nowMs() > deadlineMs)
      throw new RetryLaterError();
    if (this.chain.canRead(position) && !this.replicaStore.syncedRanges.has(position))
      throw new RetryLaterError(true);
    await new Promise<void>((resolve) => {
      if (this.waiters.push(resolve) === 1)
        void runtime.sleep(POLL_INTERVAL_MS).then(() => this.wakeWaiters());
    });
  }

  private wakeWaiters(): void {
    for (const resolve of this.waiters.splice(0)) resolve();
  }
}

export function normalizeExpiryMs(timeMs: number | undefined): number | undefined {
  return timeMs !== undefined && timeMs < Number.MAX_SAFE_INTEGER
    ? Math.max(0, Math.floor(timeMs))
    : undefined;
}

function assertValueSize(value: Uint8Array | null): void {
  if (value && value.length > MAX_VALUE_BYTES) {
    throw new AoicastError('too-large', `A row has ${value.length} bytes. The limit is ${MAX_VALUE_BYTES}.`);
  }
}
