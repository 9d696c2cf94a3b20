/**
 * The replicas of the entities in the local event region. Data arrives from the index, from owners and from the
 * record table, in any order. The index only supplies ids to read, only a record names an owner, and only state
 * that an owner sent or signed is shown.
 */
import { getDistance, type MotionState, type PeerId } from '@aoicast/base';
import type { Box, IndexEntry } from '@aoicast/spatial';
import { equalBytes } from '@noble/ciphers/utils.js';
import type { EntityContext } from '../entity-context.ts';
import { entityIndexEntryCodec, type EntityUpdate } from '../entity-rpc.ts';
import { ignoreNetworkErrors } from '../ignore-network-errors.ts';
import { containsPoint } from '../interest/event-region.ts';
import { decodeEntryData } from '../interest/player-index.ts';
import { MAX_REPLICAS, OPERATION_TIMEOUT_MS } from '../limits.ts';
import {
  getRecordVersion,
  isSameEpoch,
  type EntityRecord,
  type RecordVersion,
} from '../records/entity-record.ts';
import { createStationaryMotion, isMoving } from '../records/field-codecs.ts';
import { verifyStateSigner } from '../records/owner-signature.ts';
import type { EntityLeaveReason } from '../types.ts';
import { EntityReplica } from './entity-replica.ts';
import { NearbyEntities } from './nearby-entities.ts';
import { OwnerVerifier, type HeldUpdate } from './owner-verifier.ts';
import { DISTANT_HEARTBEAT_MS, DISTANT_RADII, HEARTBEAT_MS } from './update-rates.ts';

/** When a heartbeat is this late, the entity stops rather than being extrapolated indefinitely. */
const HEARTBEAT_GRACE_MS = 1500;
/** Within this distance every heartbeat is needed, although the owner may still consider the player distant. */
const CLOSE_RADII = DISTANT_RADII - 0.15;
/** An unreachable record is retried until about the time of the next full query. */
const MAX_READ_ATTEMPTS = 4;
const READ_RETRY_DELAY_MS = 1000;

interface OwnerUpdate extends RecordVersion {
  id: string;
  motion: MotionState;
  details: { kind: string; state: Uint8Array } | undefined;
}

interface VerifiedRecord {
  record: EntityRecord | undefined;
  /** The epoch whose owner signed the state. Undefined for a tombstone, and for an invalid signature. */
  signer: RecordVersion | undefined;
}

export interface ReceiverCallbacks {
  sendInterestUpdate(owner: PeerId, missing: string[]): void;
  /** Any record that is read may be that of a locally owned entity. */
  reconcileRecord(id: string, record: EntityRecord | undefined): void;
}

export class ReplicationReceiver {
  private readonly context: EntityContext;
  private readonly callbacks: ReceiverCallbacks;
  readonly nearby: NearbyEntities;
  readonly replicas = new Map<string, EntityReplica>();
  region: Box | undefined;
  private readonly movingReplicas = new Set<EntityReplica>();
  /** The index and delayed updates may still show these. Oldest first. */
  private readonly recentlyRemoved = new Map<string, RecordVersion & { atMs: number }>();
  private readonly ownerVerifier: OwnerVerifier;

  constructor(context: EntityContext, callbacks: ReceiverCallbacks) {
    this.context = context;
    this.callbacks = callbacks;
    this.nearby = new NearbyEntities(context);
    this.ownerVerifier = new OwnerVerifier(context, (id, releaseHeld) =>
      this.readAndApplyRecord(id, releaseHeld),
    );
  }

  tick(nowMs: number): void {
    for (const replica of this.movingReplicas)
      if (isMoving(replica.motion)) this.checkHeartbeat(replica, nowMs);
    this.nearby.tick(this.replicas.values(), this.movingReplicas, nowMs);
    for (const replica of this.movingReplicas) if (replica.isAtRest) this.movingReplicas.delete(replica);
    for (const [id, { atMs }] of this.recentlyRemoved) {
      if (nowMs - atMs < OPERATION_TIMEOUT_MS && this.recentlyRemoved.size <= MAX_REPLICAS) break;
      this.recentlyRemoved.delete(id);
    }
  }

  countMoving(): number {
    return this.movingReplicas.size;
  }

  /** Removes the replicas outside `region`, which no owner will update. */
  setRegion(region: Box): void {
    this.region = region;
    for (const replica of this.replicas.values())
      if (!containsPoint(region, replica.position)) this.removeReplica(replica, 'range');
  }

  close(): void {
    for (const replica of this.replicas.values()) this.removeReplica(replica, 'range');
  }

