/**
 * Maintains one entity's index entry. An entity with `tick` registers an event region, and is replicated by its
 * owner. Any other registers a point, and is read from its record, so that it costs its owner nothing while it
 * sleeps.
 */
import { AoicastError, encode, type MotionState } from '@aoicast/base';
import type { Box } from '@aoicast/spatial';
import { TransactionalState } from '../commands/transactional-state.ts';
import type { EntityContext } from '../entity-context.ts';
import { entityIndexEntryCodec } from '../entity-rpc.ts';
import { containsPoint, createBoxAround, EventRegion } from '../interest/event-region.ts';
import type { RecordVersion } from '../records/entity-record.ts';
import type { ReplicationSender } from '../replication/replication-sender.ts';

/** More frequent state changes are replicated directly, bypassing the index. */
const STATE_INTERVAL_MS = 1500;
const RETRY_DELAY_MS = 1000;

/** What the index entry writer needs of an owned entity. */
export interface IndexedEntity {
  readonly id: string;
  readonly record: RecordVersion;
  readonly workingState: TransactionalState;
  readonly hasTick: boolean;
  readonly hasEnded: boolean;
  requestCommit(): void;
  markUpdatesPending(): void;
  runPending(): void;
}

export class IndexEntryWriter {
  private readonly context: EntityContext;
  private readonly entity: IndexedEntity;
  private readonly sender: ReplicationSender;
  private readonly counts: { indexUpdates: number };
  /** The entry in the index, or `'removed'` once it has been deleted. */
  private written: { box: Box; motion: MotionState; state: Uint8Array } | 'removed' | undefined;
  private isStale = true;
  private isBusy = false;
  private finishedAtMs = 0;
  private retryAtMs = 0;
  private registrationMs = 0;
  private readonly region: EventRegion | undefined;
  /** The error with which the index has permanently rejected the entry. */
  rejection: AoicastError | undefined;

  constructor(
    context: EntityContext,
    entity: IndexedEntity,
    sender: ReplicationSender,
    counts: { indexUpdates: number },
  ) {
    this.context = context;
    this.entity = entity;
    this.sender = sender;
    this.counts = counts;
    if (entity.hasTick)
      this.region = new EventRegion(entity.workingState.position, context.getTimeMs(), context.aoiRadius);
  }

  get box(): Box | undefined {
    return this.written === 'removed' ? undefined : this.written?.box;
  }

  /** Whether the entry is accurate enough for `find` to return the entity. */
  get isFindable(): boolean {
    return (
      this.box !== undefined &&
      (this.entity.hasTick || containsPoint(this.box, this.entity.workingState.position))
    );
  }

  get isUpToDate(): boolean {
    return !this.isBusy && this.getUrgency() === undefined;
  }

  /** Forces a rewrite, since the index may have another owner's entry. */
  invalidate(): void {
    this.isStale = true;
  }

  runPending(nowMs: number): void {
    if (this.isBusy || nowMs < this.retryAtMs) return;
    const urgency = this.getUrgency();
    if (urgency === 'now' || (urgency === 'soon' && nowMs > this.finishedAtMs + STATE_INTERVAL_MS))
      void this.register(nowMs);
  }

  private getUrgency(): 'now' | 'soon' | undefined {
    const { written, region } = this;
    const { workingState, hasEnded } = this.entity;
    if (this.isStale || !written || hasEnded !== (written === 'removed')) return 'now';
    if (written === 'removed') return undefined;
    if (region) return region.needsRecentre(workingState.position) ? 'now' : undefined;
    if (written.motion !== workingState.motion) return 'now';
    return written.state === workingState.state ? undefined : 'soon';
  }

  private async register(startMs: number): Promise<void> {
    const { context, entity, sender } = this;
    const previousBox = this.box;
    this.isBusy = true;
    this.isStale = false;
    try {
      if (entity.hasEnded) await this.removeEntry();
      else await this.putEntry(startMs);
      entity.runPending();
      // Insert, then query: a player that registers concurrently either finds this entry or is found by this
      // query.
      const currentBox = this.box ?? createBoxAround(context.bounds, entity.workingState.position, 0);
      const boxes = previousBox && !this.region ? [currentBox, previousBox] : [currentBox];
      await Promise.all(boxes.map((box) => sender.queryTargets(box, 0)));
      this.registrationMs = context.getTimeMs() - startMs;
    } catch (error) {
      if (!(error instanceof AoicastError)) throw error;
      if (error.code === 'quota-exceeded') this.rejection = error;
      if (error.code === 'not-owner') entity.requestCommit();
      this.isStale = true;
      this.retryAtMs = context.getTimeMs() + RETRY_DELAY_MS;
    }
    this.isBusy = false;
    this.finishedAtMs = context.getTimeMs();
    entity.markUpdatesPending();
  }

  private async removeEntry(): Promise<void> {
    await this.context.regions.remove(this.entity.id);
    this.written = 'removed';
  }

  private async putEntry(nowMs: number): Promise<void> {
    const { context, entity, region } = this;
    const { position, motion, state } = entity.workingState;
    if (region?.needsRecentre(position)) {
      const overlapCount = this.box ? this.sender.countTargetsIn(this.box) : 0;
      region.recentre(position, nowMs, {
        overlapCount,
        registrationMs: this.registrationMs,
        load: context.port.load,
      });
    }
    const box = createBoxAround(context.bounds, region?.centre ?? position, region?.halfWidth ?? 0);
    const { epoch, version } = entity.record;
    const data = encode(entityIndexEntryCodec, { epoch, version, hasTick: entity.hasTick });
    this.counts.indexUpdates++;
    await context.regions.put({ id: entity.id, box, data, shared: true });
    this.written = { box, motion, state };
  }
}
