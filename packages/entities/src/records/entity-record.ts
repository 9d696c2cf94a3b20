/**
 * An entity's row in the replicated record table, keyed by its id. It says whether the id exists or was taken,
 * who owns it, and what its last confirmed state is.
 */
import { codec, type PeerId } from '@aoicast/base';
import { REPLICATION_FACTOR } from '@aoicast/dht';
import { MAX_CALLERS, MAX_COMMANDS_PER_BATCH, MAX_RESPONSE_BYTES } from '../limits.ts';
import * as field from './field-codecs.ts';

/** A longer lease tolerates a stalled ring, but a crashed owner's entities stay frozen for longer. */
export const LEASE_MS = 5500;
/** The maximum difference between two peers' readings of the shared clock. */
export const CLOCK_SKEW_MS = 150;
/** A fork can be distinguished from a stale replica only if the entity has had at most this many owners since. */
export const MAX_EPOCH_HISTORY = 8;
export const MAX_ERROR_LENGTH = 200;

/** Each period of ownership is an `epoch`, and `version` numbers the changes within it. */
const VERSION_FIELDS = { owner: codec.peerId, epoch: codec.uint, version: codec.uint };
const recordVersion = codec.struct(VERSION_FIELDS);
export type RecordVersion = codec.ValueOf<typeof recordVersion>;

export const commandResultCodec = codec.union({
  returned: { response: field.createOpaqueCodec(MAX_RESPONSE_BYTES) },
  failed: { code: codec.oneOf(['no-handler', 'request-failed']), message: codec.text(MAX_ERROR_LENGTH) },
  /** The method returned, but its response has been evicted. */
  evicted: {},
  taken: {},
  refused: {},
  removed: {},
});
export type CommandResult = codec.ValueOf<typeof commandResultCodec>;

/** The results of a caller's latest batch, so that a retry gets the same results from any later owner. */
const dedupEntry = codec.struct({
  caller: codec.peerId,
  sequence: codec.uint,
  /** When the caller times out. */
  untilMs: codec.uint,
  results: codec.list(commandResultCodec, MAX_COMMANDS_PER_BATCH),
  recordVersion,
});
export type DedupEntry = codec.ValueOf<typeof dedupEntry>;

/**
 * Stored for a peer when forked records are merged. `'ownership'` is for the owners, and the rest for the
 * losers.
 */
const notification = codec.struct({
  to: codec.peerId,
  operation: codec.oneOf(['spawn', 'call', 'take', 'ownership']),
  /** Of the batch or spawn that lost, so that it is reported once however often it is read. */
  sequence: codec.uint,
  untilMs: codec.uint,
});
export type ConflictNotification = codec.ValueOf<typeof notification>;

/** The fields that a spawn sets. */
export const SPAWN_FIELDS = {
  kind: field.name,
  /** Distinguishes successive spawns of one id. */
  spawnId: codec.struct({ by: codec.peerId, sequence: codec.uint }),
  /** Whether the entity ends with its first owner (`lifetime: 'owner'`). */
  isOwnerScoped: codec.boolean,
  forgetAfterMs: codec.optional(codec.uint),
  position: field.position,
  state: field.state,
  /** The owner's signature over the kind, position and state. Empty in a tombstone. */
  signature: field.signature,
};

export const tombstoneCodec = codec.struct({ by: codec.optional(codec.peerId), atMs: codec.uint });

export const entityRecordCodec = codec.struct({
  ...SPAWN_FIELDS,
  ...VERSION_FIELDS,
  /** Until then no other peer may become the owner. Undefined while the entity sleeps. */
  leaseUntilMs: codec.optional(codec.uint),
  /** The peer to which the owner is migrating the entity. */
  nextOwner: codec.optional(codec.peerId),
  /** Peers that may have a later version than this one. An adopter retains the list until its first commit. */
  backups: codec.list(codec.peerId, REPLICATION_FACTOR),
  /** Set once the entity has ended, which is final. */
  tombstone: codec.optional(tombstoneCodec),
  dedupEntries: codec.list(dedupEntry, MAX_CALLERS),
  /** The final version of each recent epoch, oldest first. */
  epochHistory: codec.list(recordVersion, MAX_EPOCH_HISTORY),
  notifications: codec.list(notification, MAX_CALLERS),
});
export type EntityRecord = codec.ValueOf<typeof entityRecordCodec>;

export function getRecordVersion({ owner, epoch, version }: RecordVersion): RecordVersion {
  return { owner, epoch, version };
}

export function isSameEpoch(a: RecordVersion, b: RecordVersion): boolean {
  return a.epoch === b.epoch && a.owner === b.owner;
}

export function isSameSpawn(
  { spawnId: a }: Pick<EntityRecord, 'spawnId'>,
  { spawnId: b }: Pick<EntityRecord, 'spawnId'>,
): boolean {
  return a.by === b.by && a.sequence === b.sequence;
}

/** Epochs follow the clock, so that they also increase across respawns of an id. */
export function startEpoch(from: EntityRecord, owner: PeerId, nowMs: number): EntityRecord {
  return {
    ...from,
    owner,
    epoch: Math.max(from.epoch + 1, nowMs),
    version: 0,
    nextOwner: undefined,
    epochHistory: [...from.epochHistory, getRecordVersion(from)].slice(-MAX_EPOCH_HISTORY),
  };
}

/** When the id may be spawned again. */
export function getIdReusableAtMs({
  tombstone,
  forgetAfterMs,
}: Pick<EntityRecord, 'tombstone' | 'forgetAfterMs'>): number {
  return tombstone && forgetAfterMs !== undefined ? tombstone.atMs + forgetAfterMs : Infinity;
}

/** Ends an owner-scoped entity. No peer took it, so its id is reusable immediately. */
export function createExpiredTombstone(atMs: number): Pick<EntityRecord, 'tombstone' | 'forgetAfterMs'> {
  return { tombstone: { by: undefined, atMs }, forgetAfterMs: 0 };
}
