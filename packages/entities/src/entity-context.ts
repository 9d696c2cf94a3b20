/** The dependencies shared by one peer's entity components. */
import type { PeerId } from '@aoicast/base';
import type { Dht } from '@aoicast/dht';
import type { Box, Namespace } from '@aoicast/spatial';
import type { EntityRpc } from './entity-rpc.ts';
import type { RecordTable } from './records/record-table.ts';
import type { AnyWorld, Kind } from './types.ts';

export interface EntityContext {
  readonly localPeerId: PeerId;
  readonly world: AnyWorld;
  readonly port: Dht['port'];
  readonly aoiRadius: number;
  readonly bounds: Box;
  readonly kinds: ReadonlyMap<string, Kind>;
  readonly rpc: EntityRpc;
  readonly recordTable: RecordTable;
  /** The indexes of the event regions of entities, and of players. */
  readonly regions: Namespace;
  readonly players: Namespace;
  /** How many peers store each record. */
  getReplicaCount(): number;
  /** The shared clock, in whole milliseconds. Leases use it, so all other times do too. */
  getTimeMs(): number;
  /** Resolves on the first tick after `delayMs`, or when the world is left. */
  sleep(delayMs: number): Promise<void>;
  /** Resolves once `bounds` is known to equal the world's. No entity is owned before that. */
  agreeOnBounds(): Promise<void>;
}
