/** The limits that apply to callers of the index. */
export const MAX_DATA_BYTES = 16 * 1024;
export const MAX_NEAREST = 10_000;

/** One peer's pending puts and removals. */
export const MAX_QUEUED_WRITES = 65_536;
export const MAX_QUEUED_BYTES = 64 * 2 ** 20;
