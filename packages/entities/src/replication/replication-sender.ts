/**
 * Sends updates of locally owned entities to the players whose event regions overlap theirs, bypassing the
 * index: at most one message per tick and target, whose response carries the player's position. Also tracks the
 * paper's bitrate and delay for each pair of peers.
 */
import type { PeerId } from '@aoicast/base';
import { intersectsBox, type Box } from '@aoicast/spatial';
import type { EntityContext } from '../entity-context.ts';
import type { EntityUpdate, Interest, InterestUpdate } from '../entity-rpc.ts';
import { ignoreNetworkErrors } from '../ignore-network-errors.ts';
import { clampToBox } from '../interest/event-region.ts';
import { flattenBox, getInterestBox, INTEREST_TTL_MS, readInterest } from '../interest/player-index.ts';
import { MAX_BATCH_SIZE, MAX_REPLICATION_TARGETS, RESPONSE_TIMEOUT_MS } from '../limits.ts';
import { isMoving } from '../records/field-codecs.ts';
import { ReplicationState } from './replication-state.ts';
import type { ReplicationTarget } from './replication-target.ts';

const MAX_IN_FLIGHT = 4;
/** A target must respond, with its position, at least this often. */
const INTEREST_POLL_MS = 5000;
/** The backoff after a target fails to respond. It doubles with each consecutive failure. */
const INITIAL_BACKOFF_MS = 2000;
/** Queries for players are expanded to a grid of this size, so that neighbouring entities share them. */
const QUERY_GRID_RADII = 0.5;
/** The size of a message's headers, and of an update without its state. */
const MESSAGE_OVERHEAD_BYTES = 150;
const UPDATE_OVERHEAD_BYTES = 40;
const RATE_WINDOW_MS = 5000;

interface TargetQuery {
  startMs: number;
  done: Promise<void>;
  /** The follow-up query, shared by callers for which this one started too early. */
  next: Promise<void> | undefined;
}

interface SentEntity {
  readonly replicationState: ReplicationState;
}

export class ReplicationSender {
  private readonly context: EntityContext;
  private readonly awake: ReadonlySet<SentEntity>;
  private readonly owned: ReadonlyMap<string, SentEntity>;
  readonly targets = new Map<PeerId, ReplicationTarget>();
  private readonly targetQueries = new Map<string, TargetQuery>();
  private flushedAtMs = 0;

  constructor(
    context: EntityContext,
    awake: ReadonlySet<SentEntity>,
    owned: ReadonlyMap<string, SentEntity>,
  ) {
    this.context = context;
    this.awake = awake;
    this.owned = owned;
  }

  countTargetsIn(box: Box): number {
    return [...this.targets.values()].filter((target) => intersectsBox(target.box, box)).length;
  }

  handleInterestUpdate(peerId: PeerId, { interest, position, missing }: InterestUpdate): void {
    const target = this.upsertTarget(peerId, interest);
    if (target)
      Object.assign(target, {
        position,
        interestReceivedAtMs: this.context.getTimeMs(),
        failureCount: 0,
        backoffUntilMs: 0,
      });
    for (const id of missing) this.owned.get(id)?.replicationState.resetTarget(peerId);
  }

  /** Adds the players around `box` as targets, using a query that started at most `maxAgeMs` ago. */
  queryTargets(box: Box, maxAgeMs: number): Promise<void> {
    const gridSize = QUERY_GRID_RADII * this.context.aoiRadius;
    const [left, top] = [Math.floor(box.min.x / gridSize), Math.floor(box.min.y / gridSize)];
    const [right, bottom] = [Math.floor(box.max.x / gridSize) + 1, Math.floor(box.max.y / gridSize) + 1];
    const key = `${left} ${top} ${right} ${bottom}`;
    const start = (): Promise<void> => {
      const bounds = flattenBox(this.context.bounds);
      const done = this.queryPlayers({
        min: clampToBox(bounds, { x: left * gridSize, y: top * gridSize }),
        max: clampToBox(bounds, { x: right * gridSize, y: bottom * gridSize }),
      });
      this.targetQueries.set(key, { startMs: this.context.getTimeMs(), done, next: undefined });
      return done;
    };
    const last = this.targetQueries.get(key);
    if (!last) return start();
    if (this.context.getTimeMs() - last.startMs < maxAgeMs) return last.done;
    return (last.next ??= last.done.then(start, start));
  }

  /** Called once per tick, after the entities have ticked. */
  flush(nowMs: number): void {
    const decay = Math.exp((this.flushedAtMs - nowMs) / RATE_WINDOW_MS);
    this.flushedAtMs = nowMs;
    for (const [key, { startMs }] of this.targetQueries)
      if (nowMs - startMs > RATE_WINDOW_MS) this.targetQueries.delete(key);
    for (const entity of this.awake) entity.replicationState.startRound();
    for (const target of this.targets.values()) {
      target.bytesPerSecond *= decay;
      if (nowMs > target.atMs + INTEREST_TTL_MS) this.removeTarget(target);
      else if (this.awake.size > 0 && nowMs >= target.backoffUntilMs) this.updateTarget(target, nowMs);
    }
  }

