/** Limits on what one peer can make another store. Each is enforced by the sender and again by the receiver. */
export const MAX_ARGUMENT_BYTES = 4 * 1024;
export const MAX_RESPONSE_BYTES = 4 * 1024;
/** Local spawns, calls and takes that have not settled. Further ones reject with 'queue-full'. */
export const MAX_PENDING = 20_000;
/** A peer that owns this many entities spawns and adopts no more. */
export const MAX_OWNED = 50_000;
/** Entities in one player's event region. Updates for further ones are dropped and counted. */
export const MAX_REPLICAS = 20_000;
/** How many entities one peer can announce whose records have not yet been read. */
export const MAX_UNVERIFIED_PER_PEER = 4096;
/** Peers that one owner sends updates to. */
export const MAX_REPLICATION_TARGETS = 2048;
/** Peers that have called one entity within `OPERATION_TIMEOUT_MS`. A further caller must retry. */
export const MAX_CALLERS = 256;
/** Commands from one peer to one entity that are sent together. */
export const MAX_COMMANDS_PER_BATCH = 32;
/** A larger record gets no backups, and its calls wait for the commit to the ring. */
export const MAX_BACKUP_BYTES = 2048;
/** Backups stored for other owners. Beyond either limit, their calls wait for the commit to the ring. */
export const MAX_STORED_BACKUPS = { perOwner: 1024, total: 8192 };
/** Ids or updates in one message. */
export const MAX_BATCH_SIZE = 128;

/** How long an operation is retried before it rejects with 'timeout'. */
export const OPERATION_TIMEOUT_MS = 30_000;
/** A peer that takes longer to respond is suspected of failure. */
export const RESPONSE_TIMEOUT_MS = 2000;
