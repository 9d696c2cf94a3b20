/** How registrations are stored in Redis and sent to other nodes. */
import type { PeerId } from '@aoicast/base';
import { getWorldKey, type PeerRegistration, type WorldSettings } from '../matchmaking/world-registry.ts';

/** Changes with the format, so that incompatible nodes never join one cluster. */
export const RECORD_FORMAT = 1;

/** In a node's hash, beside its peers: the number of the last batch that the hash holds. */
export const SEQUENCE_FIELD = 'sequence';

export interface PeerRecord extends Omit<PeerRegistration, 'sink'> {
  settings: WorldSettings;
}

/** A field of the node's hash, and its `PeerRecord` as JSON; null where the peer has left. */
export type Change = [field: string, record: string | null];

/** With no changes, it is a heartbeat, and repeats the last number. */
export interface Batch {
  node: string;
  sequence: number;
  changes: Change[];
}

export interface Signal {
  node: string;
  settings: WorldSettings;
  to: PeerId;
  data: string;
}

export function getRecordField(settings: WorldSettings, id: PeerId): string {
  return id + getWorldKey(settings);
}

export function encodeRecord(settings: WorldSettings, registration: PeerRegistration): string {
  const { id, x, y, speed, atMs, sinceMs, services } = registration;
  return JSON.stringify({ settings, id, x, y, speed, atMs, sinceMs, services } satisfies PeerRecord);
}
