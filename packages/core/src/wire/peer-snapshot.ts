/** A peer's motion and counters. It is sent once for each revision; later heartbeats carry only the revision. */
import {
  COORDINATE_STEPS,
  DecodeError,
  HEADING_STEP,
  isSameMotion,
  MAX_EXPONENT,
  type MotionState,
  type Reader,
  type Writer,
} from '@aoicast/base';

export interface PeerSnapshot {
  readonly motion: MotionState;
  /** Modulo `TELEPORT_COUNT_MODULUS`. A change makes receivers skip the smoothing. */
  readonly teleportCount: number;
  /** The number of the latest reliable event, so that the loss of the last event is detected. */
  readonly eventCount: number;
  /** How many of them preceded the last jump, and so belong to another AOI. */
  readonly eventsBeforeJump: number;
  readonly stateVersion: number;
}

export const TELEPORT_COUNT_MODULUS = 32;

const MOVING = 1;
const HAS_Z = 2;
const HAS_HEADING = 4;
const TELEPORTS_SHIFT = 3;

export function hasSameCounters(a: PeerSnapshot, b: PeerSnapshot): boolean {
  return (
    a.teleportCount === b.teleportCount &&
    a.eventCount === b.eventCount &&
    a.eventsBeforeJump === b.eventsBeforeJump &&
    a.stateVersion === b.stateVersion
  );
}

export function isSameSnapshot(a: PeerSnapshot, b: PeerSnapshot): boolean {
  return a === b || (hasSameCounters(a, b) && isSameMotion(a.motion, b.motion));
}

export function writeSnapshot(writer: Writer, snapshot: PeerSnapshot, heartbeatMs: number): void {
  const { startMs, x, y, z, heading, vx, vy, vz, exponent } = snapshot.motion;
  writer
    .u8(
      (exponent === undefined ? 0 : MOVING) |
        (z === undefined ? 0 : HAS_Z) |
        (heading === undefined ? 0 : HAS_HEADING) |
        (snapshot.teleportCount << TELEPORTS_SHIFT),
    )
    .uint(snapshot.eventCount)
    .uint(snapshot.eventsBeforeJump)
    .uint(snapshot.stateVersion);

  if (exponent === undefined) {
    writer.f64(x).f64(y);
    if (z !== undefined) writer.f64(z);
    if (heading !== undefined) writer.f64(heading);
    return;
  }
  const step = 2 ** exponent;
  const coordinateStep = COORDINATE_STEPS * step;
  writer.int(heartbeatMs - startMs).int(exponent);
  writer.int(x / coordinateStep).int(y / coordinateStep);
  writer.int(vx / step).int(vy / step);
  if (z !== undefined) writer.int(z / coordinateStep).int(vz / step);
  if (heading !== undefined) writer.int(heading / HEADING_STEP);
}

export function readSnapshot(reader: Reader, heartbeatMs: number): PeerSnapshot {
  const flags = reader.u8();
  const eventCount = reader.uint();
  const eventsBeforeJump = reader.uint(eventCount);
  const stateVersion = reader.uint();
  const motion =
    flags & MOVING ? readMoving(reader, flags, heartbeatMs) : readStill(reader, flags, heartbeatMs);
  return { motion, teleportCount: flags >> TELEPORTS_SHIFT, eventCount, eventsBeforeJump, stateVersion };
}

function readStill(reader: Reader, flags: number, startMs: number): MotionState {
  const x = reader.f64();
  const y = reader.f64();
  const z = flags & HAS_Z ? reader.f64() : undefined;
  const heading = flags & HAS_HEADING ? reader.f64() : undefined;
  return { startMs, x, y, z, heading, vx: 0, vy: 0, vz: 0, exponent: undefined };
}

function readMoving(reader: Reader, flags: number, heartbeatMs: number): MotionState {
  const startMs = heartbeatMs - reader.int();
  const exponent = reader.int();
  if (Math.abs(exponent) > MAX_EXPONENT) throw new DecodeError('exponent out of range');
  const step = 2 ** exponent;
  const coordinateStep = COORDINATE_STEPS * step;
  const x = reader.int() * coordinateStep;
  const y = reader.int() * coordinateStep;
  const vx = reader.int() * step;
  const vy = reader.int() * step;
  const z = flags & HAS_Z ? reader.int() * coordinateStep : undefined;
  const vz = flags & HAS_Z ? reader.int() * step : 0;
  const heading = flags & HAS_HEADING ? reader.int() * HEADING_STEP : undefined;
  return { startMs, x, y, z, heading, vx, vy, vz, exponent };
}
