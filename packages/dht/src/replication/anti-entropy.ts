/**
 * Synchronises the local replica with the predecessor and the successor. This implements both the key transfer
 * on joining and replica repair.
 *
 * The predecessor must quote the local `fencingToken` with each write. The token is incremented for each new
 * predecessor, and for each row that the predecessor may lack, and is learnt only by pulling the local rows. So
 * a write that passes a whole chain comes from a primary that had every row of every replica.
 */
import { boolean, decode, DecodeError, encode, struct, uint, type PeerId, type ValueOf } from '@aoicast/base';
import { getRangeAfter } from '../chord/ring-neighbours.ts';
import type { DhtRuntime } from '../dht-runtime.ts';
import { KeyRangeSet } from '../key-space/key-range-set.ts';
import type { KeyRouting } from '../routing/key-routing.ts';
import type { RpcEndpoint } from '../rpc/rpc-endpoint.ts';
import { RangeTransfer } from './range-transfer.ts';
import type { ReplicaStore } from './replica-store.ts';
import type { Row } from './row-store.ts';

/** Repairs writes that stopped part of the way along a chain. */
const REPAIR_INTERVAL_MS = 30_000;
const RETRY_DELAY_MS = 300;

const replicaStatus = struct({
  fencingToken: uint,
  /** Counts the rows received other than through the chain, which the successor then also lacks. */
  revision: uint,
  syncedRanges: KeyRangeSet.codec,
  isSynced: boolean,
});
type ReplicaStatus = ValueOf<typeof replicaStatus>;

/** The result of the last pull from one side. */
interface CompletedPull {
  from: PeerId;
  ranges: KeyRangeSet;
  /** A successor's fencing token, or a predecessor's revision. */
  remoteCounter: number;
  atMs: number;
}

type Side = 'successor' | 'predecessor';

export class AntiEntropy {
  private readonly runtime: DhtRuntime;
  private readonly getRing: () => KeyRouting;
  private readonly replicaStore: ReplicaStore;
  private readonly listener: { onRowChanged(row: Row): void; onPullCompleted(): void };
  fencingToken = 0;
  /** Whether a first pull has completed, or none was needed. */
  isSynced = false;
  readonly transfer: RangeTransfer;
  private revision = 0;
  private predecessor: PeerId | undefined;
  private publishedSummary = '';
  private readonly lastPulls: Partial<Record<Side, CompletedPull>> = {};
  private readonly activePulls: Partial<Record<Side, PeerId>> = {};
  private readonly decodedStatuses = new WeakMap<Uint8Array, ReplicaStatus>();

  constructor(
    runtime: DhtRuntime,
    rpc: RpcEndpoint,
    getRing: () => KeyRouting,
    replicaStore: ReplicaStore,
    listener: { onRowChanged(row: Row): void; onPullCompleted(): void },
  ) {
    this.runtime = runtime;
    this.getRing = getRing;
    this.replicaStore = replicaStore;
    this.listener = listener;
    this.transfer = new RangeTransfer(runtime, rpc, replicaStore, () => this.fencingToken);
  }

  /** The fencing token that a write to the successor must quote. Undefined until its rows have been pulled. */
  get successorToken(): number | undefined {
    const { successor, forwardedRange } = this.getRing();
    const pull = this.lastPulls.successor;
    if (!successor || pull?.from !== successor) return undefined;
    const isCurrent = (this.getReplicaStatus(successor)?.fencingToken ?? 0) <= pull.remoteCounter;
    return isCurrent && pull.ranges.covers(this.getSharedRanges(successor, forwardedRange))
      ? pull.remoteCounter
      : undefined;
  }

  get isPredecessorSynced(): boolean {
    const { predecessor } = this.getRing();
    return predecessor === undefined || this.getReplicaStatus(predecessor)?.isSynced === true;
  }

