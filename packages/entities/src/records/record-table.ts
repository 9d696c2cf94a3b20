/** The record table, and the index of event regions, in which only an entity's owner may write its entry. */
import type { PeerId } from '@aoicast/base';
import type { Dht, Table } from '@aoicast/dht';
import { QuadtreeStore, type Box, type Namespace } from '@aoicast/spatial';
import { entityRecordCodec, type EntityRecord } from './entity-record.ts';
import { mergeRecords } from './record-merge.ts';
import {
  applyOperation,
  getRowExpiryMs,
  recordOperationCodec,
  operationResultCodec,
  type RecordOperation,
  type OperationResult,
} from './record-operations.ts';

export const REGIONS_NAMESPACE = 'er';

/** Smaller blocks would spread dense areas better, but a region is written to each block that it overlaps. */
const BLOCK_SIDE_RADII = 1.5;

export type RecordTable = Table<EntityRecord, RecordOperation, OperationResult>;

/** The callbacks from the table to the failure detector, for the locally stored records. */
export interface RecordTableHooks {
  isOrphan(id: string, record: EntityRecord): boolean;
  onOwnerSuspected(id: string, record: EntityRecord, by: PeerId): void;
  onChange(id: string, record: EntityRecord | undefined): void;
}

export function openRecordTable(dht: Dht, getTimeMs: () => number, hooks: RecordTableHooks): RecordTable {
  return dht.defineTable({
    name: 'ed',
    value: entityRecordCodec,
    operation: recordOperationCodec,
    result: operationResultCodec,
    apply(current, request, { key, from }) {
      if (current && request.type === 'read' && request.suspectsOwner)
        hooks.onOwnerSuspected(key, current, from.id);
      const isOrphan = current !== undefined && hooks.isOrphan(key, current);
      const { isAccepted, next } = applyOperation(current, request, {
        from: from.id,
        nowMs: getTimeMs(),
        isOrphan,
      });
      const returnedRecord = isAccepted && request.type === 'commit' ? undefined : (next ?? current);
      // A full quota rejects spawns, but leaves existing entities usable.
      const hasQuotaHeadroom = current !== undefined && request.type !== 'spawn';
      return {
        result: { isAccepted, record: returnedRecord },
        hasQuotaHeadroom,
        value: next,
        expiresAtMs: next && getRowExpiryMs(next),
      };
    },
    merge: (newer, older) => mergeRecords(newer, older, getTimeMs()),
    onChange: (id, value) => hooks.onChange(id, value),
  });
}

export function openRegionIndex(
  quadtrees: QuadtreeStore,
  recordTable: RecordTable,
  bounds: Box,
  aoiRadius: number,
): Namespace {
  return quadtrees.openNamespace({
    name: REGIONS_NAMESPACE,
    bounds,
    minBlockSide: BLOCK_SIDE_RADII * aoiRadius,
    canWrite: async (id, writer) => (await recordTable.read(id))?.owner === writer.id,
  });
}
