/** Key-value tables, whose operations run at the key's primary. */
import {
  AoicastError,
  boolean,
  bytes,
  decode,
  encode,
  optional,
  struct,
  text,
  uint,
  union,
  type ValueOf,
} from '@aoicast/base';
import { equalBytes } from '@noble/ciphers/utils.js';
import type { DhtRuntime } from '../dht-runtime.ts';
import { hashKey } from '../key-space/key-position.ts';
import { KeyRangeSet } from '../key-space/key-range-set.ts';
import { normalizeExpiryMs, type ReplicatedStore, type RowChange } from '../replication/replicated-store.ts';
import { MAX_KEY_LENGTH, MAX_VALUE_BYTES, Row, type RowAddress } from '../replication/row-store.ts';
import type { Target } from '../routing/packet.ts';
import { decodeResponse } from '../rpc/decode-response.ts';
import { RPC_TIMEOUT_MS, type RpcEndpoint } from '../rpc/rpc-endpoint.ts';
import type { RpcStub } from '../rpc/rpc-method.ts';
import type { Sender, Table, TableDefinition, TimeoutOptions } from '../types.ts';
import type { TableScanner } from './table-scanner.ts';

/** The typical time for a write to pass along the chain and be confirmed. */
export const CHAIN_LATENCY_MS = 700;

const value = bytes(MAX_VALUE_BYTES);
const rowKey = { table: text(31), key: text(MAX_KEY_LENGTH) };
const applyRequest = struct({ ...rowKey, operation: value });
/** `unknown`: the primary has not defined the table, and returns the confirmed value for a compare-and-swap. */
const applyResponse = union({ done: { result: value }, unknown: { current: optional(value) } });
const swap = struct({
  ...rowKey,
  current: optional(value),
  next: optional(value),
  expiresAtMs: optional(uint),
});

type Definition = TableDefinition<unknown, unknown, unknown>;

export function getKeyTarget(key: string): Target {
  return { type: 'key', position: hashKey(key) };
}

/** The prefix stops table RPCs from addressing rows that a `DhtExtension` writes to the store directly. */
function getRowAddress({ table, key }: { table: string; key: string }): RowAddress {
  return { table: `:${table}`, key, name: '' };
}

export class TableRegistry {
  private readonly runtime: DhtRuntime;
  private readonly rpc: RpcEndpoint;
  private readonly store: ReplicatedStore;
  private readonly scanner: TableScanner;
  private readonly definitions = new Map<string, Definition>();
  private readonly applyRpc: RpcStub<ValueOf<typeof applyRequest>, ValueOf<typeof applyResponse>>;
  private readonly swapRpc: RpcStub<ValueOf<typeof swap>, boolean>;
  private readonly readRpc: RpcStub<{ table: string; key: string }, Uint8Array | undefined>;

  constructor(runtime: DhtRuntime, rpc: RpcEndpoint, store: ReplicatedStore, scanner: TableScanner) {
    this.runtime = runtime;
    this.rpc = rpc;
    this.store = store;
    this.scanner = scanner;
    const writeOptions = {
      authLevel: 'signature',
      verifiesPrimary: true,
      isDeduplicated: true,
      handlerTimeMs: CHAIN_LATENCY_MS,
    } as const;
    this.applyRpc = rpc.defineMethod({
      ...writeOptions,
      name: 'apply',
      request: applyRequest,
      response: applyResponse,
      handle: (request, from) =>
        store.update(getRowAddress(request), from, (liveRow, nowMs) =>
          this.handleApply(request, from, liveRow, nowMs),
        ),
    });
    this.swapRpc = rpc.defineMethod({
      ...writeOptions,
      name: 'swap',
      request: swap,
      response: boolean,
      handle: ({ current, next, expiresAtMs, ...rowKey }, from) =>
        store.update(getRowAddress(rowKey), from, (liveRow) => {
          const canReplace =
            !this.definitions.has(rowKey.table) && isSameValue(liveRow?.content.value, current);
          return canReplace
            ? { result: true, value: next ?? null, expiresAtMs, hasQuotaHeadroom: liveRow !== undefined }
            : { result: isSameValue(liveRow?.content.value, next) };
        }),
    });
    this.readRpc = rpc.defineMethod({
      name: 'read',
      request: struct(rowKey),
      response: optional(value),
      authLevel: 'none',
      verifiesPrimary: true,
      handle: (rowKey) =>
        store.read(hashKey(rowKey.key), (nowMs) => {
          const row = store.replicaStore.rows.get(getRowAddress(rowKey));
          return row?.isLiveAt(nowMs) ? row.content.value : undefined;
        }),
    });
  }

