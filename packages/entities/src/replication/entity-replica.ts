/** The local state of one entity in the event region, and the object through which the game reads it. */
import {
  ErrorSmoother,
  extrapolatePosition,
  SmoothedMotion,
  type MotionState,
  type PeerId,
  type Position,
  type Velocity,
} from '@aoicast/base';
import type { Box } from '@aoicast/spatial';
import type { EntityContext } from '../entity-context.ts';
import { clampToBox } from '../interest/event-region.ts';
import type { RecordVersion } from '../records/entity-record.ts';
import { decodeState } from '../records/field-codecs.ts';
import type { Entity } from '../types.ts';

/** A larger correction is a teleport, and is not smoothed. */
const MAX_SMOOTHED_RADII = 0.5;

export class EntityReplica implements RecordVersion {
  private readonly context: EntityContext;
  readonly id: string;
  readonly kind: string;
  encodedState: Uint8Array;
  owner: PeerId;
  epoch: number;
  /** The version of `motion`. Updates can be reordered, and not all of them carry the state. */
  version: number;
  stateVersion: number;
  updatedAtMs: number;
  /** When an update was last requested from the owner. */
  requestedAtMs = 0;
  region: Box | undefined;
  /** Undefined while the entity is not in `nearby`. */
  entity: Entity | undefined;
  private readonly smoothedMotion: SmoothedMotion;
  private decoded: { from: Uint8Array; value: Record<string, unknown> } | undefined;

  constructor(
    context: EntityContext,
    id: string,
    kind: string,
    { owner, epoch, version }: RecordVersion,
    motion: MotionState,
    encodedState: Uint8Array,
  ) {
    this.context = context;
    this.id = id;
    this.kind = kind;
    this.smoothedMotion = new SmoothedMotion(motion);
    this.encodedState = encodedState;
    this.owner = owner;
    this.epoch = epoch;
    this.version = this.stateVersion = version;
    this.updatedAtMs = context.getTimeMs();
  }

  get motion(): MotionState {
    return this.smoothedMotion.motion;
  }

  get position(): Position {
    if (this.isAtRest) return extrapolatePosition(this.motion, 0);
    const worldMs = this.context.world.now();
    return clampToBox(this.context.bounds, this.smoothedMotion.getPosition(worldMs, worldMs));
  }

  get velocity(): Velocity {
    return this.smoothedMotion.getVelocity();
  }

  get state(): Record<string, unknown> {
    const from = this.encodedState;
    if (this.decoded?.from !== from) this.decoded = { from, value: decodeState(from) };
    return this.decoded.value;
  }

  get isAtRest(): boolean {
    return this.smoothedMotion.isAtRest;
  }

  updateMotion(motion: MotionState): void {
    const worldMs = this.context.world.now();
    const [shown, actual] = [this.position, extrapolatePosition(motion, worldMs)];
    const error = Math.hypot(shown.x - actual.x, shown.y - actual.y, (shown.z ?? 0) - (actual.z ?? 0));
    if (error === 0 && shown.heading === actual.heading) {
      this.smoothedMotion.motion = motion;
      return;
    }
    const smoother =
      error < MAX_SMOOTHED_RADII * this.context.aoiRadius
        ? new ErrorSmoother(shown, actual, worldMs, Infinity)
        : undefined;
    this.smoothedMotion.applyCorrection(motion, smoother);
  }

  /** Whether the position has changed since the previous call. */
  hasMoved(nowMs: number): boolean {
    return this.smoothedMotion.hasMoved(nowMs);
  }
}

/** Its members are own and enumerable, so that a game can spread, clone and log it. */
export function createEntityView(replica: EntityReplica): Entity {
  return {
    id: replica.id,
    kind: replica.kind,
    get position() {
      return replica.position;
    },
    get velocity() {
      return replica.velocity;
    },
    get state() {
      return replica.state;
    },
    get owner() {
      return replica.owner;
    },
  };
}
