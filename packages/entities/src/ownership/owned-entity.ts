/**
 * One entity on its owner. While awake it holds a lease, which each commit of its record renews, and its logic
 * runs only under that lease. An entity without `tick` sleeps once the index and its replicas are up to date,
 * and then costs nothing. Until then its lease shows that work remains, which a later owner completes.
 */
import type { PeerId } from '@aoicast/base';
import type { Sender } from '@aoicast/dht';
import { CommandExecutor } from '../commands/command-executor.ts';
import { TransactionalState } from '../commands/transactional-state.ts';
import type { EntityContext } from '../entity-context.ts';
import type { BatchReply, CommandBatch, EntityUpdate } from '../entity-rpc.ts';
import { ignoreNetworkErrors } from '../ignore-network-errors.ts';
import { createBoxAround } from '../interest/event-region.ts';
import { createExpiredTombstone, LEASE_MS, type EntityRecord } from '../records/entity-record.ts';
import { EMPTY_STATE } from '../records/field-codecs.ts';
import { buildStateSigningInput, signAsOwner } from '../records/owner-signature.ts';
import { MIN_TOMBSTONE_MS } from '../records/record-operations.ts';
import type { ReplicationSender } from '../replication/replication-sender.ts';
import { ReplicationState } from '../replication/replication-state.ts';
import type { Kind } from '../types.ts';
import { BackupReplicator } from './backup-replicator.ts';
import type { BackupSelector } from './backup-selector.ts';
import { IndexEntryWriter } from './index-entry-writer.ts';

/** A crash therefore loses at most this much of the effects of `tick`. */
const LEASE_RENEWAL_MS = 2000;
/** An entity stays awake this long after a call, so that the next call need not wait for a lease. */
const LINGER_MS = 6000;
/** Without backups, a call need not wait for the previous call's commit. */
const MAX_CONCURRENT_COMMITS = 3;
const MAX_TICK_DELTA_MS = 250;
/** The first updates after waking may use the targets of a query this old. */
const MAX_TARGET_QUERY_AGE_MS = 3000;

export interface OwnerContext {
  readonly sender: ReplicationSender;
  readonly counts: { indexUpdates: number };
  readonly awake: Set<OwnedEntity>;
  readonly backupSelector: BackupSelector;
  readonly isLeaving: boolean;
  removeEntity(entity: OwnedEntity): void;
}

export class OwnedEntity {
  private readonly context: EntityContext;
  private readonly ownerContext: OwnerContext;
  readonly id: string;
  readonly record: EntityRecord;
  readonly kind: Kind;
  readonly hasTick: boolean;
  readonly workingState: TransactionalState;
  readonly executor: CommandExecutor;
  readonly backupReplicator: BackupReplicator;
  readonly indexWriter: IndexEntryWriter;
  readonly replicationState: ReplicationState;
  readonly ownedSinceMs: number;
  /** -1 until the record table has the local epoch. */
  confirmedVersion: number;
  /** The first version that has the tombstone. */
  endVersion = Infinity;
  isOwned = true;
  /** Whether the previous owner selected this peer. A spawner or an adopter is arbitrary. */
  isMigrated = false;
  private leaseUntilMs: number;
  private confirmedAtMs: number;
  private requestedVersion = -1;

  /** The commits in flight. */
  private readonly pendingCommits = new Set<EntityRecord>();
  private nextCommitAtMs = 0;
  private tickedAtMs: number;
  private calledAtMs = -Infinity;
  private hasFailedTick = false;
  private waiters: { isMet(): boolean; resolve(): void }[] = [];

  /** `record` is the working copy. After a migration it is ahead of the record table's. */
  constructor(
    context: EntityContext,
    ownerContext: OwnerContext,
    id: string,
    record: EntityRecord,
    isConfirmed: boolean,
  ) {
    this.context = context;
    this.ownerContext = ownerContext;
    this.id = id;
    this.record = record;
    this.kind = context.kinds.get(record.kind) ?? {};
    this.hasTick = this.kind.tick !== undefined;
    this.workingState = new TransactionalState(context, id, record.position, record.state, this.hasTick, () =>
      this.handleChange(),
    );
    this.executor = new CommandExecutor(context, this);
    this.backupReplicator = new BackupReplicator(context, this, ownerContext.backupSelector);
    this.indexWriter = new IndexEntryWriter(context, this, ownerContext.sender, ownerContext.counts);
    this.replicationState = new ReplicationState(context, this);
    this.ownedSinceMs = this.confirmedAtMs = this.tickedAtMs = context.getTimeMs();
    this.leaseUntilMs = record.leaseUntilMs ?? 0;
    this.confirmedVersion = isConfirmed ? record.version : -1;
    this.requestedVersion = record.version;
    if (record.tombstone) this.endVersion = record.version;
    this.wake();
  }

