/** A member's predecessor and successor lists, and the key ranges and ranks derived from them. */
import { bytes, list, peerId, struct, uint, type PeerId, type ValueOf } from '@aoicast/base';
import { getClockwiseDistance, getPeerPosition } from '../key-space/key-position.ts';
import { KeyRangeSet } from '../key-space/key-range-set.ts';
import { REPLICATION_FACTOR } from '../routing/key-routing.ts';

export const NEIGHBOUR_LIST_LENGTH = REPLICATION_FACTOR + 2;

const members = list(peerId, NEIGHBOUR_LIST_LENGTH);
/** Each list starts with the nearest peer. In a small ring, both contain every other member. */
export const ringNeighboursCodec = struct({
  version: uint,
  predecessors: members,
  successors: members,
  replicaStatus: bytes(8192),
});
export type RingNeighbours = ValueOf<typeof ringNeighboursCodec>;

export function getPeerDistance(from: PeerId, to: PeerId): number {
  return getClockwiseDistance(getPeerPosition(from), getPeerPosition(to));
}

export function isBetweenPeers(first: PeerId, middle: PeerId, last: PeerId): boolean {
  return middle !== first && getPeerDistance(first, middle) < getPeerDistance(first, last);
}

/** Truncates `peerIds` where the list wraps around to or past the local peer. */
export function trimNeighbourList(peerIds: PeerId[], getDistance: (peerId: PeerId) => number): PeerId[] {
  const distances = peerIds.map(getDistance);
  const end = distances.findIndex((distance, i) => distance <= (distances[i - 1] ?? 0));
  return peerIds.slice(0, Math.min(NEIGHBOUR_LIST_LENGTH, end < 0 ? Infinity : end));
}

/** The interval (`after`, `localPeerId`]: the whole key space if `after` is undefined. */
export function getRangeAfter(after: PeerId | undefined, localPeerId: PeerId): KeyRangeSet {
  return KeyRangeSet.fromInterval(getPeerPosition(after ?? localPeerId), getPeerPosition(localPeerId));
}

export function findPrimaryInLists(
  { predecessors, successors }: RingNeighbours,
  localPeerId: PeerId,
  position: number,
): PeerId | undefined {
  const localPosition = getPeerPosition(localPeerId);
  const next = successors.find(
    (peerId) => getPeerDistance(localPeerId, peerId) >= getClockwiseDistance(localPosition, position),
  );
  if (next && position !== localPosition) return next;
  const rank = computeReplicaRank(predecessors, localPeerId, position);
  if (rank === 0) return localPeerId;
  return rank < predecessors.length ? predecessors[rank - 1] : undefined;
}

export function computeReplicaRank(predecessors: PeerId[], localPeerId: PeerId, position: number): number {
  const keyDistance = getClockwiseDistance(position, getPeerPosition(localPeerId));
  const rank = predecessors.findIndex((peerId) => getPeerDistance(peerId, localPeerId) > keyDistance);
  return rank < 0 ? predecessors.length : rank;
}
