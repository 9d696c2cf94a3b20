/** What other packages may import from `base`. */
export * as codec from './codec/combinators.ts';
export { BoundedMap } from './bounded-map.ts';
export { DecodeError, Reader, Writer } from './codec/bytes.ts';
export {
  boolean,
  bytes,
  decode,
  encode,
  float,
  list,
  nothing,
  oneOf,
  optional,
  peerId,
  struct,
  text,
  uint,
  union,
  type Codec,
  type ValueOf,
} from './codec/combinators.ts';
export { decodePayload, encodePayload, FRAMING_BYTES } from './codec/payload.ts';
export { derivePeerId, PEER_ID_BYTES, type PeerId } from './codec/peer-id.ts';
export { getErrorMessage } from './error-message.ts';
export { AoicastError, type ErrorCode, type RefusalCode } from './errors.ts';
export { HandlerList, type Unsubscribe } from './handler-list.ts';
export {
  MAX_COORDINATE_RADII,
  MAX_EVENT_BYTES,
  MAX_MESSAGE_BYTES,
  MAX_NAME_LENGTH,
  MAX_SIGNAL_BYTES,
  MAX_STATE_BYTES,
  MAX_TOKEN_LENGTH,
  MAX_USER_LENGTH,
} from './limits.ts';
export { ErrorSmoother } from './motion/error-smoother.ts';
export { MotionEstimator } from './motion/motion-estimator.ts';
export {
  computeDivergenceMs,
  COORDINATE_STEPS,
  extrapolatePosition,
  getAngleDifference,
  getSpeed,
  HEADING_STEP,
  isPlausible,
  isSameMotion,
  MAX_EXPONENT,
  quantizeMotion,
  type MotionState,
} from './motion/motion-state.ts';
export {
  getDistance,
  getDistance3d,
  getLength,
  type Point,
  type Position,
  type Velocity,
} from './motion/position.ts';
export { SmoothedMotion } from './motion/smoothed-motion.ts';
export { validatePosition } from './motion/validate-position.ts';
export type { ComputedPatch, InferredState, LoosePatch, RequiredState, StatePatch } from './state-types.ts';
export { TimerQueue } from './timer-queue.ts';
export { TokenBucket } from './token-bucket.ts';
export { markUnwrappable, unwrapProxy } from './unwrap.ts';
export {
  assertArgument,
  assertHandler,
  assertKnownOptions,
  assertNoOptions,
  formatValue,
  isBetween,
  isName,
  isPlainObject,
  NAME_CONSTRAINT,
} from './validation.ts';
