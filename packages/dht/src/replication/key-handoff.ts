/**
 * Hands rows to other peers, on leaving and when the replica range moves. No row is dropped before another peer
 * has it.
 */
import { AoicastError, boolean, struct, type PeerId } from '@aoicast/base';
import { KeyRangeSet } from '../key-space/key-range-set.ts';
import type { KeyRouting } from '../routing/key-routing.ts';
import type { Target } from '../routing/packet.ts';
import type { DhtNetwork } from '../rpc/dht-network.ts';
import type { RpcStub } from '../rpc/rpc-method.ts';
import type { AntiEntropy } from './anti-entropy.ts';
import type { ReplicaStore } from './replica-store.ts';
import type { Row } from './row-store.ts';

const OFFLOAD_INTERVAL_MS = 10_000;
/** Rows received from a leaving peer may be the last copies, and their primaries are waiting for them. */
const REOFFER_DELAY_MS = 1000;
const OFFER_TIMEOUT_MS = 10_000;
const LEAVE_OFFER_TIMEOUT_MS = 600;
/** The time for a leaving peer's neighbours to announce whether they are also leaving. */
const LEAVE_BEACON_WAIT_MS = 300;
/**
 * Leaving peers further from the ring hand off through this one, which stays until it has relayed nothing for
 * this long.
 */
const RELAY_IDLE_TIMEOUT_MS = 1000;

export class KeyHandoff {
  private readonly network: DhtNetwork;
  private readonly getRing: () => KeyRouting;
  private readonly replicaStore: ReplicaStore;
  private readonly antiEntropy: AntiEntropy;
  /** The receiver pulls the rows, and responds with the ranges that it accepted. */
  private readonly offerRpc: RpcStub<{ ranges: KeyRangeSet; isLeaving: boolean }, KeyRangeSet>;
  /** Deduplicates offers: a leaving peer retransmits its offer while the first pull is still in progress. */
  private readonly activePulls = new Map<string, Promise<unknown>>();
  private nextRunAtMs = 0;
  private isOffloading = false;
  /** Rows that were in range at the last round are kept for one more, in case the change is reverted. */
  private previousReplicaRange = KeyRangeSet.ALL;
  /** Ranges received from leaving peers. Their primaries must be notified even if they contain no rows. */
  private receivedRanges = KeyRangeSet.NONE;

  constructor(
    network: DhtNetwork,
    getRing: () => KeyRouting,
    replicaStore: ReplicaStore,
    antiEntropy: AntiEntropy,
  ) {
    this.network = network;
    this.getRing = getRing;
    this.replicaStore = replicaStore;
    this.antiEntropy = antiEntropy;
    this.offerRpc = network.rpc.defineMethod({
      name: 'offer',
      request: struct({ ranges: KeyRangeSet.codec, isLeaving: boolean }),
      response: KeyRangeSet.codec,
      authLevel: 'link',
      handle: ({ ranges, isLeaving }, from) =>
        this.acceptOffer(from.id, isLeaving ? ranges : ranges.intersect(getRing().primaryRange)),
    });
  }

  tick(nowMs: number): void {
    if (
      nowMs < this.nextRunAtMs ||
      this.isOffloading ||
      this.getRing().memberState !== 'member' ||
      !this.antiEntropy.isSynced
    )
      return;
    this.nextRunAtMs = nowMs + OFFLOAD_INTERVAL_MS;
    this.isOffloading = true;
    void this.network.runtime.ignoreNetworkErrors(this.offloadRows()).then(() => (this.isOffloading = false));
  }

  /** Resolves when a peer that is not leaving has the local rows, or there is no such peer. */
  async handOffRows(primaryRange: KeyRangeSet, successor: PeerId | undefined): Promise<void> {
    const { runtime, ringDistances, router } = this.network;
    const startMs = runtime.port.nowMs();
    // When many peers leave at once, their primary ranges together form one full copy, so those are sent first.
    for (const ranges of [primaryRange, KeyRangeSet.ALL.subtract(primaryRange)]) {
      if (
        ranges.intersect(this.replicaStore.syncedRanges).isEmpty &&
        this.replicaStore.rows.getRowsInRange(ranges).length === 0
      )
        continue;
      for (
        let handoffTarget;
        !runtime.isClosed && (handoffTarget = this.findHandoffTarget(successor));
        successor = undefined
      ) {
        const offered = this.offerRpc.sendRequest(
          handoffTarget,
          { ranges, isLeaving: true },
          { timeoutMs: LEAVE_OFFER_TIMEOUT_MS },
        );
        if (await runtime.ignoreNetworkErrors(offered)) break;
      }
    }
    const isRelay = (): boolean =>
      runtime.port.nowMs() < Math.max(startMs, router.relayedAtMs) + RELAY_IDLE_TIMEOUT_MS &&
      [...ringDistances.neighbourBeacons.values()].some(
        ({ memberState, hops }) => memberState === 'leaving' && hops > ringDistances.hops,
      );
    const isNeeded = (): boolean =>
      runtime.port.nowMs() < startMs + LEAVE_BEACON_WAIT_MS || (ringDistances.isRingReachable && isRelay());
    while (!runtime.isClosed && ringDistances.neighbourBeacons.size > 0 && isNeeded()) await runtime.sleep(1);
  }

