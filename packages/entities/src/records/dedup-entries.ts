/** Keeps an entity's deduplication entries within the size limit of a record. */
import type { PeerId } from '@aoicast/base';
import { MAX_CALLERS } from '../limits.ts';
import { CLOCK_SKEW_MS, type CommandResult, type DedupEntry } from './entity-record.ts';

/** The total size of the responses stored for retries. The oldest are evicted first. */
export const MAX_STORED_RESULT_BYTES = 24 * 1024;
/** Expired entries serve only to identify the peers to notify of a conflict. */
const MAX_EXPIRED = 16;

export function getResultBytes(results: readonly CommandResult[]): number {
  return results.reduce((sum, result) => {
    if (result.type === 'returned') return sum + result.response.length;
    return result.type === 'failed' ? sum + 3 * result.message.length : sum;
  }, 0);
}

function isExpired({ untilMs }: DedupEntry, nowMs: number): boolean {
  return nowMs > untilMs + CLOCK_SKEW_MS;
}

export function hasCapacityForCaller(
  dedupEntries: readonly DedupEntry[],
  caller: PeerId,
  nowMs: number,
): boolean {
  return (
    dedupEntries.filter((dedupEntry) => dedupEntry.caller !== caller && !isExpired(dedupEntry, nowMs))
      .length < MAX_CALLERS
  );
}

/** `latest` replaces its caller's previous entry. Entries are ordered oldest first. */
export function addDedupEntry(
  dedupEntries: readonly DedupEntry[],
  latest: DedupEntry,
  nowMs: number,
): DedupEntry[] {
  const others = dedupEntries.filter(({ caller }) => caller !== latest.caller);
  const current = [...others.filter((dedupEntry) => !isExpired(dedupEntry, nowMs)), latest];
  const freeCapacity = Math.min(MAX_EXPIRED, MAX_CALLERS - current.length);
  const expired = others.filter((dedupEntry) => isExpired(dedupEntry, nowMs));
  let bytes = getResultBytes(current.flatMap(({ results }) => results));
  return [
    ...expired.slice(Math.max(0, expired.length - freeCapacity)).map(evictResponses),
    ...current.map((dedupEntry) => {
      if (bytes <= MAX_STORED_RESULT_BYTES) return dedupEntry;
      bytes -= getResultBytes(dedupEntry.results);
      return evictResponses(dedupEntry);
    }),
  ];
}

function evictResponses(dedupEntry: DedupEntry): DedupEntry {
  const results = dedupEntry.results.map((result): CommandResult => {
    if (result.type === 'returned') return { type: 'evicted' };
    return result.type === 'failed' ? { ...result, message: '' } : result;
  });
  return { ...dedupEntry, results };
}
