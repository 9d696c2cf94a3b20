/** Tracks what each target has been sent of one entity, and so decides what it must be sent next. */
import { extrapolatePosition, type MotionState, type PeerId, type Position } from '@aoicast/base';
import type { EntityContext } from '../entity-context.ts';
import type { EntityUpdate } from '../entity-rpc.ts';
import { containsPoint } from '../interest/event-region.ts';
import { isMoving } from '../records/field-codecs.ts';
import type { ReplicationTarget } from './replication-target.ts';
import {
  DISTANT_HEARTBEAT_MS,
  exceedsErrorThreshold,
  getStateIntervalMs,
  HEARTBEAT_MS,
  isDistant,
} from './update-rates.ts';

/** Limits the positions retained for an entity without `tick`, since it last woke. */
const MAX_RECENT_POSITIONS = 16;

interface EntitySnapshot {
  motion: MotionState;
  state: Uint8Array;
}

export interface SentUpdate extends EntitySnapshot {
  type: EntityUpdate['type'];
  atMs: number;
  isAcknowledged: boolean;
}

/** What replication reads of an owned entity. */
export interface ReplicatedEntity {
  readonly workingState: Readonly<EntitySnapshot & { position: Position }>;
  readonly hasTick: boolean;
  /** Whether its tombstone is confirmed. */
  readonly hasEnded: boolean;
  buildUpdate(withDetails?: boolean): EntityUpdate;
}

export class ReplicationState {
  private readonly context: EntityContext;
  private readonly entity: ReplicatedEntity;
  /** Whether any target is out of date, or has not acknowledged its last update. */
  hasPendingUpdates = true;
  private readonly sentUpdates = new Map<PeerId, SentUpdate>();
  /** What every target had when the entity went to sleep. */
  private sleepSnapshot: EntitySnapshot | undefined;
  /**
   * Positions that the index has shown. Players that cover one may have a replica that was never sent an
   * update.
   */
  private recentPositions: Position[] = [];

  constructor(context: EntityContext, entity: ReplicatedEntity) {
    this.context = context;
    this.entity = entity;
  }

  handleWake(): void {
    this.recentPositions = [this.entity.workingState.position];
    this.hasPendingUpdates = true;
  }

  handleSleep(): void {
    const { motion, state } = this.entity.workingState;
    this.sentUpdates.clear();
    this.sleepSnapshot = { motion, state };
  }

  reset(): void {
    this.sentUpdates.clear();
    this.sleepSnapshot = undefined;
    this.hasPendingUpdates = true;
  }

  resetTarget(peerId: PeerId): void {
    this.sentUpdates.delete(peerId);
  }

  /** Called before each round of `getUrgency`, which recomputes `hasPendingUpdates`. */
  startRound(): void {
    const { position } = this.entity.workingState;
    if (!this.entity.hasTick && this.recentPositions.at(-1) !== position)
      this.recentPositions = [...this.recentPositions, position].slice(-MAX_RECENT_POSITIONS);
    this.hasPendingUpdates = false;
  }

  /** A `'piggyback'` update is sent only together with an urgent one. */
  getUrgency(target: ReplicationTarget, nowMs: number): 'now' | 'piggyback' | undefined {
    const { workingState, hasTick, hasEnded } = this.entity;
    const sent = this.sentUpdates.get(target.id);
    const isInside = containsPoint(target.box, workingState.position);
    if (
      !sent &&
      !isInside &&
      (hasTick || !this.recentPositions.some((position) => containsPoint(target.box, position)))
    )
      return undefined;
    // A target that has failed to respond has probably left, and must not keep entities awake.
    if (sent && !sent.isAcknowledged && target.failureCount === 0) this.hasPendingUpdates = true;

    const type = hasEnded ? 'removed' : isInside ? 'visible' : 'outOfRange';
    if (
      !sent &&
      type === 'visible' &&
      this.sleepSnapshot?.motion === workingState.motion &&
      this.sleepSnapshot.state === workingState.state
    )
      return undefined;
    if (sent?.type !== type) return this.markPending();
    if (type !== 'visible') return undefined;

    const { aoiRadius, port, localPeerId } = this.context;
    const ageMs = nowMs - sent.atMs;
    const canWait =
      isMoving(workingState.motion) && isDistant(target.position, workingState.position, aoiRadius);
    if (sent.motion !== workingState.motion || sent.state !== workingState.state) {
      const pair = {
        target: target.position,
        entity: extrapolatePosition(workingState.motion, nowMs),
        aoiRadius,
        load: port.load,
      };
      const isExactDue =
        target.id === localPeerId || (sent.motion !== workingState.motion && !isMoving(workingState.motion));
      const isStateDue = sent.state !== workingState.state && !canWait && ageMs >= getStateIntervalMs(pair);
      if (isExactDue || isStateDue || exceedsErrorThreshold(extrapolatePosition(sent.motion, nowMs), pair))
        return this.markPending();
      this.hasPendingUpdates = true;
    }
    const heartbeatMs = canWait ? DISTANT_HEARTBEAT_MS : HEARTBEAT_MS;
    if (!isMoving(workingState.motion) || ageMs < heartbeatMs / 2) return undefined;
    return ageMs < heartbeatMs ? 'piggyback' : 'now';
  }

  /** Builds the update, and records it as sent. */
  prepareUpdate(target: ReplicationTarget, nowMs: number): { update: EntityUpdate; sent: SentUpdate } {
    const { entity } = this;
    const { position, motion, state } = entity.workingState;
    const last = this.sentUpdates.get(target.id);
    let update = entity.buildUpdate(last?.type !== 'visible' || last.state !== state);
    if (update.type === 'visible' && !containsPoint(target.box, position))
      update = { type: 'outOfRange', id: update.id, epoch: update.epoch, version: update.version };
    const sent = { type: update.type, motion, state, atMs: nowMs, isAcknowledged: false };
    // Only a new update can return a ticking entity to a target that it has left, so no state need be kept.
    if (update.type === 'outOfRange' && entity.hasTick) this.sentUpdates.delete(target.id);
    else this.sentUpdates.set(target.id, sent);
    this.hasPendingUpdates = true;
    return { update, sent };
  }

  private markPending(): 'now' {
    this.hasPendingUpdates = true;
    return 'now';
  }
}
