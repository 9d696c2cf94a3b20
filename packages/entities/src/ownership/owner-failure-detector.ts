/**
 * Finds orphans among the locally stored records, and offers them to new owners. An owner is probed when its
 * lease is about to expire, when a caller reports a timeout, and periodically while its entities sleep. Only
 * the record table decides ownership, so there is never a second election.
 */
import type { PeerId } from '@aoicast/base';
import type { Dht } from '@aoicast/dht';
import pLimit from 'p-limit';
import type { EntityRpc } from '../entity-rpc.ts';
import { ignoreNetworkErrors } from '../ignore-network-errors.ts';
import { MAX_BATCH_SIZE, RESPONSE_TIMEOUT_MS } from '../limits.ts';
import { CLOCK_SKEW_MS, isSameEpoch, type EntityRecord } from '../records/entity-record.ts';
import { openRecordTable, type RecordTable } from '../records/record-table.ts';

/** A lease with less than this remaining has missed its renewal. The probe completes before the lease expires. */
const OVERDUE_MS = RESPONSE_TIMEOUT_MS + 500;
/** An owner that responds to probes but does not renew for this long still loses the entity. */
const GRACE_MS = 15_000;
/** The primary may not run entities, so each replica acts this much later than the previous one. */
const RANK_DELAY_MS = 1500;
const LEASE_CHECK_INTERVAL_MS = 300;
/** Each scan probes one owner of sleeping entities that has no direct link. */
const SCAN_INTERVAL_MS = 3000;
/** In one scan of this many, every replica does the urgent work of a primary that has opened only the index. */
const SCANS_PER_FALLBACK = 5;
const RETRY_DELAY_MS = 1000;
const CONCURRENT_OFFERS = 64;

interface Suspicion {
  record: EntityRecord;
  /** A caller that is waiting for the entity, and so the best new owner. */
  reporterId: PeerId | undefined;
  state: 'suspect' | 'probing' | 'orphan' | 'offering';
  nextAtMs: number;
  failureCount: number;
}

export class OwnerFailureDetector {
  private readonly dht: Dht;
  private readonly rpc: Pick<EntityRpc, 'probeOwner' | 'adopt' | 'notifyConflict'>;
  private readonly getTimeMs: () => number;
  readonly recordTable: RecordTable;
  private readonly suspicions = new Map<string, Suspicion>();
  /** The leases of the stored records, so that the records are iterated only when one is overdue. */
  private readonly leases = new Map<string, { untilMs: number; checkAtMs: number }>();
  private probedAtMs = new Map<PeerId, number>();
  /** Pairs of a peer and a kind that it cannot run. Cleared by each scan. */
  private readonly unsupportedKinds = new Set<string>();
  private readonly limitOffers = pLimit(CONCURRENT_OFFERS);
  private nextLeaseCheckAtMs = 0;
  private nextScanAtMs = 0;
  private scanCount = 0;

  constructor(
    dht: Dht,
    rpc: Pick<EntityRpc, 'probeOwner' | 'adopt' | 'notifyConflict'>,
    getTimeMs: () => number,
  ) {
    this.dht = dht;
    this.rpc = rpc;
    this.getTimeMs = getTimeMs;
    this.recordTable = openRecordTable(dht, getTimeMs, {
      isOrphan: (id, record) => {
        const suspicion = this.getSuspicion(id, record);
        return suspicion?.state === 'orphan' || suspicion?.state === 'offering';
      },
      onOwnerSuspected: (id, record, by) => void (this.openSuspicion(id, record).reporterId ??= by),
      onChange: (id, record) => {
        if (record?.leaseUntilMs === undefined) this.leases.delete(id);
        else
          this.leases.set(id, {
            untilMs: record.leaseUntilMs || getTimeMs(),
            checkAtMs: record.leaseUntilMs - OVERDUE_MS,
          });
        if (!record || !this.getSuspicion(id, record)) this.suspicions.delete(id);
        if (record?.notifications.length)
          this.nextScanAtMs = Math.min(this.nextScanAtMs, getTimeMs() + RETRY_DELAY_MS);
      },
    });
    dht.addHooks({ tick: () => this.tick(getTimeMs()) });
  }

