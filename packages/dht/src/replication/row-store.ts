/** The rows that the local peer stores, as primary or replica, and the bytes charged to each writer. */
import {
  AoicastError,
  bytes,
  decode,
  DecodeError,
  encode,
  MAX_USER_LENGTH,
  optional,
  struct,
  text,
  uint,
  type Codec,
  type ValueOf,
} from '@aoicast/base';
import { hashKey } from '../key-space/key-position.ts';
import type { KeyRangeSet } from '../key-space/key-range-set.ts';
import { MAX_BYTES_PER_PEER, MAX_BYTES_PER_WRITER, ROW_OVERHEAD_BYTES } from '../limits.ts';

export const MAX_VALUE_BYTES = 64 * 1024;
export const MAX_KEY_LENGTH = 256;
/** How long a deleted row is retained, so that a peer that was offline cannot resurrect it. */
export const TOMBSTONE_MS = 10 * 60_000;

/**
 * Terms and versions are timestamps. One further in the future would outrank every honest write until that
 * time.
 */
export const MAX_CLOCK_LEAD_MS = 60_000;

/** Only `key` determines which peers store a row. */
export interface RowAddress {
  table: string;
  key: string;
  name: string;
}

const rowContent = struct({
  table: text(32),
  key: text(MAX_KEY_LENGTH),
  name: text(MAX_KEY_LENGTH),
  /** Versions are ordered by the primary's `term`, then its write `serial`, then `mergeCount`. */
  term: uint,
  serial: uint,
  mergeCount: uint,
  /** The quota account that the row is charged to. */
  account: text(MAX_USER_LENGTH + 8),
  expiresAtMs: optional(uint),
  value: optional(bytes(MAX_VALUE_BYTES)),
});
export type RowContent = ValueOf<typeof rowContent>;

export class Row {
  static readonly codec: Codec<Row> = {
    write: (w, row) => rowContent.write(w, row.content),
    read: (r) => new Row(rowContent.read(r)),
  };

  readonly content: RowContent;
  /** A 48-bit hash of the encoded content. */
  readonly hash: number;
  readonly bytes: number;
  /** Set at the primary once every replica has stored the row. */
  isConfirmed = false;
  private decoded: { value: unknown } | undefined;

  constructor(content: RowContent) {
    // An explicit literal: an object that was spread, or filled field by field, takes several times the memory.
    const { table, key, name, term, serial, mergeCount, account, expiresAtMs, value } = content;
    this.content = {
      table,
      key,
      name,
      term,
      serial,
      mergeCount,
      account,
      expiresAtMs,
      value: value?.slice(),
    };
    const encoded = encode(rowContent, content);
    this.hash = hashRow(encoded);
    this.bytes = encoded.length + ROW_OVERHEAD_BYTES;
  }

  isLiveAt(nowMs: number): boolean {
    return this.content.value !== undefined && nowMs < (this.content.expiresAtMs ?? Infinity);
  }

  /**
   * Caches the decoded value, so all readers of a table must pass the same `codec`. Undefined if decoding
   * fails.
   */
  read<Value>(codec: Codec<Value>): Value | undefined {
    try {
      this.decoded ??= { value: this.content.value && decode(codec, this.content.value) };
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      this.decoded = { value: undefined };
    }
    return this.decoded.value as Value | undefined;
  }

  isEvictableAt(nowMs: number): boolean {
    return nowMs > (this.content.expiresAtMs ?? Infinity) + TOMBSTONE_MS;
  }

  isNewerThan(other: Row): boolean {
    const [a, b] = [this.content, other.content];
    return (
      (a.term - b.term || a.serial - b.serial || a.mergeCount - b.mergeCount || this.hash - other.hash) > 0
    );
  }
}

/** Two lanes of FNV-1a, each with an extra mixing step. Not cryptographic. */
function hashRow(encoded: Uint8Array): number {
  let [low, high] = [0x811c9dc5, 0x9e3779b9];
  for (let i = 0; i < encoded.length; i++) {
    const byte = encoded[i] ?? 0;
    low = Math.imul(low ^ byte, 0x01000193);
    high = Math.imul(high ^ byte ^ (high >>> 15), 0x85ebca6b);
  }
  return (high >>> 16) * 2 ** 32 + ((low ^ (high << 16)) >>> 0);
}

