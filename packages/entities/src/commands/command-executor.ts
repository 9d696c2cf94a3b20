/**
 * Executes the calls and takes for one entity in a total order, once each, and responds when their effects are
 * durable.
 */
import {
  decodePayload,
  encodePayload,
  formatValue,
  getErrorMessage,
  type PeerId,
  type Position,
} from '@aoicast/base';
import type { Sender } from '@aoicast/dht';
import type { EntityContext } from '../entity-context.ts';
import type { BatchReply, CommandBatch, EntityCommand, EntityUpdate } from '../entity-rpc.ts';
import { MAX_CALLERS, MAX_RESPONSE_BYTES, OPERATION_TIMEOUT_MS } from '../limits.ts';
import {
  addDedupEntry,
  getResultBytes,
  hasCapacityForCaller,
  MAX_STORED_RESULT_BYTES,
} from '../records/dedup-entries.ts';
import {
  CLOCK_SKEW_MS,
  getIdReusableAtMs,
  getRecordVersion,
  MAX_ERROR_LENGTH,
  type CommandResult,
  type EntityRecord,
} from '../records/entity-record.ts';
import type { Caller, Kind } from '../types.ts';
import { TransactionalState } from './transactional-state.ts';

/** A running method blocks everything else on its entity, including the renewal of its lease. */
const METHOD_TIMEOUT_MS = 2000;
/** Includes retries. Further batches get a 'busy' reply. */
const MAX_PENDING_BATCHES = 4 * MAX_CALLERS;
/** The time constant with which calls count toward migration. */
const USAGE_DECAY_MS = 10_000;

interface PendingBatch {
  batch: CommandBatch;
  from: Sender;
  respond(reply: BatchReply): void;
}

/** What the executor needs of an owned entity. */
export interface CommandTarget {
  readonly record: EntityRecord;
  readonly kind: Kind;
  readonly workingState: TransactionalState;
  readonly hasLease: boolean;
  readonly isFindable: boolean;
  readonly durableVersion: number;
  readonly endVersion: number;
  buildUpdate(): EntityUpdate;
  incrementVersion(): void;
  markEnded(by: PeerId): void;
  runPending(): void;
}

export class CommandExecutor {
  private readonly context: EntityContext;
  private readonly entity: CommandTarget;
  isRunning = false;
  /** Each caller's exponentially decayed call count. */
  private readonly usage = new Map<PeerId, { callCount: number; atMs: number; position: Position }>();
  /**
   * A response may expose the effect of an earlier call, so it waits for the last version that changed
   * anything.
   */
  private changedVersion = 0;
  private readonly queue: PendingBatch[] = [];
  private executed: { pending: PendingBatch; results: CommandResult[]; version: number }[] = [];

  constructor(context: EntityContext, entity: CommandTarget) {
    this.context = context;
    this.entity = entity;
  }

  get isIdle(): boolean {
    return !this.isRunning && this.queue.length + this.executed.length === 0;
  }

  /** The version that must be durable before every executed batch can be responded to. */
  get awaitedVersion(): number {
    return this.executed.reduce((max, { version }) => Math.max(max, version), -1);
  }

  enqueueBatch(batch: CommandBatch, from: Sender): Promise<BatchReply> {
    const isValid = batch.untilMs <= this.context.getTimeMs() + OPERATION_TIMEOUT_MS + 10 * CLOCK_SKEW_MS;
    if (!isValid || this.queue.length + this.executed.length >= MAX_PENDING_BATCHES)
      return Promise.resolve({ type: 'busy' });
    return new Promise((respond) => this.queue.push({ batch, from, respond }));
  }

  runPending(): void {
    const { entity } = this;
    const isDue = ({ version }: { version: number }) => version <= entity.durableVersion && entity.isFindable;
    if (this.executed.some(isDue)) {
      const update = entity.buildUpdate();
      for (const { pending, results } of this.executed.filter(isDue))
        pending.respond({ type: 'done', results, update });
      this.executed = this.executed.filter((executed) => !isDue(executed));
    }
    if (!this.isRunning && this.canStart()) void this.drainQueue();
  }

  /** The callers retry at the next owner, whose deduplication entries cover every durable command. */
  close(): void {
    for (const { respond } of [
      ...this.queue.splice(0),
      ...this.executed.splice(0).map(({ pending }) => pending),
    ])
      respond({ type: 'notOwner' });
  }

  /** `rate` is in calls per second. A peer's first one or two calls are ignored. */
  *getCallerRates(nowMs: number): Iterable<{ peerId: PeerId; rate: number; position: Position }> {
    for (const [peerId, { callCount, atMs, position }] of this.usage) {
      const recent = decayCount(callCount, nowMs - atMs);
      if (recent > 2) yield { peerId, position, rate: (1000 * (recent - 1)) / USAGE_DECAY_MS };
    }
  }

  /** A take has no effect until it is confirmed, so it needs no lease. Methods can have side effects. */
  private canStart(): boolean {
    const [next] = this.queue;
    if (!next) return false;
    const { hasLease, record } = this.entity;
    const needsNoLease = record.tombstone ?? next.batch.commands.every(({ type }) => type === 'take');
    return hasLease || Boolean(needsNoLease) || this.context.getTimeMs() > next.batch.untilMs;
  }