  /**
   * Returns false if a full update is needed. `isOwner` is set for a sender that the record table has just
   * named.
   */
  receiveUpdate(from: PeerId, update: EntityUpdate, isOwner = from === this.context.localPeerId): boolean {
    const known = this.replicas.get(update.id);
    const recordVersion = { owner: from, epoch: update.epoch, version: update.version };
    if (!isOwner && known?.owner !== from) {
      if (known || this.ownerVerifier.has(update.id)) return this.ownerVerifier.holdUpdate(from, update);
      if (
        update.type !== 'visible' ||
        this.hasEnded(update.id, recordVersion) ||
        !this.isRelevant(update.motion)
      )
        return true;
      return update.details !== undefined && this.ownerVerifier.holdUpdate(from, update);
    }
    if (known && known.owner === from && update.epoch < known.epoch) return true;
    if (update.type === 'visible') return this.applyOwnerUpdate({ ...update, ...recordVersion });
    if (update.type === 'removed') this.markRemoved(update.id, recordVersion, update.by);
    else if (known && (!isSameEpoch(known, recordVersion) || update.version >= known.version))
      this.removeReplica(known, 'range');
    return true;
  }

  /**
   * Processes all `entries` of the index in `boxes`. Returns the owners to subscribe to, each with its missing
   * ids.
   */
  handleIndexEntries(
    boxes: readonly Box[],
    entries: readonly IndexEntry[],
    startMs: number,
  ): Map<PeerId, string[]> {
    const owners = new Map<PeerId, string[]>();
    for (const entry of entries) {
      const { id, writer: owner } = entry;
      const {
        epoch = 0,
        version = 0,
        hasTick,
      } = decodeEntryData(entityIndexEntryCodec, entry, this.context.port) ?? {};
      const known = this.replicas.get(id);
      const recordVersion = { owner, epoch, version };
      const isKnown = known !== undefined && isSameEpoch(known, recordVersion);
      const needsRead = known
        ? !isKnown || (!hasTick && version > known.version)
        : !hasTick && !this.hasEnded(id, recordVersion);
      if (needsRead) this.ownerVerifier.startVerification(id);
      if (!hasTick) continue;
      if (isKnown) known.region = entry.box;
      if (!owners.has(owner)) owners.set(owner, []);
      if (!isKnown) owners.get(owner)?.push(id);
    }

    const indexedIds = new Set(entries.map(({ id }) => id));
    for (const { id, updatedAtMs, motion } of this.replicas.values()) {
      // A moving entity is checked through its heartbeats instead.
      const isUnindexed = !indexedIds.has(id) && updatedAtMs <= startMs && !isMoving(motion);
      if (isUnindexed && boxes.some((box) => containsPoint(box, motion)))
        this.ownerVerifier.startVerification(id);
    }
    return owners;
  }

  /** The record is authoritative, although an owner's updates may be ahead of it. */
  async verifyAndApplyRecord(id: string, record: EntityRecord | undefined): Promise<void> {
    this.applyRecord(id, await this.verifyRecord(id, record));
  }

  private async verifyRecord(id: string, record: EntityRecord | undefined): Promise<VerifiedRecord> {
    return {
      record,
      signer:
        record && !record.tombstone ? await verifyStateSigner(this.context.port, id, record) : undefined,
    };
  }

  private applyRecord(id: string, { record, signer }: VerifiedRecord): void {
    const known = this.replicas.get(id);
    this.callbacks.reconcileRecord(id, record);
    if (record?.tombstone) return this.markRemoved(id, getRecordVersion(record), record.tombstone.by);
    if (!record) return known && this.removeReplica(known, 'removed');
    if (!signer) return;
    if (!this.hasEnded(id, record)) this.recentlyRemoved.delete(id);
    const isAhead =
      known &&
      ((known.owner === record.nextOwner && known.epoch > record.epoch) ||
        (isSameEpoch(known, record) && !isSameEpoch(signer, record)) ||
        (isSameEpoch(known, signer) && isMoving(known.motion)));
    if (!isAhead)
      this.applyOwnerUpdate({
        ...signer,
        id,
        motion: createStationaryMotion(record.position),
        details: record,
      });
  }

  private async readAndApplyRecord(id: string, releaseHeld: () => HeldUpdate[]): Promise<void> {
    const previousEpoch = this.replicas.get(id)?.epoch;
    let verified: VerifiedRecord | undefined;
    for (let attemptCount = 0; !verified && attemptCount < MAX_READ_ATTEMPTS; attemptCount++) {
      if (attemptCount > 0) await this.context.sleep(READ_RETRY_DELAY_MS);
      verified = await ignoreNetworkErrors(
        this.context.recordTable.read(id).then((record) => this.verifyRecord(id, record)),
      );
    }
    const held = releaseHeld();
    if (verified && this.replicas.get(id)?.epoch === previousEpoch)
      this.resolveHeldUpdates(id, verified, held);
    else if (verified) for (const { from, update } of held) this.receiveUpdate(from, update);
  }

