/**
 * Migrates entities toward their users, and away from a peer that is overloaded, hidden or leaving. The owner
 * names `nextOwner` in the record and keeps running the entity until that peer requests it and continues under
 * the same lease. So the entity pauses for only one link's delay.
 */
import { getDistance, type PeerId } from '@aoicast/base';
import type { EntityContext } from '../entity-context.ts';
import type { CapacityStatus } from '../entity-rpc.ts';
import { ignoreNetworkErrors } from '../ignore-network-errors.ts';
import { MAX_BATCH_SIZE, RESPONSE_TIMEOUT_MS } from '../limits.ts';
import type { OwnedEntity } from './owned-entity.ts';
import type { OwnershipManager } from './ownership-manager.ts';
import {
  computePlacementCost,
  estimateDelays,
  exceedsMigrationThreshold,
  rankCandidates,
  type EntityUser,
} from './placement.ts';

const DEFAULT_MAX_DELAY_MS = 150;
/** A migrated entity stays this long, unless its owner leaves. */
const MIN_OWNED_AFTER_MIGRATION_MS = 10_000;
/** A spawner or an adopter may migrate the entity sooner. */
const MIN_OWNED_MS = 3000;
const EVALUATION_INTERVAL_MS = 1000;
/**
 * An entity that stays is evaluated again after this. Each evaluation asks `MAX_CANDIDATES` users for their
 * delays.
 */
const REEVALUATION_INTERVAL_MS = 4000;
const MAX_CANDIDATES = 2;
const MAX_CONCURRENT = 16;
/** A leaving peer migrates at most this many sleeping entities. The failure detector reassigns the rest. */
const MAX_SLEEPING_HANDOFFS = 256;
/** A call outweighs an update, because the caller waits for it. */
const CALL_WEIGHT = 4;

/**
 * A peer accepts entities below the lower thresholds and offloads above the upper ones, so that none migrates
 * back.
 */
const LOAD_THRESHOLDS = { accepting: 0.6, overloaded: 1 };
const TICKING_THRESHOLDS = { accepting: 48, overloaded: 64 };
/** A traffic burst or a tab switch shorter than this causes no migration. */
const MIN_OVERLOAD_DURATION_MS = 2000;
const CAPACITY_CACHE_MS = 3000;

export class MigrationManager {
  private readonly context: EntityContext;
  private readonly ownership: OwnershipManager;
  private readonly isEnabled: boolean;
  private readonly migrating = new Set<OwnedEntity>();
  private readonly evaluatedAtMs = new WeakMap<OwnedEntity, number>();
  private readonly capacityCache = new Map<string, Promise<CapacityStatus | undefined>>();
  private capacityCacheClearedAtMs = 0;
  private nextEvaluationAtMs = 0;
  private underLimitAtMs: number;

  constructor(context: EntityContext, ownership: OwnershipManager, isEnabled: boolean) {
    this.context = context;
    this.ownership = ownership;
    this.isEnabled = isEnabled;
    this.underLimitAtMs = context.getTimeMs();
  }

  getCapacityStatus(kind: string): CapacityStatus {
    if (!this.ownership.canOwn(kind)) return 'rejects';
    const { isHidden, load } = this.context.port;
    return isHidden ||
      load > LOAD_THRESHOLDS.accepting ||
      this.countTickingEntities() >= TICKING_THRESHOLDS.accepting
      ? 'fallback'
      : 'accepts';
  }

  tick(nowMs: number): void {
    if (nowMs < this.nextEvaluationAtMs || !this.isEnabled || this.ownership.isLeaving) return;
    this.nextEvaluationAtMs = nowMs + EVALUATION_INTERVAL_MS;
    const { isHidden, load } = this.context.port;
    const surplus = Math.max(
      this.countTickingEntities() - TICKING_THRESHOLDS.overloaded,
      load > LOAD_THRESHOLDS.overloaded ? 2 : 0,
      isHidden ? Infinity : 0,
    );
    if (surplus <= 0) this.underLimitAtMs = nowMs;
    let offloadCount =
      nowMs - this.underLimitAtMs > MIN_OVERLOAD_DURATION_MS ? surplus - this.migrating.size : 0;

    for (const entity of this.ownership.awake) {
      if (this.migrating.size >= MAX_CONCURRENT) break;
      const minOwnedMs = entity.isMigrated ? MIN_OWNED_AFTER_MIGRATION_MS : MIN_OWNED_MS;
      if (!this.canMigrate(entity) || nowMs - entity.ownedSinceMs < minOwnedMs) continue;
      if (entity.hasTick && offloadCount-- > 0)
        void this.migrateEntity(entity, this.listFallbackOwners(entity), ['accepts']);
      else if (nowMs - (this.evaluatedAtMs.get(entity) ?? 0) >= REEVALUATION_INTERVAL_MS)
        void this.evaluatePlacement(entity, nowMs);
    }
  }

  async leave(): Promise<void> {
    const { ownership } = this;
    ownership.isLeaving = true;
    const all = [...ownership.owned.values()];
    for (const entity of all) if (entity.record.isOwnerScoped) entity.expireWithOwner();
    const sleeping = all.filter(({ isAwake }) => !isAwake).slice(0, MAX_SLEEPING_HANDOFFS);
    await Promise.all([...ownership.awake, ...sleeping].map((entity) => this.handOffEntity(entity)));
  }

  private async handOffEntity(entity: OwnedEntity): Promise<void> {
    if (entity.record.tombstone) return entity.waitUntil(() => false);
    await entity.waitUntil(() => !this.migrating.has(entity));
    if (entity.isOwned)
      await this.migrateEntity(entity, this.listFallbackOwners(entity), ['accepts', 'fallback']);
    // Without a next owner, the state is still committed, for `aoicast keep` or a later player.
    if (entity.isOwned && entity.isAwake) await this.commitAndWait(entity);
  }

