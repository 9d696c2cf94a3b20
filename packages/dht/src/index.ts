/** What other packages may import from `dht`. */
export { DhtRuntime, RetryLaterError } from './dht-runtime.ts';
export { DhtService, getOrOpenDht, type AnyWorld } from './dht.ts';
export { getClockwiseDistance, getPeerPosition, hashKey } from './key-space/key-position.ts';
export { PAGE_BYTES, QUERY_TIMEOUT_MS, ROW_OVERHEAD_BYTES } from './limits.ts';
export { getQuotaAccount, ReplicatedStore, type RowChange } from './replication/replicated-store.ts';
export { MAX_CLOCK_LEAD_MS, Row, TOMBSTONE_MS, type RowAddress } from './replication/row-store.ts';
export { REPLICATION_FACTOR } from './routing/key-routing.ts';
export { RPC_TIMEOUT_MS, RpcEndpoint } from './rpc/rpc-endpoint.ts';
export type { RpcStub } from './rpc/rpc-method.ts';
export { CHAIN_LATENCY_MS, getKeyTarget } from './tables/table-registry.ts';
export { TableScanner } from './tables/table-scanner.ts';
export type { Dht, DhtExtension, Method, Sender, Table, TimeoutOptions } from './types.ts';