  private checkHeartbeat(replica: EntityReplica, nowMs: number): void {
    const { world, aoiRadius } = this.context;
    const silenceMs = nowMs - replica.updatedAtMs;
    if (silenceMs < HEARTBEAT_MS + HEARTBEAT_GRACE_MS / 3) return;
    const hasRequested = replica.requestedAtMs > replica.updatedAtMs;
    if (
      hasRequested
        ? nowMs - replica.requestedAtMs > HEARTBEAT_GRACE_MS
        : silenceMs > DISTANT_HEARTBEAT_MS + HEARTBEAT_GRACE_MS
    ) {
      replica.updateMotion(createStationaryMotion(replica.position));
      this.ownerVerifier.startVerification(replica.id);
    } else if (!hasRequested && getDistance(replica.position, world.position) < CLOSE_RADII * aoiRadius) {
      replica.requestedAtMs = nowMs;
      this.callbacks.sendInterestUpdate(replica.owner, [replica.id]);
    }
  }

  private resolveHeldUpdates(id: string, verified: VerifiedRecord, held: readonly HeldUpdate[]): void {
    const { record } = verified;
    const authorized = held.filter(({ from, update }) =>
      from === record?.owner
        ? update.epoch === record.epoch
        : from === record?.nextOwner && update.epoch > record.epoch,
    );
    if (authorized.length < held.length) this.context.port.drop('invalid');
    const isApplied =
      !record?.tombstone &&
      authorized.length > 0 &&
      authorized.every(({ from, update }) => this.receiveUpdate(from, update, true));
    if (isApplied) return;
    this.applyRecord(id, verified);
    // A sleeping entity's record is its complete state, so only an awake one needs a subscription.
    if (record?.leaseUntilMs !== undefined && !record.tombstone && this.replicas.has(id))
      this.callbacks.sendInterestUpdate(record.owner, [id]);
  }

  private applyOwnerUpdate(ownerUpdate: OwnerUpdate): boolean {
    const { id, motion, details, version } = ownerUpdate;
    const removal = this.recentlyRemoved.get(id);
    if (removal && isSameEpoch(removal, ownerUpdate)) return true;
    if (removal && ownerUpdate.epoch < removal.epoch) {
      // Probably an earlier owner's update, but a partition may have healed in that owner's fork.
      this.ownerVerifier.startVerification(id);
      return true;
    }
    let replica = this.replicas.get(id);
    if (replica && details && details.kind !== replica.kind)
      replica = void this.removeReplica(replica, 'removed');
    if (!details && !(replica && isSameEpoch(replica, ownerUpdate))) return false;
    if (!replica) return this.addReplica(ownerUpdate);

    if (!isSameEpoch(replica, ownerUpdate))
      Object.assign(replica, getRecordVersion(ownerUpdate), { stateVersion: version });
    if (version >= replica.version) {
      Object.assign(replica, { version, updatedAtMs: this.context.getTimeMs() });
      replica.updateMotion(motion);
      this.movingReplicas.add(replica);
    }
    if (details && version >= replica.stateVersion) {
      replica.stateVersion = version;
      if (equalBytes(details.state, replica.encodedState)) return true;
      replica.encodedState = details.state;
      this.nearby.emitStateChange(replica);
    }
    return true;
  }

  private addReplica({ id, motion, details, ...recordVersion }: OwnerUpdate): true {
    if (!details || !this.isRelevant(motion)) return true;
    if (this.replicas.size >= MAX_REPLICAS) {
      this.context.port.drop('over-limit');
      return true;
    }
    const replica = new EntityReplica(this.context, id, details.kind, recordVersion, motion, details.state);
    this.replicas.set(id, replica);
    if (isMoving(motion)) this.movingReplicas.add(replica);
    this.nearby.updateVisibility(replica);
    return true;
  }

  private isRelevant(motion: MotionState): boolean {
    return !this.region || isMoving(motion) || containsPoint(this.region, motion);
  }

  private hasEnded(id: string, recordVersion: RecordVersion): boolean {
    const removal = this.recentlyRemoved.get(id);
    return removal !== undefined && isSameEpoch(removal, recordVersion);
  }

  private markRemoved(id: string, recordVersion: RecordVersion, by: PeerId | undefined): void {
    const known = this.replicas.get(id);
    this.recentlyRemoved.delete(id);
    this.recentlyRemoved.set(id, { ...recordVersion, atMs: this.context.getTimeMs() });
    if (known) this.removeReplica(known, by ? 'taken' : 'removed', by);
  }

  private removeReplica(replica: EntityReplica, reason: EntityLeaveReason, by?: PeerId): void {
    this.replicas.delete(replica.id);
    this.movingReplicas.delete(replica);
    this.nearby.remove(replica, reason, by);
  }
}
