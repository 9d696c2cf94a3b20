/**
 * `entities.nearby` and its events. For each entity `enter` and `leave` alternate, and other events fall
 * between them.
 */
import { getDistance, HandlerList, type PeerId, type Position, type Unsubscribe } from '@aoicast/base';
import type { EntityContext } from '../entity-context.ts';
import { createStationaryMotion } from '../records/field-codecs.ts';
import type { Entity, EntityEvent, EntityLeaveReason } from '../types.ts';
import { createEntityView, type EntityReplica } from './entity-replica.ts';

/** Both thresholds allow for the error of the position estimate, and for `RECHECK_RADII`. */
const ENTER_RADII = 1.1;
const LEAVE_RADII = 1.16;
/** Stationary entities are re-evaluated when the local player has moved this far. */
const RECHECK_RADII = 0.03;

export class NearbyEntities {
  private readonly context: EntityContext;
  readonly entities = new Map<string, Entity>();
  private readonly handlers: HandlerList<[EntityEvent]>;
  private checkedFrom: Position;

  constructor(context: EntityContext) {
    this.context = context;
    this.handlers = new HandlerList((error) => context.port.reportError(error));
    this.checkedFrom = context.world.position;
  }

  subscribe(type: string | undefined, handler: (event: EntityEvent) => unknown): Unsubscribe {
    const present = (type ?? 'enter') === 'enter' ? [...this.entities.values()] : [];
    return this.handlers.add(
      type,
      handler,
      present.map((entity): [EntityEvent] => [{ type: 'enter', entity }]),
    );
  }

  tick(all: Iterable<EntityReplica>, movingReplicas: Iterable<EntityReplica>, nowMs: number): void {
    const localPosition = this.context.world.position;
    const hasMoved = getDistance(localPosition, this.checkedFrom) > RECHECK_RADII * this.context.aoiRadius;
    if (hasMoved) this.checkedFrom = localPosition;
    for (const replica of hasMoved ? all : movingReplicas) {
      const { entity } = replica;
      this.updateVisibility(replica, localPosition);
      if (replica.hasMoved(nowMs) && entity && replica.entity) this.emitEvent({ type: 'move', entity });
    }
  }

  updateVisibility(replica: EntityReplica, localPosition = this.context.world.position): void {
    const radii = getDistance(replica.position, localPosition) / this.context.aoiRadius;
    if (replica.entity && radii > LEAVE_RADII) this.remove(replica, 'range');
    if (replica.entity || radii > ENTER_RADII) return;
    const entity = (replica.entity = createEntityView(replica));
    this.entities.set(entity.id, entity);
    this.emitEvent({ type: 'enter', entity });
  }

  emitStateChange({ entity }: EntityReplica): void {
    if (entity) this.emitEvent({ type: 'state', entity });
  }

  remove(replica: EntityReplica, reason: EntityLeaveReason, by?: PeerId): void {
    const { entity } = replica;
    if (!entity) return;
    replica.entity = undefined;
    if (reason !== 'range') replica.updateMotion(createStationaryMotion(replica.position));
    this.entities.delete(entity.id);
    this.emitEvent({ type: 'leave', entity, reason, by });
  }

  private emitEvent(event: EntityEvent): void {
    this.handlers.deliver(event.type, event);
  }
}