interface KeyBucket {
  position: number;
  rows: Map<string, Row>;
}

export class RowStore {
  bytes = 0;
  /** By table, and then by key. */
  private readonly tables = new Map<string, Map<string, KeyBucket>>();
  private readonly bytesByAccount = new Map<string, number>();

  get({ table, key, name }: RowAddress): Row | undefined {
    return this.tables.get(table)?.get(key)?.rows.get(name);
  }

  getRowsByKey(table: string, key: string): Iterable<Row> {
    return this.tables.get(table)?.get(key)?.rows.values() ?? [];
  }

  getPosition({ table, key }: RowAddress): number {
    return this.tables.get(table)?.get(key)?.position ?? hashKey(key);
  }

  getRowsInRange(ranges: KeyRangeSet, table?: string): Row[] {
    const matches: Row[] = [];
    for (const [name, buckets] of this.tables) {
      if (table !== undefined && name !== table) continue;
      for (const { position, rows } of buckets.values()) {
        if (ranges.has(position)) for (const row of rows.values()) matches.push(row);
      }
    }
    return matches;
  }

  /** Whether storing `row` stays within `limitBytes`. A row that does not grow always fits. */
  hasCapacityFor(row: Row, limitBytes = MAX_BYTES_PER_PEER): boolean {
    const growth = row.bytes - (this.get(row.content)?.bytes ?? 0);
    return growth <= 0 || this.bytes + growth <= limitBytes;
  }

  /** `hasQuotaHeadroom` doubles the limits, because a removal temporarily leaves a few small rows. */
  assertQuota(row: Row, hasQuotaHeadroom: boolean): void {
    const { account } = row.content;
    const scale = hasQuotaHeadroom ? 2 : 1;
    const previous = this.get(row.content);
    const growth = row.bytes - (previous?.content.account === account ? previous.bytes : 0);
    if (growth > 0 && (this.bytesByAccount.get(account) ?? 0) + growth > scale * MAX_BYTES_PER_WRITER) {
      throw createQuotaError('One writer may store', MAX_BYTES_PER_WRITER);
    }
    if (!this.hasCapacityFor(row, scale * MAX_BYTES_PER_PEER)) throw createPeerQuotaError();
  }

  set(row: Row): void {
    const { table, key, name } = row.content;
    const buckets = this.tables.get(table) ?? new Map<string, KeyBucket>();
    const bucket = buckets.get(key) ?? { position: hashKey(key), rows: new Map<string, Row>() };
    const previous = bucket.rows.get(name);
    if (previous) this.updateUsage(previous, -1);
    this.tables.set(table, buckets.set(key, bucket));
    bucket.rows.set(name, row);
    this.updateUsage(row, 1);
  }

  delete(row: Row): void {
    const { table, key, name } = row.content;
    const buckets = this.tables.get(table);
    const rows = buckets?.get(key)?.rows;
    if (!buckets || rows?.get(name) !== row) return;
    this.updateUsage(row, -1);
    rows.delete(name);
    if (rows.size === 0) buckets.delete(key);
    if (buckets.size === 0) this.tables.delete(table);
  }

  clear(): void {
    this.tables.clear();
    this.bytesByAccount.clear();
    this.bytes = 0;
  }

  private updateUsage({ content: { account }, bytes }: Row, sign: number): void {
    this.bytes += sign * bytes;
    const total = (this.bytesByAccount.get(account) ?? 0) + sign * bytes;
    if (total > 0) this.bytesByAccount.set(account, total);
    else this.bytesByAccount.delete(account);
  }
}

export function createPeerQuotaError(): AoicastError {
  return createQuotaError('All writers together may store', MAX_BYTES_PER_PEER);
}

function createQuotaError(scope: string, limitBytes: number): AoicastError {
  return new AoicastError(
    'quota-exceeded',
    `${scope} ${limitBytes / 2 ** 20} MiB on any one peer, and this write would exceed that quota. Remove items first.`,
  );
}
