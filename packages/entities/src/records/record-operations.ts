/** The state machine of a record. Operations run at its primary, in a total order, and may run more than once. */
import { codec, type PeerId } from '@aoicast/base';
import {
  CLOCK_SKEW_MS,
  entityRecordCodec,
  tombstoneCodec,
  getIdReusableAtMs,
  startEpoch,
  isSameSpawn,
  isSameEpoch,
  createExpiredTombstone,
  LEASE_MS,
  SPAWN_FIELDS,
  type EntityRecord,
} from './entity-record.ts';
import { addLostCallNotifications } from './record-merge.ts';

/** A tombstone outlasts every retry of the take that created it, however soon its id is reusable. */
export const MIN_TOMBSTONE_MS = 60_000;

export const recordOperationCodec = codec.union({
  spawn: SPAWN_FIELDS,
  /** Sent by a persistence peer. The entity starts as an orphan. */
  restore: { ...SPAWN_FIELDS, tombstone: codec.optional(tombstoneCodec) },
  /**
   * Sent by the owner or `nextOwner`. `canRecreate` lets one side of a partition continue without the record's
   * replicas.
   */
  commit: { record: entityRecordCodec, canRecreate: codec.boolean },
  claim: { epoch: codec.uint },
  /** Unlike `Table.read`, this returns only a confirmed record. */
  read: { suspectsOwner: codec.boolean },
  dismissNotifications: {},
  /**
   * Sent by a revoked owner, with its last backed-up record. Rejected until the adopter has committed what it
   * recovered.
   */
  reportLostCalls: { record: entityRecordCodec },
});
export type RecordOperation = codec.ValueOf<typeof recordOperationCodec>;

/** Includes the record, unless a commit was accepted. */
export const operationResultCodec = codec.struct({
  isAccepted: codec.boolean,
  record: codec.optional(entityRecordCodec),
});
export type OperationResult = codec.ValueOf<typeof operationResultCodec>;

export interface OperationContext {
  from: PeerId;
  nowMs: number;
  /** Whether the primary has detected the owner's failure. */
  isOrphan: boolean;
}

/** `next` is the record to store, if it changes. */
export function applyOperation(
  current: EntityRecord | undefined,
  operation: RecordOperation,
  context: OperationContext,
): { isAccepted: boolean; next?: EntityRecord } {
  const { from, nowMs } = context;
  const accept = (next?: EntityRecord) => ({ isAccepted: true, next });
  const rejected = { isAccepted: false };
  const leaseUntilMs = nowMs + LEASE_MS;

  switch (operation.type) {
    case 'spawn':
      if (current && isSameSpawn(current, operation)) return accept();
      if (current && nowMs < getIdReusableAtMs(current)) return rejected;
      return accept({ ...createRecord(operation, current, context), leaseUntilMs });
    case 'restore':
      if (current) return rejected;
      return accept({
        ...createRecord(operation, undefined, context),
        tombstone: operation.tombstone,
        leaseUntilMs: operation.tombstone ? undefined : 0,
      });
    case 'commit': {
      const proposed = operation.record;
      if (proposed.owner !== from || (proposed.leaseUntilMs ?? 0) > leaseUntilMs + LEASE_MS) return rejected;
      if (!current) return operation.canRecreate ? accept(proposed) : rejected;
      const isOwner = isSameEpoch(current, proposed);
      if (isOwner && proposed.version <= current.version) return accept();
      if (!isOwner && !(current.nextOwner === from && proposed.epoch > current.epoch)) return rejected;
      return accept({
        ...proposed,
        kind: current.kind,
        tombstone: current.tombstone ?? proposed.tombstone,
        notifications: current.notifications,
      });
    }
    case 'claim': {
      if (!current) return rejected;
      if (current.epoch !== operation.epoch) return current.owner === from ? accept() : rejected;
      if (!context.isOrphan || nowMs < (current.leaseUntilMs ?? 0) + CLOCK_SKEW_MS) return rejected;
      const expiry = current.isOwnerScoped && !current.tombstone ? createExpiredTombstone(nowMs) : {};
      return accept({ ...startEpoch(current, from, nowMs), ...expiry, leaseUntilMs });
    }
    case 'reportLostCalls':
      if (!current || operation.record.owner !== from) return accept();
      return current.version === 0
        ? rejected
        : accept(addLostCallNotifications(current, operation.record, nowMs));
    case 'read':
      return accept();
    case 'dismissNotifications': {
      const notifications =
        current?.notifications.filter(({ to, untilMs }) => to !== from && untilMs > nowMs) ?? [];
      return accept(
        current && notifications.length < current.notifications.length
          ? { ...current, notifications }
          : undefined,
      );
    }
  }
}

/** A respawn keeps the previous deduplication entries, so that a retried take does not also take the new entity. */
function createRecord(
  spawnFields: Pick<EntityRecord, keyof typeof SPAWN_FIELDS>,
  last: EntityRecord | undefined,
  { from, nowMs }: OperationContext,
): EntityRecord {
  const { kind, spawnId, isOwnerScoped, forgetAfterMs, position, state, signature } = spawnFields;
  const history = last
    ? startEpoch(last, from, nowMs)
    : {
        owner: from,
        epoch: nowMs,
        version: 0,
        nextOwner: undefined,
        dedupEntries: [],
        epochHistory: [],
        notifications: [],
      };
  return {
    ...history,
    kind,
    spawnId,
    isOwnerScoped,
    forgetAfterMs,
    position,
    state,
    signature,
    tombstone: undefined,
    leaseUntilMs: undefined,
    backups: [],
  };
}

/**
 * When the table may delete the record: not before the entity has left the index, which the end of its lease
 * shows.
 */
export function getRowExpiryMs(row: EntityRecord): number | undefined {
  if (!row.tombstone || row.forgetAfterMs === undefined || row.leaseUntilMs !== undefined) return undefined;
  return row.tombstone.atMs + Math.max(row.forgetAfterMs, MIN_TOMBSTONE_MS);
}
