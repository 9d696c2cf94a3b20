/**
 * Selects one of two records for an id, after a partition or when a stale replica appears, and notifies the
 * losers.
 */
import { MAX_CALLERS } from '../limits.ts';
import {
  getIdReusableAtMs,
  isSameSpawn,
  isSameEpoch,
  MAX_EPOCH_HISTORY,
  type EntityRecord,
  type ConflictNotification,
  type DedupEntry,
  type RecordVersion,
} from './entity-record.ts';

/** A peer that is unreachable for this long is not notified. */
const NOTIFICATION_TTL_MS = 120_000;
const [EXPIRED, LIVING, TAKEN] = [0, 1, 2];

/** `newer` is the later primary's record. Without a partition it has every confirmed change, so it wins ties. */
export function mergeRecords(newer: EntityRecord, older: EntityRecord, nowMs: number): EntityRecord {
  if (isSameEpoch(newer, older) && newer.version === older.version) return newer;
  const [winner, loser] = isBetter(older, newer) ? [older, newer] : [newer, older];

  const hasForked = !descendsFrom(winner, loser);
  const added = findLostEntries(loser, winner).flatMap(createNotifications);
  if (hasForked && !isSameSpawn(winner, loser) && nowMs < getIdReusableAtMs(loser))
    added.push({ to: loser.spawnId.by, operation: 'spawn', sequence: loser.spawnId.sequence });
  if (loser.owner !== winner.owner) added.push({ to: loser.owner, operation: 'ownership', sequence: 0 });
  if (hasForked) added.push({ to: winner.owner, operation: 'ownership', sequence: 0 });

  // The index and replicas may hold the losing record. `leaseUntilMs = 0` marks the lease expired, which forces
  // the winning record to be republished.
  return addNotifications({ ...winner, leaseUntilMs: winner.leaseUntilMs ?? 0 }, added, nowMs);
}

/**
 * For a revoked owner that had responded to calls from its backups, which a partition then hid from the
 * adopter.
 */
export function addLostCallNotifications(
  current: EntityRecord,
  revoked: EntityRecord,
  nowMs: number,
): EntityRecord | undefined {
  if (!current.epochHistory.some((recordVersion) => isSameEpoch(recordVersion, revoked))) return undefined;
  const lost = findLostEntries(revoked, current);
  return lost.length > 0 ? addNotifications(current, lost.flatMap(createNotifications), nowMs) : undefined;
}

function createNotifications({
  caller: to,
  sequence,
  results,
}: DedupEntry): Omit<ConflictNotification, 'untilMs'>[] {
  const types = results.map(({ type }) => type);
  return [
    ...(types.includes('returned') || types.includes('evicted')
      ? [{ to, operation: 'call' as const, sequence }]
      : []),
    ...(types.includes('taken') ? [{ to, operation: 'take' as const, sequence }] : []),
  ];
}

function addNotifications(
  record: EntityRecord,
  added: Omit<ConflictNotification, 'untilMs'>[],
  nowMs: number,
): EntityRecord {
  const notifications = [
    ...record.notifications.filter(({ untilMs }) => untilMs > nowMs),
    ...added.map((notification) => ({ ...notification, untilMs: nowMs + NOTIFICATION_TTL_MS })),
  ];
  const isFirst = ({ to, operation }: ConflictNotification, i: number): boolean =>
    notifications.findIndex((other) => other.to === to && other.operation === operation) === i;
  return { ...record, notifications: notifications.filter(isFirst).slice(-MAX_CALLERS) };
}

function isBetter(a: EntityRecord, b: EntityRecord): boolean {
  // Only a respawn descends from a take, however many owners the other side has had since.
  const [rankA, rankB] = [getMergeRank(a), getMergeRank(b)];
  if (isSameSpawn(a, b) && (rankA === TAKEN) !== (rankB === TAKEN)) return rankA === TAKEN;
  if (descendsFrom(b, a)) return false;
  if (descendsFrom(a, b)) return true;
  if (rankA !== rankB) return rankA > rankB;
  // A fork without commands can be discarded at no cost.
  return findLostEntries(a, b).length > 0 && findLostEntries(b, a).length === 0;
}

function getMergeRank(record: EntityRecord): number {
  if (!record.tombstone) return LIVING;
  // An entity that ended only because its owner was unreachable loses to that owner's fork.
  return record.isOwnerScoped && record.owner !== record.spawnId.by && !record.tombstone.by ? EXPIRED : TAKEN;
}

function findLostEntries(loser: EntityRecord, winner: EntityRecord): DedupEntry[] {
  return loser.dedupEntries.filter(({ recordVersion }) => !descendsFrom(winner, recordVersion));
}

/** Whether `recordVersion` is part of the history of `record`. */
function descendsFrom(record: EntityRecord, recordVersion: RecordVersion): boolean {
  const shared = [...record.epochHistory, record].find((epoch) => isSameEpoch(epoch, recordVersion));
  if (shared) return recordVersion.version <= shared.version;
  return (
    record.epochHistory.length === MAX_EPOCH_HISTORY &&
    recordVersion.epoch < (record.epochHistory[0]?.epoch ?? 0)
  );
}
