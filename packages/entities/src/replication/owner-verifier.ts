/**
 * Schedules reads of records, and holds each entity's updates until the record shows whether their sender is
 * its owner.
 */
import type { PeerId } from '@aoicast/base';
import pLimit, { type LimitFunction } from 'p-limit';
import type { EntityContext } from '../entity-context.ts';
import type { EntityUpdate } from '../entity-rpc.ts';
import { MAX_REPLICAS, MAX_UNVERIFIED_PER_PEER } from '../limits.ts';

/** Per requesting peer, so that one peer's fabricated ids do not delay another's. */
const CONCURRENT_READS = { local: 128, remote: 32 };
const MAX_HELD_UPDATES = 16;

export interface HeldUpdate {
  from: PeerId;
  update: EntityUpdate;
}

export class OwnerVerifier {
  private readonly context: EntityContext;
  /** Must call `releaseHeld` once the read has succeeded or failed. */
  private readonly readRecord: (id: string, releaseHeld: () => HeldUpdate[]) => Promise<void>;
  private readonly held = new Map<string, HeldUpdate[]>();
  private readonly queues = new Map<PeerId, { limit: LimitFunction; length: number }>();

  constructor(
    context: EntityContext,
    readRecord: (id: string, releaseHeld: () => HeldUpdate[]) => Promise<void>,
  ) {
    this.context = context;
    this.readRecord = readRecord;
  }

  has(id: string): boolean {
    return this.held.has(id);
  }

  /** Returns false if a limit prevents `update` from being held. */
  holdUpdate(from: PeerId, update: EntityUpdate): boolean {
    this.startVerification(update.id, from);
    const held = this.held.get(update.id);
    return held !== undefined && held.length < MAX_HELD_UPDATES && held.push({ from, update }) > 0;
  }

  startVerification(id: string, requesterId = this.context.localPeerId): void {
    if (this.held.has(id)) return;
    const isLocal = requesterId === this.context.localPeerId;
    const queue = this.queues.get(requesterId) ?? {
      limit: pLimit(CONCURRENT_READS[isLocal ? 'local' : 'remote']),
      length: 0,
    };
    const isFull = isLocal
      ? queue.length >= MAX_REPLICAS
      : queue.length >= MAX_UNVERIFIED_PER_PEER || this.held.size >= MAX_REPLICAS;
    if (isFull) return this.context.port.drop('over-limit');

    const held: HeldUpdate[] = [];
    this.held.set(id, held);
    this.queues.set(requesterId, queue);
    queue.length++;
    void queue.limit(this.readRecord, id, () => {
      this.held.delete(id);
      if (--queue.length === 0) this.queues.delete(requesterId);
      return held;
    });
  }
}
