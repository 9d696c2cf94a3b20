/**
 * An entity's position and state on its owner, with rollback, and the `self` through which its logic changes
 * them.
 */
import {
  assertArgument,
  isPlainObject,
  MotionEstimator,
  validatePosition,
  type MotionState,
  type Position,
} from '@aoicast/base';
import { equalBytes } from '@noble/ciphers/utils.js';
import type { EntityContext } from '../entity-context.ts';
import { clampToBox } from '../interest/event-region.ts';
import { createStationaryMotion, decodeState, encodeState } from '../records/field-codecs.ts';
import type { Self } from '../types.ts';

export class TransactionalState {
  private readonly context: EntityContext;
  private readonly id: string;
  /** `position`, `state` and `isRemoved` are committed values. Only the logic sees those of `draft`. */
  position: Position;
  state: Uint8Array;
  private readonly onChange: () => void;
  /**
   * The motion that replicas extrapolate. Like `state`, it is replaced on each change, so `===` detects
   * changes.
   */
  motion: MotionState;
  isRemoved = false;
  readonly self: Self;
  private decoded: Record<string, unknown> | undefined;
  /** Whether the logic has had access to `decoded`, and so may have mutated it. */
  private isExposed = false;
  private draft: Pick<TransactionalState, 'position' | 'state' | 'isRemoved'> | undefined;
  private readonly estimator: MotionEstimator | undefined;

  constructor(
    context: EntityContext,
    id: string,
    position: Position,
    state: Uint8Array,
    hasTick: boolean,
    onChange: () => void,
  ) {
    this.context = context;
    this.id = id;
    this.position = position;
    this.state = state;
    this.onChange = onChange;
    this.motion = createStationaryMotion(position);
    this.estimator = hasTick
      ? new MotionEstimator(position, context.getTimeMs(), context.aoiRadius)
      : undefined;
    this.self = this.createRevocableSelf().self;
  }

  /** Failed logic may continue after an `await` or from a timer. After `revoke`, its `self` changes nothing. */
  createRevocableSelf(): { self: Self; revoke(): void } {
    const { bounds, aoiRadius } = this.context;
    let isRevoked = false;
    const getPosition = (): Position => ({ ...(isRevoked ? this : this.current).position });
    const getMutableState = (): Record<string, unknown> =>
      isRevoked ? decodeState(this.state) : this.getMutableState();
    const applyChange = (change: () => unknown): void => (isRevoked ? undefined : this.applyChange(change));
    const self: Self = {
      id: this.id,
      get position() {
        return getPosition();
      },
      get state() {
        return getMutableState();
      },
      move: (to) =>
        applyChange(() => (this.current.position = clampToBox(bounds, validatePosition(to, aoiRadius)))),
      setState: (partial: object) =>
        applyChange(() => {
          assertArgument(isPlainObject(partial), 'bad-data', 'The state', 'a plain object', partial);
          this.storeState({ ...this.getMutableState(), ...partial });
        }),
      remove: () => applyChange(() => (this.current.isRemoved = true)),
    };
    return { self, revoke: () => void (isRevoked = true) };
  }

  /** Starts a transaction, whose changes take effect together at `commit`, or not at all. */
  beginTransaction(): { commit(): void; rollback(): void } {
    const { position, state, isRemoved } = this;
    const draft = (this.draft = { position, state, isRemoved });
    return {
      commit: () => {
        if (this.isExposed && this.decoded) this.storeState(this.decoded);
        Object.assign(this, draft);
        this.draft = undefined;
        if (this.position !== position) this.handleMove();
        if (this.state !== state || this.isRemoved !== isRemoved) this.onChange();
      },
      rollback: () => {
        this.decoded = undefined;
        this.draft = undefined;
      },
    };
  }

  /** Estimates a new motion if the current one is no longer accurate, as when the logic has stopped moving. */
  updateMotion(): void {
    const nowMs = this.context.getTimeMs();
    if (!this.estimator || this.estimator.isAccurate(this.motion, nowMs, 0)) return;
    this.motion = this.estimator.estimateMotion(nowMs, 0);
    this.onChange();
  }

  private get current(): NonNullable<TransactionalState['draft']> {
    return this.draft ?? this;
  }

  private handleMove(): void {
    if (this.estimator) return this.estimator.move(this.position, this.context.getTimeMs());
    this.motion = createStationaryMotion(this.position);
    this.onChange();
  }

  /** Logic may retain `self` and use it from a timer. Such a change is a transaction of its own. */
  private applyChange(change: () => unknown): void {
    if (this.draft) return void change();
    const { commit, rollback } = this.beginTransaction();
    try {
      change();
      commit();
    } catch (error) {
      rollback();
      throw error;
    }
  }

  private getMutableState(): Record<string, unknown> {
    this.isExposed = true;
    return (this.decoded ??= decodeState(this.current.state));
  }

  private storeState(value: object): void {
    const encoded = encodeState(value);
    this.isExposed = false;
    if (equalBytes(encoded, this.current.state)) return;
    this.current.state = encoded;
    this.decoded = undefined;
  }
}
