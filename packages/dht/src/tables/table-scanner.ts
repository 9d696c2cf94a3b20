/** Reads one table from the whole ring, range by range. */
import { AoicastError, list, optional, struct, text, uint, type ValueOf } from '@aoicast/base';
import { KEY_SPACE_SIZE, position } from '../key-space/key-position.ts';
import { KeyRangeSet } from '../key-space/key-range-set.ts';
import { getFirstPage } from '../replication/range-transfer.ts';
import type { ReplicatedStore } from '../replication/replicated-store.ts';
import { Row } from '../replication/row-store.ts';
import type { RpcEndpoint } from '../rpc/rpc-endpoint.ts';
import type { RpcStub } from '../rpc/rpc-method.ts';

const PARALLEL_SCANS = 16;

const request = struct({ table: text(32), name: optional(text(32)), from: position, last: position });
const page = struct({ rows: list(Row.codec, 4096), next: uint });

/** Supports tables that have one row of a given name under each key. */
export class TableScanner {
  private readonly scanRpc: RpcStub<ValueOf<typeof request>, ValueOf<typeof page>>;

  constructor(rpc: RpcEndpoint, store: ReplicatedStore) {
    const { rows } = store.replicaStore;
    this.scanRpc = rpc.defineMethod({
      name: 'scan',
      request,
      response: page,
      authLevel: 'none',
      verifiesPrimary: true,
      handlerTimeMs: 1000,
      handle: ({ table, name = '', from, last }) =>
        store.read(from, (nowMs) => {
          const requestedRange = KeyRangeSet.fromInterval((from + KEY_SPACE_SIZE - 1) % KEY_SPACE_SIZE, last);
          const [, end = from] = requestedRange.intersect(store.readableRanges).edges;
          const matches = rows
            .getRowsInRange(
              KeyRangeSet.fromInterval((from + KEY_SPACE_SIZE - 1) % KEY_SPACE_SIZE, end - 1),
              table,
            )
            .filter((row) => row.content.name === name && row.isLiveAt(nowMs))
            .sort((a, b) => rows.getPosition(a.content) - rows.getPosition(b.content));
          const sent = getFirstPage(matches);
          const unsent = matches[sent.length];
          return { rows: sent, next: unsent ? rows.getPosition(unsent.content) : end };
        }),
    });
  }

  async scanTable(table: string, name?: string): Promise<Row[]> {
    const scanSegment = async (index: number): Promise<Row[]> => {
      const matches: Row[] = [];
      const last = ((index + 1) * KEY_SPACE_SIZE) / PARALLEL_SCANS - 1;
      for (let from = (index * KEY_SPACE_SIZE) / PARALLEL_SCANS; from <= last;) {
        const { rows, next } = await this.scanRpc.sendRequest(
          { type: 'key', position: from },
          { table, name, from, last },
        );
        if (next <= from)
          throw new AoicastError(
            'bad-message',
            `Invalid scan response for table "${table}": next (${next}) must be greater than from (${from}).`,
          );
        matches.push(...rows);
        from = next;
      }
      return matches;
    };
    return (
      await Promise.all(Array.from({ length: PARALLEL_SCANS }, (_, index) => scanSegment(index)))
    ).flat();
  }
}
