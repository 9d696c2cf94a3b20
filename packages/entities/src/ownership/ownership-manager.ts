/**
 * The locally owned entities: spawning, adoption and transfer, and the requests that other peers send about
 * them.
 */
import { AoicastError, type PeerId } from '@aoicast/base';
import type { Sender } from '@aoicast/dht';
import pLimit from 'p-limit';
import type { EntityContext } from '../entity-context.ts';
import type { AdoptionOffer, AdoptionResult, BatchReply, CommandBatch, EntityUpdate } from '../entity-rpc.ts';
import { ignoreNetworkErrors, resolvesSuccessfully } from '../ignore-network-errors.ts';
import { MAX_OWNED, OPERATION_TIMEOUT_MS, RESPONSE_TIMEOUT_MS } from '../limits.ts';
import { isSameEpoch, startEpoch, type EntityRecord, type SPAWN_FIELDS } from '../records/entity-record.ts';
import { createStationaryMotion } from '../records/field-codecs.ts';
import { buildStateSigningInput, signAsOwner, verifyStateSigner } from '../records/owner-signature.ts';
import { ReplicationSender } from '../replication/replication-sender.ts';
import { recoverFromBackups } from './backup-recovery.ts';
import { BackupSelector } from './backup-selector.ts';
import { OwnedEntity, type OwnerContext } from './owned-entity.ts';

/** Further spawns are queued, so that spawning a whole level does not delay the renewal of leases. */
const CONCURRENT_SPAWNS = 128;
/** After a longer gap between ticks, sleeping entities may have been reassigned. */
const FREEZE_THRESHOLD_MS = RESPONSE_TIMEOUT_MS;

export type SpawnFields = Omit<Pick<EntityRecord, keyof typeof SPAWN_FIELDS>, 'spawnId' | 'signature'>;

export class OwnershipManager implements OwnerContext {
  private readonly context: EntityContext;
  readonly owned = new Map<string, OwnedEntity>();
  readonly awake = new Set<OwnedEntity>();
  readonly sender: ReplicationSender;
  readonly backupSelector: BackupSelector;
  readonly counts = { indexUpdates: 0, migrations: 0, adoptions: 0 };
  isLeaving = false;
  /** Ids that may become owned at any moment, each with its count of pending requests. */
  private readonly pendingClaims = new Map<string, number>();
  private readonly limitSpawns = pLimit(CONCURRENT_SPAWNS);
  private readonly limitAudits = pLimit(16);
  private spawnCount = 0;
  private tickedAtMs = Infinity;

  constructor(context: EntityContext) {
    this.context = context;
    this.sender = new ReplicationSender(context, this.awake, this.owned);
    this.backupSelector = new BackupSelector(context);
  }

  tick(nowMs: number): void {
    if (nowMs - this.tickedAtMs > FREEZE_THRESHOLD_MS) this.auditSleepingEntities();
    this.tickedAtMs = nowMs;
    for (const entity of this.awake) entity.tick(nowMs);
    this.sender.flush(nowMs);
  }

  removeEntity(entity: OwnedEntity): void {
    this.awake.delete(entity);
    if (this.owned.get(entity.id) === entity) this.owned.delete(entity.id);
  }

  /** Resolves to the entity once it is indexed, or to undefined if `id` is in use. */
  async spawn(id: string, spawnFields: SpawnFields): Promise<OwnedEntity | undefined> {
    const { context } = this;
    await context.agreeOnBounds();
    return this.limitSpawns(async () => {
      if (this.owned.size >= MAX_OWNED)
        throw new AoicastError(
          'quota-exceeded',
          `One peer may own ${MAX_OWNED} entities. Spawn the rest from other peers.`,
        );
      const spawnId = { by: context.localPeerId, sequence: this.spawnCount++ };
      const entity = await this.withPendingClaim(id, async () => {
        const signature = await signAsOwner(context.port, buildStateSigningInput(id, spawnFields));
        const { isAccepted, record } = await context.recordTable.apply(id, {
          type: 'spawn',
          ...spawnFields,
          spawnId,
          signature,
        });
        if (!isAccepted || !record) return undefined;
        // The local peer will sign these fields, so they come from `spawnFields` and not from the primary's
        // response.
        return this.startOwning(id, { ...record, ...spawnFields }, true);
      });
      if (entity) await this.waitUntilIndexed(entity);
      return entity;
    });
  }

  canOwn(kind: string): boolean {
    return this.context.kinds.has(kind) && !this.isLeaving && this.owned.size < MAX_OWNED;
  }

  async adopt({ id, kind, epoch }: AdoptionOffer): Promise<AdoptionResult> {
    const existing = this.owned.get(id);
    if (existing?.record.epoch === epoch) {
      // The record's primary wrongly suspected the local peer.
      existing.requestCommit();
      return 'adopted';
    }
    if (!this.canOwn(kind) || !(await resolvesSuccessfully(this.context.agreeOnBounds())))
      return 'unsupported';
    const entity =
      !this.pendingClaims.has(id) &&
      (await ignoreNetworkErrors(this.withPendingClaim(id, () => this.claimEntity(id, epoch))));
    if (!entity) return 'failed';
    this.counts.adoptions++;
    return 'adopted';
  }