  private findHandoffTarget(successor: PeerId | undefined): Target | undefined {
    const { ringDistances } = this.network;
    if (successor && ringDistances.isMember(successor)) return { type: 'peer', id: successor };
    if (ringDistances.isRingReachable) return { type: 'anyMember' };
    const [joiningPeer] = ringDistances.getNeighboursInState('joining');
    return joiningPeer ? { type: 'peer', id: joiningPeer } : undefined;
  }

  private async acceptOffer(from: PeerId, ranges: KeyRangeSet): Promise<KeyRangeSet> {
    const offerKey = `${from} ${ranges.edges}`;
    if (this.getRing().memberState !== 'leaving' && !this.activePulls.has(offerKey)) {
      const pull = this.antiEntropy.pullRanges(from, ranges).finally(() => this.activePulls.delete(offerKey));
      this.activePulls.set(offerKey, pull);
    }
    await this.activePulls.get(offerKey);
    if (this.getRing().memberState === 'leaving')
      throw new AoicastError('peer-left', 'The handoff target is also leaving.');
    if (!this.getRing().replicaRange.covers(ranges)) {
      this.previousReplicaRange = this.previousReplicaRange.subtract(ranges);
      this.receivedRanges = this.receivedRanges.union(ranges);
      this.nextRunAtMs = Math.min(this.nextRunAtMs, this.network.runtime.port.nowMs() + REOFFER_DELAY_MS);
    }
    return ranges;
  }

  private async offloadRows(): Promise<void> {
    const { replicaStore } = this;
    const { rows } = replicaStore;
    const nowMs = this.network.runtime.world.now();
    for (const row of rows.getRowsInRange(KeyRangeSet.ALL)) if (row.isEvictableAt(nowMs)) rows.delete(row);

    const outside = KeyRangeSet.ALL.subtract(this.getRing().replicaRange.union(this.previousReplicaRange));
    this.previousReplicaRange = this.getRing().replicaRange;
    let outOfRangeRows = rows.getRowsInRange(outside);
    for (let remaining = outside; this.getRing().memberState === 'member';) {
      const [firstRow] = outOfRangeRows;
      const unreportedRanges = this.receivedRanges.intersect(replicaStore.syncedRanges).intersect(remaining);
      const position = firstRow ? rows.getPosition(firstRow.content) : unreportedRanges.edges[0];
      if (position === undefined) return this.dropRows(outside, []);
      const request = { ranges: remaining, isLeaving: false };
      const accepted = await this.offerRpc.sendRequest({ type: 'key', position }, request, {
        timeoutMs: OFFER_TIMEOUT_MS,
      });
      if (!accepted.has(position)) return;
      const isAccepted = (row: Row): boolean => accepted.has(rows.getPosition(row.content));
      if (outOfRangeRows.some(isAccepted))
        this.dropRows(accepted.intersect(remaining), outOfRangeRows.filter(isAccepted));
      outOfRangeRows = outOfRangeRows.filter((row) => !isAccepted(row));
      remaining = remaining.subtract(accepted);
    }
  }

  private dropRows(ranges: KeyRangeSet, outOfRangeRows: Row[]): void {
    const { replicaStore } = this;
    const dropped = ranges.subtract(this.getRing().replicaRange);
    for (const row of outOfRangeRows)
      if (dropped.has(replicaStore.rows.getPosition(row.content))) replicaStore.rows.delete(row);
    replicaStore.syncedRanges = replicaStore.syncedRanges.subtract(dropped);
    this.receivedRanges = this.receivedRanges.subtract(ranges);
  }
}
