/**
 * The cost model for entity placement. Douglas et al.'s optimisation is solved by putting everything on one peer, so
 * this is a local rule: an owner weighs its delay to each of the entity's users, asks the best candidates for
 * theirs, and migrates only for a clear gain. Both sides use the same cost function, so each migration lowers
 * it, and none is reversed unless the users change. The next owner enforces its own load limit.
 */
import { getDistance, type PeerId, type Position } from '@aoicast/base';
import type { ServicePort } from '@aoicast/core';

/** The typical hop count of a route over the ring. */
const ROUTED_HOPS = 4;
/** A lower bound, since traffic has a cost on even the fastest link. */
const MIN_DELAY_MS = 20;
/** The additional weight of each millisecond above the kind's `maxDelayMs`. */
const LATE_WEIGHT = 8;
/** The next owner's cost must be below this ratio of the current owner's. */
const MAX_COST_RATIO = 0.6;
/** Equivalent to saving 30 ms on one message every two seconds. */
const MIN_GAIN = 15;
/** In messages times milliseconds. After a migration, every replica has to read the record again. */
const MIGRATION_COST = 8000;

export interface EntityUser {
  peerId: PeerId;
  position: Position;
  /** In messages per second. */
  rate: number;
}

/**
 * One-way delays in whole milliseconds: measured if there is a link, and otherwise estimated from the median
 * link.
 */
export function estimateDelays(
  peerIds: readonly PeerId[],
  { id, neighbours }: Pick<ServicePort, 'id' | 'neighbours'>,
): number[] {
  const toOneWayMs = (rttMs = 0): number => Math.max(MIN_DELAY_MS, Math.round(rttMs / 2));
  const roundTrips = [...neighbours.values()].map(({ rttMs }) => rttMs).sort((a, b) => a - b);
  const routedMs = ROUTED_HOPS * toOneWayMs(roundTrips[roundTrips.length >> 1]);
  return peerIds.map((peerId) => {
    const link = neighbours.get(peerId);
    return peerId === id ? 0 : link ? toOneWayMs(link.rttMs) : routedMs;
  });
}

export function computePlacementCost(
  users: readonly EntityUser[],
  delaysMs: readonly number[],
  maxDelayMs: number,
): number {
  return users.reduce((sum, { rate }, i) => {
    const delayMs = delaysMs[i] ?? Infinity;
    return sum + rate * (delayMs + LATE_WEIGHT * Math.max(0, delayMs - maxDelayMs));
  }, 0);
}

/**
 * The next owner is expected to keep the entity for `ownedForMs`, within which the gain must exceed
 * `MIGRATION_COST`.
 */
export function exceedsMigrationThreshold(cost: number, localCost: number, ownedForMs: number): boolean {
  return (
    cost < MAX_COST_RATIO * localCost &&
    localCost - cost > Math.max(MIN_GAIN, (1000 * MIGRATION_COST) / ownedForMs)
  );
}

/** By descending `rate`, and then by distance, since the nearest user is linked to the most others. */
export function rankCandidates(users: readonly EntityUser[], entity: Position): EntityUser[] {
  return [...users].sort(
    (a, b) => b.rate - a.rate || getDistance(a.position, entity) - getDistance(b.position, entity),
  );
}
