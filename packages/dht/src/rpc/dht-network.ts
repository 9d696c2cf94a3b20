import type { DhtRuntime } from '../dht-runtime.ts';
import { KeyRouter } from '../routing/key-router.ts';
import { RingDistanceTable } from '../routing/ring-distance-table.ts';
import { RpcEndpoint } from './rpc-endpoint.ts';

/** The layers below the ring, on which Chord and replication both send. */
export interface DhtNetwork {
  runtime: DhtRuntime;
  ringDistances: RingDistanceTable;
  router: KeyRouter;
  rpc: RpcEndpoint;
}