  private tick(nowMs: number): void {
    if (nowMs >= this.nextScanAtMs) this.scanRecords(nowMs);
    else if (nowMs >= this.nextLeaseCheckAtMs) this.checkLeases(nowMs);

    const suspects = new Map<PeerId, [string, Suspicion][]>();
    for (const [id, suspicion] of this.suspicions) {
      if (nowMs < suspicion.nextAtMs) continue;
      if (suspicion.state === 'orphan') void this.offerOrphan(id, suspicion);
      if (suspicion.state !== 'suspect') continue;
      const { owner } = suspicion.record;
      if (!suspects.has(owner)) suspects.set(owner, []);
      suspects.get(owner)?.push([id, suspicion]);
    }
    for (const [owner, suspicions] of suspects) void this.probeOwner(owner, suspicions);
  }

  private checkLeases(nowMs: number): void {
    this.nextLeaseCheckAtMs = nowMs + LEASE_CHECK_INTERVAL_MS;
    let isAnyDue = false;
    for (const { checkAtMs } of this.leases.values()) isAnyDue ||= checkAtMs <= nowMs;
    if (isAnyDue)
      for (const { key, value, rank } of this.recordTable.getStoredRows())
        this.checkLease(key, value, rank, nowMs);
  }

  private checkLease(id: string, record: EntityRecord, rank: number, nowMs: number): void {
    if (record.leaseUntilMs === undefined) return;
    // A lease of 0 was never valid, so its expiry is the time at which it was first seen.
    const untilMs = record.leaseUntilMs || (this.leases.get(id)?.untilMs ?? nowMs);
    const dueAtMs = untilMs - OVERDUE_MS + rank * RANK_DELAY_MS;
    this.leases.set(id, { untilMs, checkAtMs: nowMs < dueAtMs ? dueAtMs : Infinity });
    if (nowMs >= dueAtMs) this.openSuspicion(id, record);
  }

  private scanRecords(nowMs: number): void {
    this.nextScanAtMs = nowMs + SCAN_INTERVAL_MS;
    const { port } = this.dht;
    const isFallbackScan = ++this.scanCount % SCANS_PER_FALLBACK === 0;
    const stored = new Set<string>();
    const unlinked = new Map<PeerId, [string, EntityRecord][]>();
    for (const { key, value, rank } of this.recordTable.getStoredRows()) {
      stored.add(key);
      this.checkLease(key, value, rank, nowMs);
      if (rank > 1 && !isFallbackScan) continue;
      for (const { to, untilMs } of value.notifications)
        if (nowMs < untilMs) this.rpc.notifyConflict.sendNotification(to, key);
      const { owner, tombstone, leaseUntilMs } = value;
      const isLocalOrLinked = owner === port.id || port.neighbours.get(owner)?.doubtful === false;
      const isResponsible = rank === 0 || (isFallbackScan && value.isOwnerScoped);
      if (!isResponsible || tombstone || leaseUntilMs !== undefined || isLocalOrLinked) continue;
      if (value.isOwnerScoped) this.openSuspicion(key, value);
      else if (!unlinked.has(owner)) unlinked.set(owner, [[key, value]]);
      else unlinked.get(owner)?.push([key, value]);
    }
    for (const id of this.leases.keys()) if (!stored.has(id)) this.leases.delete(id);
    for (const [id, { state, failureCount }] of this.suspicions)
      if (state === 'orphan' && failureCount > 0 && !stored.has(id)) this.suspicions.delete(id);
    this.unsupportedKinds.clear();

    const probeTimes = [...unlinked.keys()].map((owner) => [owner, this.probedAtMs.get(owner) ?? 0] as const);
    this.probedAtMs = new Map(probeTimes);
    const [[next] = []] = probeTimes.sort((a, b) => a[1] - b[1]);
    if (next === undefined) return;
    this.probedAtMs.set(next, nowMs);
    for (const [id, record] of unlinked.get(next) ?? []) this.openSuspicion(id, record);
  }

