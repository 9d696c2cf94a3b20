import { encode } from '@aoicast/base';
import { MAX_VALUE_BYTES } from '@aoicast/dht/replication/row-store';
import { expect, test } from 'vitest';
import { MAX_CALLERS, MAX_COMMANDS_PER_BATCH, MAX_RESPONSE_BYTES } from '../limits.ts';
import { addDedupEntry, hasCapacityForCaller } from './dedup-entries.ts';
import { entityRecordCodec } from './entity-record.ts';
import { applyOperation } from './record-operations.ts';

const NOW_MS = 2 ** 41;
const createPeerId = (i) => i.toString(16).padStart(24, '0');

test.each([
  { type: 'returned', response: new Uint8Array(MAX_RESPONSE_BYTES / 8) },
  { type: 'returned', response: new Uint8Array(1) },
  { type: 'failed', code: 'request-failed', message: '€'.repeat(150) },
])(
  'a record fits its row however many peers call, and each keeps its deduplication entry ($type)',
  (result) => {
    const spawnFields = {
      kind: 'k',
      spawnId: { by: createPeerId(0), sequence: 0 },
      isOwnerScoped: false,
      position: { x: 0, y: 0 },
      state: new Uint8Array(4096),
      signature: new Uint8Array(96),
    };
    const { next: row } = applyOperation(
      undefined,
      { type: 'spawn', ...spawnFields },
      { from: createPeerId(0), nowMs: NOW_MS },
    );
    for (let i = 0; hasCapacityForCaller(row.dedupEntries, createPeerId(i), NOW_MS); i++) {
      const results = Array(MAX_COMMANDS_PER_BATCH).fill(result);
      row.dedupEntries = addDedupEntry(
        row.dedupEntries,
        { caller: createPeerId(i), sequence: 2 ** 20, untilMs: NOW_MS + 1000, results, recordVersion: row },
        NOW_MS,
      );
      row.notifications.push({ to: createPeerId(i), operation: 'call', sequence: 2 ** 20, untilMs: NOW_MS });
    }
    expect(row.dedupEntries).toHaveLength(MAX_CALLERS);
    expect(row.dedupEntries.at(-1).results[0]).toEqual(result);
    expect(encode(entityRecordCodec, row).length).toBeLessThanOrEqual(MAX_VALUE_BYTES);
    expect(hasCapacityForCaller(row.dedupEntries, createPeerId(0), NOW_MS)).toBe(true);
    expect(hasCapacityForCaller(row.dedupEntries, createPeerId(999), NOW_MS + 2000)).toBe(true);
  },
);
