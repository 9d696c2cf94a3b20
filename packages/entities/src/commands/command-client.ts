/**
 * Sends the local peer's calls and takes. Each entity has one batch in flight, which is retried with the same
 * sequence number until an owner responds or the record shows its deduplication entry. So each command runs
 * once, in order.
 */
import { AoicastError, BoundedMap, formatValue, type PeerId } from '@aoicast/base';
import type { EntityContext } from '../entity-context.ts';
import type { CommandBatch, EntityCommand } from '../entity-rpc.ts';
import { ignoreNetworkErrors } from '../ignore-network-errors.ts';
import { MAX_COMMANDS_PER_BATCH, OPERATION_TIMEOUT_MS, RESPONSE_TIMEOUT_MS } from '../limits.ts';
import type { CommandResult } from '../records/entity-record.ts';
import type { ReplicationReceiver } from '../replication/replication-receiver.ts';

const RETRY_DELAY_MS = 200;
/** Limits the cached owners of called entities that have no local replica. */
const MAX_CACHED_OWNERS = 1024;

interface PendingCommand {
  command: EntityCommand;
  untilMs: number;
  resolve(result: CommandResult): void;
  reject(error: unknown): void;
}

export class CommandClient {
  private readonly context: EntityContext;
  private readonly receiver: ReplicationReceiver;
  private readonly isOwned: (id: string) => boolean;
  private readonly queues = new Map<string, PendingCommand[]>();
  private readonly ownerCache = new BoundedMap<string, PeerId>(MAX_CACHED_OWNERS);
  private nextBatchSequence = 0;

  constructor(context: EntityContext, receiver: ReplicationReceiver, isOwned: (id: string) => boolean) {
    this.context = context;
    this.receiver = receiver;
    this.isOwned = isOwned;
  }

  /** Waits for `pendingSpawn`, the local peer's own spawn of `id`. */
  enqueue(
    id: string,
    command: EntityCommand,
    pendingSpawn: Promise<unknown> | undefined,
  ): Promise<CommandResult> {
    return new Promise((resolve, reject) => {
      const queue = this.queues.get(id) ?? [];
      if (
        queue.push({ command, untilMs: this.context.getTimeMs() + OPERATION_TIMEOUT_MS, resolve, reject }) > 1
      )
        return;
      this.queues.set(id, queue);
      void this.drainQueue(id, queue, pendingSpawn);
    });
  }

  private async drainQueue(
    id: string,
    queue: PendingCommand[],
    pendingSpawn: Promise<unknown> | undefined,
  ): Promise<void> {
    const { getTimeMs, world } = this.context;
    await Promise.allSettled([pendingSpawn]);
    while (queue.length > 0) {
      const commands = queue.slice(0, MAX_COMMANDS_PER_BATCH).map(({ command }) => command);
      const batch = {
        id,
        sequence: this.nextBatchSequence++,
        untilMs: getTimeMs() + OPERATION_TIMEOUT_MS,
        position: world.position,
        commands,
      };
      try {
        const results = await this.sendBatch(batch);
        for (const result of results.slice(0, commands.length)) queue.shift()?.resolve(result);
      } catch (error) {
        const failed = queue.filter(({ untilMs }, i) => i < commands.length || untilMs < getTimeMs());
        for (const { reject } of queue.splice(0, failed.length)) reject(error);
      }
    }
    this.queues.delete(id);
  }

  private async sendBatch(batch: CommandBatch): Promise<CommandResult[]> {
    const { context, receiver } = this;
    const { id, untilMs } = batch;
    await context.agreeOnBounds();
    let owner = this.getLikelyOwner(id);
    for (let attemptCount = 0; context.getTimeMs() < untilMs; attemptCount++) {
      const reply =
        owner &&
        (await ignoreNetworkErrors(
          context.rpc.executeCommands.sendRequest(owner, batch, { timeoutMs: RESPONSE_TIMEOUT_MS }),
        ));
      if (owner && reply && reply.type === 'done' && reply.results.length > 0) {
        this.ownerCache.set(id, owner);
        // After the first attempt, `owner` was read from the record, and so is verified.
        if (reply.update.id === id)
          receiver.receiveUpdate(owner, reply.update, attemptCount > 0 || owner === context.localPeerId);
        return reply.results;
      }
      if (owner && attemptCount > 1) await context.sleep(RETRY_DELAY_MS);

      const readOperation = {
        type: 'read',
        suspectsOwner: owner !== undefined && (!reply || attemptCount > 1),
      } as const;
      const { record } = await context.recordTable.apply(id, readOperation, {
        timeoutMs: Math.max(RESPONSE_TIMEOUT_MS, untilMs - context.getTimeMs()),
      });
      const dedupEntry = record?.dedupEntries.find(
        ({ caller, sequence }) => caller === context.localPeerId && sequence === batch.sequence,
      );
      if (dedupEntry ?? record?.tombstone ?? !record) await receiver.verifyAndApplyRecord(id, record);
      if (dedupEntry && dedupEntry.results.length > 0) return dedupEntry.results;
      if (!record || record.tombstone) return batch.commands.map(() => ({ type: 'removed' }));
      owner = record.owner;
    }
    throw new AoicastError(
      'timeout',
      `No owner of ${formatValue(id)} responded within ${OPERATION_TIMEOUT_MS} ms. The command ran at most once. ` +
        'At least one peer in the world must define its kind.',
    );
  }

  private getLikelyOwner(id: string): PeerId | undefined {
    if (this.isOwned(id)) return this.context.localPeerId;
    return this.receiver.replicas.get(id)?.owner ?? this.ownerCache.get(id);
  }
}