  /** Pulls rows and synced ranges from any peer. Resolves to that peer's fencing token. */
  async pullRanges(from: PeerId, ranges: KeyRangeSet, side?: Side): Promise<number> {
    const { replicaStore } = this;
    const pulled = await this.transfer.pull(from, ranges, (row, isRemoteRow) => {
      if (side !== 'predecessor' || !isRemoteRow) this.fencingToken++;
      this.revision++;
      this.listener.onRowChanged(row);
    });
    // The replica range may have moved meanwhile. A leaving peer's ranges are all kept, in order to be
    // offloaded.
    replicaStore.syncedRanges = replicaStore.syncedRanges.union(
      side ? pulled.syncedRanges.intersect(this.getRing().replicaRange) : pulled.syncedRanges,
    );
    return pulled.fencingToken;
  }

  update(): void {
    const { predecessor, successor, replicaRange, isAlone, memberState } = this.getRing();
    if (memberState !== 'member') return;
    if (predecessor !== this.predecessor) this.fencingToken++;
    this.predecessor = predecessor;
    this.isSynced ||= isAlone;
    if (successor) {
      // One range more than writes need, so that they continue during the catch-up after a preceding peer
      // fails.
      const ranges = this.getSharedRanges(successor, replicaRange);
      const isCurrent = this.successorToken !== undefined && this.lastPulls.successor?.ranges.covers(ranges);
      if (!isCurrent || this.hasMissingRanges(successor, ranges))
        this.startPull('successor', successor, ranges);
    }
    const remote = predecessor && this.getReplicaStatus(predecessor);
    if (remote && this.isSynced) {
      const pull = this.lastPulls.predecessor;
      const isCurrent =
        pull?.from === predecessor &&
        pull.remoteCounter === remote.revision &&
        pull.ranges.covers(replicaRange);
      const isDue = !isCurrent || this.runtime.port.nowMs() - pull.atMs > REPAIR_INTERVAL_MS;
      if (isDue || this.hasMissingRanges(predecessor, replicaRange))
        this.startPull('predecessor', predecessor, replicaRange);
    }
    this.publishStatus();
  }

  tick(nowMs: number): void {
    this.transfer.tick(nowMs);
  }

  /** In a small ring `ranges` includes the successor's primary range, whose writes reach the successor first. */
  private getSharedRanges(successor: PeerId, ranges: KeyRangeSet): KeyRangeSet {
    return ranges.subtract(getRangeAfter(this.runtime.port.id, successor));
  }

  private hasMissingRanges(peerId: PeerId, ranges: KeyRangeSet): boolean {
    const remote = this.getReplicaStatus(peerId);
    return !!remote && !this.replicaStore.syncedRanges.covers(remote.syncedRanges.intersect(ranges));
  }

  private startPull(side: Side, from: PeerId, ranges: KeyRangeSet): void {
    if (this.activePulls[side] === from) return;
    this.activePulls[side] = from;
    const revision = this.getReplicaStatus(from)?.revision ?? 0;
    void this.runtime.ignoreNetworkErrors(this.pullRanges(from, ranges, side)).then(async (fencingToken) => {
      if (fencingToken === undefined) await this.runtime.sleep(RETRY_DELAY_MS);
      if (this.activePulls[side] !== from || this.runtime.isClosed) return;
      this.activePulls[side] = undefined;
      if (fencingToken === undefined) return;
      const remoteCounter = side === 'successor' ? fencingToken : revision;
      this.lastPulls[side] = { from, ranges, remoteCounter, atMs: this.runtime.port.nowMs() };
      this.isSynced = true;
      this.listener.onPullCompleted();
    });
  }

  private publishStatus(): void {
    const { fencingToken, revision, isSynced } = this;
    const syncedRanges = this.replicaStore.syncedRanges.intersect(this.getRing().replicaRange);
    const summary = `${fencingToken} ${revision} ${isSynced} ${syncedRanges.edges}`;
    if (summary === this.publishedSummary) return;
    this.publishedSummary = summary;
    this.getRing().publishReplicaStatus(
      encode(replicaStatus, { fencingToken, revision, syncedRanges, isSynced }),
    );
  }

  private getReplicaStatus(peerId: PeerId): ReplicaStatus | undefined {
    const encoded = this.getRing().getReplicaStatus(peerId);
    if (!encoded || encoded.length === 0) return undefined;
    try {
      if (!this.decodedStatuses.has(encoded))
        this.decodedStatuses.set(encoded, decode(replicaStatus, encoded));
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
    }
    return this.decodedStatuses.get(encoded);
  }
}