  private async drainQueue(): Promise<void> {
    this.isRunning = true;
    for (let pending; this.canStart() && (pending = this.queue[0]);) {
      const results = await this.executeBatch(pending);
      if (this.queue.shift() !== pending) break;
      if (results) this.executed.push({ pending, results, version: this.changedVersion });
      else pending.respond({ type: 'busy' });
    }
    this.isRunning = false;
    this.entity.runPending();
  }

  private async executeBatch({ batch, from }: PendingBatch): Promise<CommandResult[] | undefined> {
    const { record, workingState } = this.entity;
    const nowMs = this.context.getTimeMs();
    const last = record.dedupEntries.find(({ caller }) => caller === from.id);
    if (last && last.sequence >= batch.sequence)
      return last.sequence === batch.sequence ? last.results : undefined;
    if (record.tombstone) {
      // The id may have been respawned by another owner, which the caller can learn only from the record table.
      if (nowMs + CLOCK_SKEW_MS >= getIdReusableAtMs(record)) return undefined;
      this.changedVersion = Math.max(this.changedVersion, this.entity.endVersion);
      return batch.commands.map(() => ({ type: 'removed' }));
    }
    if (nowMs > batch.untilMs || !hasCapacityForCaller(record.dedupEntries, from.id, nowMs)) return undefined;

    const caller = { id: from.id, user: from.user, position: batch.position };
    const { position, state } = workingState;
    const results: CommandResult[] = [];
    for (const command of batch.commands) {
      results.push(await this.executeCommand(command, caller));
      if (
        getResultBytes(results) > MAX_STORED_RESULT_BYTES / 2 ||
        this.context.getTimeMs() > nowMs + METHOD_TIMEOUT_MS / 4
      )
        break;
    }
    this.recordUsage(caller, results.length, nowMs);
    this.entity.incrementVersion();
    // Under the lease, a read-only call needs no confirmation. Its deduplication entry goes with the next
    // commit.
    const isReadOnly =
      this.entity.hasLease &&
      !record.tombstone &&
      workingState.position === position &&
      workingState.state === state;
    if (!isReadOnly) this.changedVersion = record.version;
    const dedupEntry = {
      caller: from.id,
      sequence: batch.sequence,
      untilMs: batch.untilMs,
      results,
      recordVersion: getRecordVersion(record),
    };
    record.dedupEntries = addDedupEntry(record.dedupEntries, dedupEntry, nowMs);
    return results;
  }

  private async executeCommand(command: EntityCommand, caller: Caller): Promise<CommandResult> {
    const { workingState, kind, record } = this.entity;
    if (record.tombstone) return { type: 'removed' };
    const methods = kind.methods ?? {};
    if (command.type === 'call' && !Object.hasOwn(methods, command.method))
      return createFailure(
        'no-handler',
        `The kind ${formatValue(record.kind)} has no method ${formatValue(command.method)}.`,
      );

    const { commit, rollback } = workingState.beginTransaction();
    const { self, revoke } = workingState.createRevocableSelf();
    try {
      if (command.type === 'take') {
        const isAllowed = kind.canTake ? await this.withMethodTimeout(kind.canTake(self, caller)) : true;
        commit();
        if (isAllowed) this.entity.markEnded(caller.id);
        return { type: isAllowed ? 'taken' : 'refused' };
      }
      const { data } = decodePayload(command.argument);
      const returnValue = await this.withMethodTimeout(methods[command.method]?.(self, data, caller));
      const response = encodePayload(returnValue, 'The return value', MAX_RESPONSE_BYTES);
      commit();
      return { type: 'returned', response };
    } catch (error) {
      rollback();
      revoke();
      return createFailure('request-failed', getErrorMessage(error));
    }
  }

  private withMethodTimeout(returnValue: unknown): unknown {
    if (!(returnValue instanceof Promise)) return returnValue;
    const timeout = this.context
      .sleep(METHOD_TIMEOUT_MS)
      .then(() => new Error(`The handler exceeded the ${METHOD_TIMEOUT_MS} ms timeout.`));
    return Promise.race([returnValue, timeout.then((error) => Promise.reject(error))]);
  }

  private recordUsage({ id, position }: Caller, callCount: number, nowMs: number): void {
    const last = this.usage.get(id);
    this.usage.delete(id);
    this.usage.set(id, {
      callCount: callCount + (last ? decayCount(last.callCount, nowMs - last.atMs) : 0),
      atMs: nowMs,
      position,
    });
    for (const [peerId, { atMs }] of this.usage) {
      if (nowMs - atMs < 3 * USAGE_DECAY_MS) break;
      this.usage.delete(peerId);
    }
  }
}

function decayCount(callCount: number, elapsedMs: number): number {
  return callCount * Math.exp(-elapsedMs / USAGE_DECAY_MS);
}

function createFailure(code: 'no-handler' | 'request-failed', message: string): CommandResult {
  return { type: 'failed', code, message: message.slice(0, MAX_ERROR_LENGTH) };
}