  defineTable<Value, Operation, Result>(
    definition: TableDefinition<Value, Operation, Result>,
  ): Table<Value, Operation, Result> {
    const { name: table, value: codec } = definition;
    const { runtime, store } = this;
    if (this.definitions.has(table))
      throw new AoicastError('bad-option', `The table '${table}' is already defined.`);
    const storedName = getRowAddress({ table, key: '' }).table;
    const getLiveValue = (row: Row): Value | undefined =>
      row.isLiveAt(runtime.world.now()) ? row.read(codec) : undefined;
    this.definitions.set(table, definition);
    store.replicaStore.rules.set(storedName, {
      onWrite: (row) => definition.onChange?.(row.content.key, getLiveValue(row)),
      merge(newer, older) {
        const [a, b] = [newer.read(codec), older.read(codec)];
        const merged = a === undefined || b === undefined ? a : definition.merge?.(a, b, newer.content.key);
        if (merged === undefined || merged === a) return undefined;
        return {
          value: encode(codec, merged),
          expiresAtMs: (merged === b ? older : newer).content.expiresAtMs,
        };
      },
    });
    return {
      apply: async (key, operation, options) =>
        (await this.apply(definition, key, operation, options)) as Result,
      read: async (key, options) => {
        const encoded = await this.readRpc.sendRequest(getKeyTarget(key), { table, key }, options);
        return encoded && decodeResponse(codec, encoded);
      },
      stageForHandoff(key, value) {
        const version = { term: 0, serial: 0, mergeCount: 0 };
        const content = { account: runtime.port.id, expiresAtMs: undefined, value: encode(codec, value) };
        store.replicaStore.mergeRow(new Row({ ...getRowAddress({ table, key }), ...version, ...content }));
      },
      *getStoredRows() {
        const { rows } = store.replicaStore;
        for (const row of rows.getRowsInRange(
          store.getRing().memberState === 'member' ? KeyRangeSet.ALL : KeyRangeSet.NONE,
          storedName,
        )) {
          const value = getLiveValue(row);
          const rank = store.getRing().getReplicaRank(rows.getPosition(row.content));
          if (value !== undefined) yield { key: row.content.key, value, rank };
        }
      },
      getAllEntries: async () => {
        const entries = new Map<string, Value>();
        for (const row of await this.scanner.scanTable(storedName)) {
          const value = row.read(codec);
          if (value !== undefined) entries.set(row.content.key, value);
        }
        return entries;
      },
    };
  }

  private async apply(
    definition: Definition,
    key: string,
    operation: unknown,
    { timeoutMs = RPC_TIMEOUT_MS }: TimeoutOptions = {},
  ): Promise<unknown> {
    const { port, world } = this.runtime;
    const deadlineMs = port.nowMs() + timeoutMs;
    const getRemainingTimeout = (): TimeoutOptions => ({ timeoutMs: Math.round(deadlineMs - port.nowMs()) });
    const rowKey = { table: definition.name, key };
    const request = { ...rowKey, operation: encode(definition.operation, operation) };
    for (;;) {
      const response = await this.applyRpc.sendRequest(getKeyTarget(key), request, getRemainingTimeout());
      if (response.type === 'done') return decodeResponse(definition.result, response.result);
      const { current } = response;
      const context = { key, from: await this.rpc.getLocalSender(), nowMs: world.now() };
      const update = definition.apply(
        current && decodeResponse(definition.value, current),
        operation,
        context,
      );
      if (update.value === undefined) return update.result;
      const next = update.value === null ? undefined : encode(definition.value, update.value);
      const expiresAtMs = normalizeExpiryMs(update.expiresAtMs);
      if (
        await this.swapRpc.sendRequest(
          getKeyTarget(key),
          { ...rowKey, current, next, expiresAtMs },
          getRemainingTimeout(),
        )
      ) {
        return update.result;
      }
    }
  }

  private handleApply(
    { table, key, operation }: ValueOf<typeof applyRequest>,
    from: Sender,
    liveRow: Row | undefined,
    nowMs: number,
  ): RowChange<ValueOf<typeof applyResponse>> {
    const definition = this.definitions.get(table);
    if (!definition) return { result: { type: 'unknown', current: liveRow?.content.value } };
    const { result, value, expiresAtMs, hasQuotaHeadroom } = definition.apply(
      liveRow?.read(definition.value),
      decode(definition.operation, operation),
      { key, from, nowMs },
    );
    return {
      result: { type: 'done', result: encode(definition.result, result) },
      value: value === undefined || value === null ? value : encode(definition.value, value),
      expiresAtMs,
      hasQuotaHeadroom,
    };
  }
}

function isSameValue(a: Uint8Array | undefined, b: Uint8Array | undefined): boolean {
  return a && b ? equalBytes(a, b) : a === b;
}