  private async queryPlayers(box: Box): Promise<void> {
    for (const entry of await this.context.players.query(box)) {
      const interest = readInterest(entry, this.context.port);
      if (interest) this.upsertTarget(entry.writer, interest);
    }
  }

  private upsertTarget(id: PeerId, interest: Interest): ReplicationTarget | undefined {
    const known = this.targets.get(id);
    if (known && known.atMs >= interest.atMs) return known;
    if (!known && this.targets.size >= MAX_REPLICATION_TARGETS)
      return void this.context.port.drop('over-limit');
    const target = {
      ...{
        id,
        interestReceivedAtMs: 0,
        inFlightCount: 0,
        failureCount: 0,
        delayMs: undefined,
        bytesPerSecond: 0,
        backoffUntilMs: 0,
      },
      box: getInterestBox(interest, this.context),
      atMs: Math.min(interest.atMs, this.context.getTimeMs() + RESPONSE_TIMEOUT_MS),
      position: interest.centre,
    };
    if (!known) return this.targets.set(id, target).get(id);
    return Object.assign(known, {
      box: target.box,
      atMs: target.atMs,
      position: target.position,
      backoffUntilMs: 0,
    });
  }

  private removeTarget(target: ReplicationTarget): void {
    this.targets.delete(target.id);
    for (const entity of this.awake) entity.replicationState.resetTarget(target.id);
  }

  private updateTarget(target: ReplicationTarget, nowMs: number): void {
    const { world, localPeerId } = this.context;
    target.position = (target.id === localPeerId ? world : (world.peers.get(target.id) ?? target)).position;
    const urgent: SentEntity[] = [];
    const piggybackEntities: SentEntity[] = [];
    for (const entity of this.awake) {
      const urgency = entity.replicationState.getUrgency(target, nowMs);
      if (urgency) (urgency === 'now' ? urgent : piggybackEntities).push(entity);
    }
    if (urgent.length === 0 || target.inFlightCount >= MAX_IN_FLIGHT) return;
    // If more updates are due than fit in a message, each tick starts at a random offset.
    const offset =
      urgent.length > MAX_BATCH_SIZE ? Math.floor(this.context.port.random() * urgent.length) : 0;
    void this.sendUpdates(
      target,
      [...urgent.splice(offset), ...urgent, ...piggybackEntities].slice(0, MAX_BATCH_SIZE),
      nowMs,
    );
  }

  private async sendUpdates(target: ReplicationTarget, entities: SentEntity[], nowMs: number): Promise<void> {
    const { rpc, getTimeMs, localPeerId } = this.context;
    const prepared = entities.map((entity) => entity.replicationState.prepareUpdate(target, nowMs));
    const updates = prepared.map(({ update }) => update);
    if (target.id !== localPeerId)
      target.bytesPerSecond += (1000 * estimateMessageBytes(updates)) / RATE_WINDOW_MS;
    // The next heartbeat replaces a lost routine update, so most are sent as notifications.
    const isRoutine = updates.every(
      (update) => update.type === 'visible' && !update.details && isMoving(update.motion),
    );
    if (isRoutine && nowMs - target.interestReceivedAtMs < INTEREST_POLL_MS)
      return rpc.entityUpdates.sendNotification(target.id, updates);

    target.inFlightCount++;
    const interestUpdate = await ignoreNetworkErrors(
      rpc.entityUpdates.sendRequest(target.id, updates, { timeoutMs: 2 * RESPONSE_TIMEOUT_MS }),
    );
    target.inFlightCount--;
    if (!interestUpdate) {
      target.backoffUntilMs = getTimeMs() + INITIAL_BACKOFF_MS * 2 ** target.failureCount++;
      for (const entity of entities) entity.replicationState.resetTarget(target.id);
      return;
    }
    for (const { sent } of prepared) sent.isAcknowledged = true;
    const delayMs = (getTimeMs() - nowMs) / 2;
    target.delayMs = 0.8 * (target.delayMs ?? delayMs) + 0.2 * delayMs;
    this.handleInterestUpdate(target.id, interestUpdate);
  }
}

function estimateMessageBytes(updates: readonly EntityUpdate[]): number {
  const getStateBytes = (update: EntityUpdate): number =>
    update.type === 'visible' ? (update.details?.state.length ?? 0) : 0;
  return updates.reduce(
    (sum, update) => sum + UPDATE_OVERHEAD_BYTES + getStateBytes(update),
    MESSAGE_OVERHEAD_BYTES,
  );
}
