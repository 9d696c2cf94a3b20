/**
 * The API of the distributed hash table (DHT): RPC between peers, and tables replicated on one Chord ring. The
 * peer responsible for a key is its *primary*. Every promise waits for the ring, retries internally, and
 * rejects with an `AoicastError`: 'timeout', 'unavailable' (no replica of the key is reachable),
 * 'quota-exceeded', 'left', or the error that a handler threw.
 */
import type { Codec, PeerId } from '@aoicast/base';
import type { ServicePort } from '@aoicast/core';

/** Authenticated by the link or by a signature. */
export interface Sender {
  readonly id: PeerId;
  /** Over a direct link, it is defined only if the method sets `isSigned`. */
  readonly user: string | undefined;
}

export interface TimeoutOptions {
  /** Default 30 s. */
  timeoutMs?: number;
}

export interface MethodDefinition<Request, Response> {
  /** Sent with every message, so it should be short. */
  name: string;
  /** Up to 1 MiB in each direction. A message over 16 KiB is fragmented. */
  request: Codec<Request>;
  response: Codec<Response>;
  /** Signs even over a direct link, so that `from.user` is known. */
  isSigned?: boolean;
  /** Runs once per `sendRequest`, however often that is retransmitted. An `AoicastError` reaches the requester. */
  handle(request: Request, from: Sender): Response | Promise<Response>;
}

/** Addresses any peer that has the DHT open, including the local one. Between neighbours, messages are unsigned. */
export interface Method<Request, Response> {
  /** Rejects with 'no-handler' if peer `to` has not defined the method. */
  sendRequest(to: PeerId, request: Request, options?: TimeoutOptions): Promise<Response>;
  /** Delivered at most once, with no response. `lazy` is as in `ServicePort.send`. */
  sendNotification(to: PeerId, request: Request, options?: { lazy?: boolean }): void;
}

export interface TableUpdate<Value, Result> {
  result: Result;
  /** If omitted, the row is unchanged, which seldom needs replication. `null` deletes the row. */
  value?: Value | null;
  /** On the shared clock. From then on the row counts as deleted. Default: never. */
  expiresAtMs?: number;
  /** Set if the write maintains or ends an existing row, which a full quota must not refuse. */
  hasQuotaHeadroom?: boolean;
}

export interface TableDefinition<Value, Operation, Result> {
  /** Stored with every row, so it should be short. */
  name: string;
  /** Up to 64 KiB encoded. */
  value: Codec<Value>;
  operation: Codec<Operation>;
  result: Codec<Result>;
  /**
   * Runs at the key's primary, in a total order. It must not mutate `current`, and must be idempotent: after a
   * failure it runs again, possibly on its own output. It may throw an `AoicastError` to reject the operation.
   * If the primary has not defined this table, it runs at the sender, and the value is stored by
   * compare-and-swap.
   */
  apply(
    current: Value | undefined,
    operation: Operation,
    context: { key: string; from: Sender; nowMs: number },
  ): TableUpdate<Value, Result>;
  /**
   * Resolves versions written by two primaries, at the current primary. `older` may be a stale replica, an
   * unconfirmed write, or the other side of a partition. Without a partition `newer` includes every confirmed
   * write, so it should be returned unless `older` is provably ahead. Default: `newer`.
   */
  merge?(newer: Value, older: Value, key: string): Value;
  /**
   * Called when the local copy of a row is written, on the primary and on replicas. The write may be
   * unconfirmed.
   */
  onChange?(key: string, value: Value | undefined): void;
}

/** A key has the same primary in every table. A row counts toward its creator's quota. */
export interface Table<Value, Operation, Result> {
  /** Resolves once every replica has the update. Of two peers that claim one key, at most one confirms a write. */
  apply(key: string, operation: Operation, options?: TimeoutOptions): Promise<Result>;
  /** Reads from the primary, under its lease: never older than a confirmed write, but possibly unconfirmed. */
  read(key: string, options?: TimeoutOptions): Promise<Value | undefined>;
  /**
   * For `beforeHandoff`. `value` is handed off with the local rows, and the primary merges it as the older
   * version.
   */
  stageForHandoff(key: string, value: Value): void;
  /** The locally stored rows. `rank` is 0 on the primary, 1 on the first replica, and so on. */
  getStoredRows(): Iterable<{ key: string; value: Value; rank: number }>;
  /** Every row in the world. Rejects rather than return a partial result. */
  getAllEntries(): Promise<Map<string, Value>>;
}

export interface DhtHooks {
  /** Called at least ten times a second. */
  tick?(nowMs: number): void;
  /** Awaited for up to 2 s, before the local peer leaves the ring. */
  leave?(): Promise<void>;
  /** Called after `leave`, immediately before the local rows are handed off. */
  beforeHandoff?(): void;
  onClose?(): void;
}

/** A data structure that defines its own RPC methods and rows. It must be added on every peer that opens the DHT. */
export interface DhtExtension {
  /** Called at least ten times a second, after the store's tick. */
  tick(nowMs: number): void;
  /** Resolves when its pending writes have settled. Awaited after every `DhtHooks.leave`, within the same 2 s. */
  drain(): Promise<void>;
}

/** A peer stores and serves every table of its world, whether or not it has defined that table. */
export interface Dht {
  /** `hold`, `send` and `takeSignal` are reserved for the ring. Other users must open their own service. */
  readonly port: Omit<ServicePort, 'hold' | 'send' | 'takeSignal'>;
  /** Whether the local peer has joined or created the ring. */
  readonly isMember: boolean;
  /** How many peers store each row: `REPLICATION_FACTOR`, or every member of a smaller ring. */
  readonly replicaCount: number;
  addHooks(hooks: DhtHooks): void;
  defineMethod<Request, Response>(definition: MethodDefinition<Request, Response>): Method<Request, Response>;
  defineTable<Value, Operation, Result>(
    definition: TableDefinition<Value, Operation, Result>,
  ): Table<Value, Operation, Result>;
}
