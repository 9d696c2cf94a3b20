/** The storage quotas, page size and read timeout of the DHT. */

/** What one peer stores for one writer, and for all writers. */
export const MAX_BYTES_PER_WRITER = 32 * 2 ** 20;
export const MAX_BYTES_PER_PEER = 128 * 2 ** 20;
/** Charged for each row in addition to its encoded size. */
export const ROW_OVERHEAD_BYTES = 512;

/** Larger responses are paginated. A slow link must be able to carry a few pages before a request times out. */
export const PAGE_BYTES = 96 * 1024;

export const QUERY_TIMEOUT_MS = 20_000;