  private countTickingEntities(): number {
    return [...this.ownership.awake].filter(({ hasTick }) => hasTick).length;
  }

  private canMigrate(entity: OwnedEntity): boolean {
    return (
      !entity.record.isOwnerScoped &&
      !entity.record.tombstone &&
      entity.hasLease &&
      !this.migrating.has(entity)
    );
  }

  private async evaluatePlacement(entity: OwnedEntity, nowMs: number): Promise<void> {
    const { localPeerId, port, rpc } = this.context;
    const users = this.getUsers(entity).slice(0, MAX_BATCH_SIZE);
    const peerIds = users.map(({ peerId }) => peerId);
    const computeCost = (delaysMs: number[] = []): number =>
      computePlacementCost(users, delaysMs, entity.kind.maxDelayMs ?? DEFAULT_MAX_DELAY_MS);
    const localCost = computeCost(estimateDelays(peerIds, port));
    // The time for which this placement has lasted is the best estimate of how long the next one will.
    const ownedForMs = entity.isMigrated ? nowMs - entity.ownedSinceMs : Infinity;
    if (!exceedsMigrationThreshold(0, localCost, ownedForMs)) return;

    this.evaluatedAtMs.set(entity, nowMs);
    const candidates = peerIds.filter((peerId) => peerId !== localPeerId).slice(0, MAX_CANDIDATES);
    const candidateCosts = await Promise.all(
      candidates.map(async (peerId) => ({
        peerId,
        cost: computeCost(
          await ignoreNetworkErrors(
            rpc.getDelays.sendRequest(peerId, peerIds, { timeoutMs: RESPONSE_TIMEOUT_MS }),
          ),
        ),
      })),
    );
    const nextOwners = candidateCosts
      .filter(({ cost }) => exceedsMigrationThreshold(cost, localCost, ownedForMs))
      .sort((a, b) => a.cost - b.cost);
    if (this.canMigrate(entity))
      await this.migrateEntity(
        entity,
        nextOwners.map(({ peerId }) => peerId),
        ['accepts'],
      );
  }

  /** For an entity that must migrate: its best-ranked users, and then the neighbours from a random offset. */
  private listFallbackOwners(entity: OwnedEntity): PeerId[] {
    const { localPeerId, port } = this.context;
    const users = this.getUsers(entity)
      .filter(({ peerId }) => peerId !== localPeerId)
      .slice(0, MAX_CANDIDATES);
    const neighbours = [...port.neighbours.keys()];
    const offset = Math.floor(port.random() * neighbours.length);
    return [...new Set([...users.map(({ peerId }) => peerId), ...neighbours.splice(offset), ...neighbours])];
  }

  /** The entity's callers and, if it ticks, the peers that have it in their AOI. */
  private getUsers(entity: OwnedEntity): EntityUser[] {
    const { aoiRadius, getTimeMs } = this.context;
    const users = new Map<PeerId, EntityUser>();
    for (const { id, position, failureCount } of entity.hasTick ? this.ownership.sender.targets.values() : [])
      if (failureCount === 0 && getDistance(position, entity.workingState.position) <= aoiRadius)
        users.set(id, { peerId: id, position, rate: 1 });
    for (const { peerId, position, rate } of entity.executor.getCallerRates(getTimeMs()))
      users.set(peerId, { peerId, position, rate: CALL_WEIGHT * rate + (users.get(peerId)?.rate ?? 0) });
    return rankCandidates([...users.values()], entity.workingState.position);
  }

  private async migrateEntity(
    entity: OwnedEntity,
    nextOwners: readonly PeerId[],
    accepted: readonly CapacityStatus[],
  ): Promise<void> {
    const { record, id } = entity;
    this.migrating.add(entity);
    const statuses = nextOwners.map((peerId) => this.probeCapacity(peerId, record.kind));
    for (const [i, nextOwner] of nextOwners.entries()) {
      if (!accepted.includes((await statuses[i]) ?? 'rejects') || !entity.isOwned || record.tombstone)
        continue;
      record.nextOwner = nextOwner;
      await this.commitAndWait(entity);
      const offer = { id, kind: record.kind, epoch: record.epoch };
      if (entity.isOwned)
        await ignoreNetworkErrors(
          this.context.rpc.adopt.sendRequest(nextOwner, offer, { timeoutMs: 2 * RESPONSE_TIMEOUT_MS }),
        );
      if (entity.isOwned) record.nextOwner = undefined;
      this.capacityCache.set(
        `${nextOwner} ${record.kind}`,
        entity.isOwned ? Promise.resolve('rejects') : Promise.resolve(statuses[i]),
      );
    }
    this.migrating.delete(entity);
  }

  private async commitAndWait(entity: OwnedEntity): Promise<void> {
    const version = entity.requestCommit();
    entity.runPending();
    await entity.waitUntil(() => entity.confirmedVersion >= version);
  }

  private probeCapacity(peerId: PeerId, kind: string): Promise<CapacityStatus | undefined> {
    const { rpc, getTimeMs } = this.context;
    if (getTimeMs() - this.capacityCacheClearedAtMs > CAPACITY_CACHE_MS) {
      this.capacityCache.clear();
      this.capacityCacheClearedAtMs = getTimeMs();
    }
    const key = `${peerId} ${kind}`;
    const status =
      this.capacityCache.get(key) ??
      ignoreNetworkErrors(
        rpc.probeCapacity.sendRequest(peerId, kind, { timeoutMs: RESPONSE_TIMEOUT_MS / 2 }),
      );
    this.capacityCache.set(key, status);
    return status;
  }
}