  get isAwake(): boolean {
    return this.ownerContext.awake.has(this);
  }

  get hasLease(): boolean {
    return this.isOwned && this.context.getTimeMs() < this.leaseUntilMs;
  }

  /** Only the ring can confirm a removal or a change of owner. */
  get canRespondFromBackups(): boolean {
    return this.hasLease && !this.record.tombstone && !this.record.nextOwner && !this.ownerContext.isLeaving;
  }

  /** The latest version that survives any crash. */
  get durableVersion(): number {
    return Math.max(this.confirmedVersion, this.backupReplicator.version);
  }

  /** Whether the tombstone is confirmed, and so may be published. */
  get hasEnded(): boolean {
    return this.confirmedVersion >= this.endVersion;
  }

  /** Whether a `find` after a call would query this owner, and so be consistent with the call. */
  get isFindable(): boolean {
    return this.hasEnded || this.hasTick || !this.indexWriter.box || this.indexWriter.isFindable;
  }

  buildUpdate(withDetails = true): EntityUpdate {
    const { id, record, workingState } = this;
    const { epoch, version, kind } = record;
    if (this.hasEnded) return { type: 'removed', id, epoch, version, by: record.tombstone?.by };
    const details = withDetails ? { kind, state: workingState.state } : undefined;
    return { type: 'visible', id, epoch, version, motion: workingState.motion, details };
  }

  executeBatch(batch: CommandBatch, from: Sender): Promise<BatchReply> {
    const reply = this.executor.enqueueBatch(batch, from);
    this.calledAtMs = this.context.getTimeMs();
    this.wake();
    this.runPending();
    return reply;
  }

  tick(nowMs: number): void {
    const dtMs = Math.min(MAX_TICK_DELTA_MS, nowMs - this.tickedAtMs);
    this.tickedAtMs = nowMs;
    if (this.hasTick && dtMs > 0 && this.hasLease && !this.record.tombstone && !this.executor.isRunning)
      this.runTick(dtMs);
    this.workingState.updateMotion();
    this.runPending();
  }

  /** Starts whatever work is due. */
  runPending(): void {
    if (!this.isOwned) return;
    const nowMs = this.context.getTimeMs();
    this.executor.runPending();
    if (this.confirmedVersion >= 0 && this.isAwake) this.indexWriter.runPending(nowMs);
    if (this.waiters.length > 0)
      this.waiters = this.waiters.filter(({ isMet, resolve }) => !isMet() || resolve());
    if (this.executor.isRunning || nowMs < this.nextCommitAtMs || !this.isAwake) return;

    this.backupReplicator.runPending();
    const sentVersion = Math.max(
      this.confirmedVersion,
      ...[...this.pendingCommits].map(({ version }) => version),
    );
    if (
      Math.max(this.requestedVersion, this.executor.awaitedVersion, this.backupReplicator.version) >
      sentVersion
    ) {
      const isUrgent = this.requestedVersion > sentVersion || !this.backupReplicator.isBackupCurrentOrPending;
      if (this.pendingCommits.size < (isUrgent ? MAX_CONCURRENT_COMMITS : 1))
        void this.commitRecord(nowMs + LEASE_MS);
    } else if (this.pendingCommits.size === 0) {
      if (this.canSleep(nowMs)) void this.commitRecord(undefined);
      else if (this.leaseUntilMs - nowMs < LEASE_MS - LEASE_RENEWAL_MS)
        void this.commitRecord(nowMs + LEASE_MS);
    }
  }

  /** Resolves when `isMet` holds, or the entity is no longer owned. */
  waitUntil(isMet: () => boolean): Promise<void> {
    return new Promise((resolve) =>
      this.isOwned && !isMet() ? this.waiters.push({ isMet, resolve }) : resolve(),
    );
  }

  incrementVersion(): void {
    this.record.version++;
  }

  /** Returns the version to wait for. */
  requestCommit(): number {
    this.incrementVersion();
    this.wake();
    return (this.requestedVersion = this.record.version);
  }

  /**
   * After a partition or a failure suspicion: rewrites the record and the index entry, and resends to every
   * target.
   */
  republish(): void {
    this.indexWriter.invalidate();
    this.replicationState.reset();
    this.requestCommit();
  }

  markUpdatesPending(): void {
    this.replicationState.hasPendingUpdates = true;
  }

  markEnded(by: PeerId | undefined): void {
    if (this.record.tombstone) return;
    this.record.tombstone = { by, atMs: this.context.getTimeMs() };
    this.endVersion = this.requestCommit();
  }

  /** Ends an entity whose lifetime is its owner's, or whose spawn is rolled back. */
  expireWithOwner(): void {
    if (this.record.tombstone) return;
    this.markEnded(undefined);
    Object.assign(this.record, createExpiredTombstone(this.context.getTimeMs()));
  }