  /** A suspicion applies to one version of a record, so any commit by the owner clears it. */
  private getSuspicion(id: string, record: EntityRecord): Suspicion | undefined {
    const suspicion = this.suspicions.get(id);
    return suspicion && isSameEpoch(suspicion.record, record) && suspicion.record.version === record.version
      ? suspicion
      : undefined;
  }

  private openSuspicion(id: string, record: EntityRecord): Suspicion {
    const suspicion = this.getSuspicion(id, record) ?? {
      record,
      reporterId: undefined,
      state: 'suspect',
      nextAtMs: 0,
      failureCount: 0,
    };
    suspicion.record = record;
    this.suspicions.set(id, suspicion);
    return suspicion;
  }

  private async probeOwner(owner: PeerId, suspicions: [string, Suspicion][]): Promise<void> {
    for (const [, suspicion] of suspicions) suspicion.state = 'probing';
    // For sleeping entities that no caller has reported, the owner only has to respond.
    const urgent = suspicions.filter(
      ([, { record, reporterId }]) => reporterId ?? record.leaseUntilMs !== undefined,
    );
    const ids = urgent.slice(0, MAX_BATCH_SIZE).map(([id]) => id);
    const timeoutMs = ids.length > 0 ? RESPONSE_TIMEOUT_MS : 2 * RESPONSE_TIMEOUT_MS;
    const unownedIds = await ignoreNetworkErrors(this.rpc.probeOwner.sendRequest(owner, ids, { timeoutMs }));
    const nowMs = this.getTimeMs();
    for (const [id, suspicion] of suspicions) {
      if (this.suspicions.get(id) !== suspicion) continue;
      const { leaseUntilMs } = suspicion.record;
      const isRenewalOverdue = nowMs > (this.leases.get(id)?.untilMs ?? Infinity) + GRACE_MS;
      if (!unownedIds || unownedIds.includes(id) || isRenewalOverdue) {
        suspicion.state = 'orphan';
        suspicion.nextAtMs = (leaseUntilMs ?? 0) + CLOCK_SKEW_MS;
      } else if (leaseUntilMs === undefined) {
        this.suspicions.delete(id);
      } else {
        suspicion.state = 'suspect';
        suspicion.nextAtMs = ids.includes(id) ? nowMs + RETRY_DELAY_MS : nowMs;
      }
    }
  }

  /** Offers the orphan to the reporter, the local peer and its neighbours in turn, until one can run it. */
  private async offerOrphan(id: string, suspicion: Suspicion): Promise<void> {
    const { port } = this.dht;
    const { kind, epoch } = suspicion.record;
    const peers = [
      ...(suspicion.reporterId ? [suspicion.reporterId] : []),
      port.id,
      ...port.neighbours.keys(),
    ];
    const supportsKind = (peerId: PeerId): boolean => !this.unsupportedKinds.has(`${peerId} ${kind}`);
    const candidates = peers.filter(supportsKind);
    const candidate = candidates[suspicion.failureCount % candidates.length];
    if (candidate === undefined) return void (suspicion.nextAtMs = this.getTimeMs() + RETRY_DELAY_MS);

    suspicion.state = 'offering';
    const adoption = await this.limitOffers(() => {
      if (this.suspicions.get(id) !== suspicion || !supportsKind(candidate)) return 'skipped';
      return ignoreNetworkErrors(
        this.rpc.adopt.sendRequest(candidate, { id, kind, epoch }, { timeoutMs: 2 * RESPONSE_TIMEOUT_MS }),
      );
    });
    suspicion.state = 'orphan';
    if (adoption === 'skipped') return;
    if (adoption === 'unsupported' || adoption === undefined)
      return void this.unsupportedKinds.add(`${candidate} ${kind}`);
    // Also after 'adopted': only the record's next version clears the suspicion.
    suspicion.nextAtMs =
      this.getTimeMs() + Math.min(SCAN_INTERVAL_MS, (suspicion.failureCount++ * RETRY_DELAY_MS) / 2);
  }
}
