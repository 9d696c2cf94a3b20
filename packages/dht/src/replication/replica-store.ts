/** The local replica: its rows, the key ranges known to be complete, and the merging of other replicas' rows. */
import { equalBytes } from '@noble/ciphers/utils.js';
import type { DhtRuntime } from '../dht-runtime.ts';
import { KeyRangeSet } from '../key-space/key-range-set.ts';
import { Row, RowStore, type RowContent } from './row-store.ts';

export interface TableRules {
  /** Both rows are live. Returning undefined keeps `newer` unchanged. */
  merge?(newer: Row, older: Row): Pick<RowContent, 'value' | 'expiresAtMs'> | undefined;
  onWrite?(row: Row): void;
}

export class ReplicaStore {
  private readonly runtime: DhtRuntime;
  readonly rows = new RowStore();
  readonly rules = new Map<string, TableRules>();
  /** The ranges in which every confirmed row is stored locally, so that a missing row is known not to exist. */
  syncedRanges = KeyRangeSet.NONE;
  highestTerm = 0;

  constructor(runtime: DhtRuntime) {
    this.runtime = runtime;
  }

  write(row: Row): void {
    this.rows.set(row);
    this.highestTerm = Math.max(this.highestTerm, row.content.term);
    this.runTableCallback(() => this.rules.get(row.content.table)?.onWrite?.(row));
  }

  /** Returns the resulting row, or undefined if the local row is unchanged. */
  mergeRow(remote: Row): Row | undefined {
    const local = this.rows.get(remote.content);
    if (local?.hash === remote.hash || remote.isEvictableAt(this.runtime.world.now())) return undefined;
    const row = !local
      ? remote
      : remote.isNewerThan(local)
        ? this.resolveConflict(remote, local)
        : this.resolveConflict(local, remote);
    if (row === local) return undefined;
    this.write(row);
    return row;
  }

  private resolveConflict(newer: Row, older: Row): Row {
    const [a, b] = [newer.content, older.content];
    const nowMs = this.runtime.world.now();
    const isSameHistory = a.term === b.term && a.mergeCount + b.mergeCount === 0 && a.serial !== b.serial;
    if (isSameHistory || !newer.isLiveAt(nowMs) || !older.isLiveAt(nowMs)) return newer;
    const merged = this.runTableCallback(() => this.rules.get(a.table)?.merge?.(newer, older));
    if (!merged?.value || !a.value || equalBytes(merged.value, a.value)) return newer;
    return new Row({
      ...a,
      value: merged.value,
      expiresAtMs: merged.expiresAtMs,
      mergeCount: a.mergeCount + 1,
    });
  }

  private runTableCallback<Result>(callback: () => Result): Result | undefined {
    try {
      return callback();
    } catch (error) {
      this.runtime.reportUnexpectedError(error);
      return undefined;
    }
  }
}