  /** Stops the entity, and returns all that `nextOwner` needs to continue under the same lease. */
  transferOwnership(to: PeerId): EntityRecord | undefined {
    if (this.record.nextOwner !== to || this.record.tombstone || this.executor.isRunning) return undefined;
    this.stopOwning();
    return this.buildCurrentRecord();
  }

  buildCurrentRecord(): EntityRecord {
    const { position, state } = this.workingState;
    return {
      ...this.record,
      position,
      state: this.record.tombstone ? EMPTY_STATE : state,
      leaseUntilMs: this.leaseUntilMs,
      notifications: [],
      backups: [],
    };
  }

  /** The record table has reassigned the entity, to another peer or to this one in a new epoch. */
  revokeOwnership(): void {
    this.stopOwning();
    void this.backupReplicator.reportLostCalls();
  }

  stopOwning(): void {
    this.isOwned = false;
    this.executor.close();
    for (const { resolve } of this.waiters.splice(0)) resolve();
    this.ownerContext.removeEntity(this);
  }

  private wake(): void {
    if (this.isAwake || !this.isOwned) return;
    this.ownerContext.awake.add(this);
    this.replicationState.handleWake();
    void ignoreNetworkErrors(
      this.ownerContext.sender.queryTargets(
        createBoxAround(this.context.bounds, this.workingState.position, 0),
        MAX_TARGET_QUERY_AGE_MS,
      ),
    );
  }

  private handleChange(): void {
    this.incrementVersion();
    this.wake();
    this.markUpdatesPending();
    if (this.workingState.isRemoved) this.markEnded(undefined);
  }

  private runTick(dtMs: number): void {
    const { commit, rollback } = this.workingState.beginTransaction();
    try {
      this.kind.tick?.(this.workingState.self, dtMs);
      commit();
      this.hasFailedTick = false;
    } catch (error) {
      rollback();
      if (!this.hasFailedTick) this.context.port.reportError(error);
      this.hasFailedTick = true;
    }
  }

  private canSleep(nowMs: number): boolean {
    const isActive =
      !this.record.tombstone &&
      (this.hasTick || this.record.nextOwner || nowMs < this.calledAtMs + LINGER_MS);
    return (
      !isActive &&
      this.executor.isIdle &&
      this.indexWriter.isUpToDate &&
      !this.replicationState.hasPendingUpdates
    );
  }

  /** If `leaseUntilMs` is undefined, the entity goes to sleep. */
  private async commitRecord(leaseUntilMs: number | undefined): Promise<void> {
    const { recordTable, getTimeMs, port } = this.context;
    this.incrementVersion();
    if (leaseUntilMs === undefined) this.leaseUntilMs = 0;
    const expectsCalls =
      leaseUntilMs !== undefined &&
      !this.record.tombstone &&
      !this.ownerContext.isLeaving &&
      this.kind.methods !== undefined;
    const backups = this.backupReplicator.selectForCommit(this.record.version, expectsCalls);
    const record = { ...this.buildCurrentRecord(), leaseUntilMs, backups };
    this.pendingCommits.add(record);
    // If tombstones expire, a missing record may mean that the entity was taken while this peer was
    // disconnected.
    const canRecreate =
      (record.forgetAfterMs === undefined && !record.isOwnerScoped) ||
      getTimeMs() - this.confirmedAtMs < MIN_TOMBSTONE_MS;
    const signature = record.tombstone
      ? EMPTY_STATE
      : await signAsOwner(port, buildStateSigningInput(this.id, record));
    const result = await ignoreNetworkErrors(
      recordTable.apply(
        this.id,
        { type: 'commit', record: { ...record, signature }, canRecreate },
        { timeoutMs: 2 * LEASE_MS },
      ),
    );
    this.pendingCommits.delete(record);
    if (!this.isOwned) return;
    if (record.version < this.confirmedVersion) return this.runPending();
    if (!result) return void (this.nextCommitAtMs = getTimeMs() + LEASE_RENEWAL_MS / 4);
    if (!result.isAccepted) return this.revokeOwnership();

    this.confirmedVersion = record.version;
    this.backupReplicator.handleCommitConfirmed(record.version);
    this.confirmedAtMs = getTimeMs();
    this.leaseUntilMs = leaseUntilMs ?? 0;
    if (this.hasEnded && leaseUntilMs !== undefined) this.markUpdatesPending();
    if (leaseUntilMs !== undefined || record.version < this.record.version || !this.canSleep(getTimeMs()))
      return this.runPending();
    if (this.hasEnded) return this.stopOwning();
    this.ownerContext.awake.delete(this);
    this.replicationState.handleSleep();
  }
}