  /** The backup peers may be leaving too, and with them the replicas that the last commits were being sent to. */
  stageBackupsForHandoff(): void {
    for (const { id, backupReplicator, confirmedVersion } of this.awake)
      if (backupReplicator.record && backupReplicator.version > confirmedVersion)
        this.context.recordTable.stageForHandoff(id, backupReplicator.record);
  }

  transferOwnership(id: string, to: PeerId): EntityRecord | undefined {
    const record = this.owned.get(id)?.transferOwnership(to);
    if (record) this.counts.migrations++;
    return record;
  }

  executeBatch(batch: CommandBatch, from: Sender): BatchReply | Promise<BatchReply> {
    return this.owned.get(batch.id)?.executeBatch(batch, from) ?? { type: 'notOwner' };
  }

  describeEntities(ids: readonly string[]): EntityUpdate[] {
    return ids.flatMap((id) => {
      const entity = this.owned.get(id);
      if (!entity) return [];
      const update = entity.buildUpdate();
      return [
        update.type === 'visible'
          ? { ...update, motion: createStationaryMotion(entity.workingState.position) }
          : update,
      ];
    });
  }

  /** A replica suspects the local peer of having failed. Returns those of `ids` that it does not own. */
  handleOwnerProbe(ids: readonly string[]): string[] {
    for (const id of ids) if (this.owned.get(id)?.isAwake === false) this.owned.get(id)?.republish();
    return ids.filter((id) => !this.owned.has(id) && !this.pendingClaims.has(id));
  }

  /** A record that was read may lag behind the local commits, so a new commit decides who owns the entity. */
  reconcileRecord(id: string, record: EntityRecord | undefined): void {
    const entity = this.owned.get(id);
    if (entity && !(record && isSameEpoch(record, entity.record))) entity.requestCommit();
  }

  /**
   * The record table grants an orphan directly. If the local peer is `nextOwner`, the record names the owner to
   * ask.
   */
  private async claimEntity(id: string, epoch: number): Promise<OwnedEntity | undefined> {
    const { recordTable, rpc, localPeerId, getTimeMs, port } = this.context;
    const { isAccepted, record } = await recordTable.apply(id, { type: 'claim', epoch });
    if (!record || !this.canOwn(record.kind)) return undefined;
    if (isAccepted && record.version === 0) {
      if (!record.tombstone && !(await verifyStateSigner(port, id, record))) return undefined;
      // Notifies the previous owner, in case it is still alive.
      rpc.notifyConflict.sendNotification(record.epochHistory.at(-1)?.owner ?? localPeerId, id);
      const recovered = await recoverFromBackups(this.context, id, record);
      return recovered && this.startOwning(id, recovered, recovered === record);
    }
    if (record.nextOwner !== localPeerId) return undefined;
    const latest = await rpc.transferOwnership.sendRequest(record.owner, id, {
      timeoutMs: 2 * RESPONSE_TIMEOUT_MS,
    });
    if (!latest || !isSameEpoch(latest, record) || latest.kind !== record.kind) return undefined;
    const entity = this.startOwning(id, startEpoch(latest, localPeerId, getTimeMs()), false);
    entity.isMigrated = true;
    return entity;
  }

  private auditSleepingEntities(): void {
    if (this.limitAudits.pendingCount > 0) return;
    for (const { id, isAwake } of this.owned.values())
      if (!isAwake)
        void this.limitAudits(() =>
          ignoreNetworkErrors(
            this.context.recordTable.read(id).then((record) => this.reconcileRecord(id, record)),
          ),
        );
  }

  private startOwning(id: string, record: EntityRecord, isConfirmed: boolean): OwnedEntity {
    const existing = this.owned.get(id);
    if (existing && isSameEpoch(existing.record, record)) return existing;
    existing?.revokeOwnership();
    const entity = new OwnedEntity(this.context, this, id, record, isConfirmed);
    // The spawn was so slow that the entity has already been reassigned.
    if (record.owner !== this.context.localPeerId) entity.stopOwning();
    else this.owned.set(id, entity);
    entity.runPending();
    return entity;
  }

  private async waitUntilIndexed(entity: OwnedEntity): Promise<void> {
    const { indexWriter, record } = entity;
    const untilMs = this.context.getTimeMs() + OPERATION_TIMEOUT_MS;
    await entity.waitUntil(
      () =>
        Boolean(indexWriter.box ?? indexWriter.rejection ?? record.tombstone) ||
        this.context.getTimeMs() > untilMs,
    );
    if (indexWriter.box || !entity.isOwned || record.tombstone) return;
    // Rolled back, so that a rejected spawn leaves the id free.
    entity.expireWithOwner();
    throw (
      indexWriter.rejection ??
      new AoicastError('timeout', `Entity "${entity.id}" was not indexed within ${OPERATION_TIMEOUT_MS} ms.`)
    );
  }

  private async withPendingClaim<Result>(id: string, work: () => Promise<Result>): Promise<Result> {
    this.pendingClaims.set(id, (this.pendingClaims.get(id) ?? 0) + 1);
    try {
      return await work();
    } finally {
      const remainingCount = (this.pendingClaims.get(id) ?? 1) - 1;
      if (remainingCount > 0) this.pendingClaims.set(id, remainingCount);
      else this.pendingClaims.delete(id);
    }
  }
}
