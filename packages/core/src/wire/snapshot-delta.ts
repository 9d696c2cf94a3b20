/**
 * A snapshot as its difference from an earlier one that the receiver has: half the size, when only the motion
 * of a peer that keeps moving has changed. It is lossless.
 */
import {
  COORDINATE_STEPS,
  DecodeError,
  HEADING_STEP,
  type MotionState,
  type Reader,
  type Writer,
} from '@aoicast/base';
import { hasSameCounters, type PeerSnapshot } from './peer-snapshot.ts';

/** In the units of a full snapshot. */
export interface SnapshotDelta {
  /** How many revisions older the base is. */
  revisionGap: number;
  exponentChange: number;
  ageMs: number;
  /** For each axis, the offset from the position that the base predicts, and the velocity. Then a heading. */
  values: number[];
}

const MAX_REVISION_GAP = 8;
const MAX_EXPONENT_CHANGE = 3;
/** Beyond this, sums of steps could be rounded. */
const MAX_STEPS = 2 ** 40;

/** Undefined where only a full snapshot can express the change. */
export function computeDelta(
  base: PeerSnapshot,
  snapshot: PeerSnapshot,
  revisionGap: number,
  heartbeatMs: number,
): SnapshotDelta | undefined {
  const { motion } = snapshot;
  const { exponent, startMs, z, heading } = motion;
  if (
    exponent === undefined ||
    base.motion.exponent === undefined ||
    revisionGap < 1 ||
    revisionGap > MAX_REVISION_GAP
  )
    return undefined;
  const exponentChange = exponent - base.motion.exponent;
  if (Math.abs(exponentChange) > MAX_EXPONENT_CHANGE || !isDeltaCompatible(base, snapshot)) return undefined;

  const step = 2 ** exponent;
  const unit = COORDINATE_STEPS * step;
  const [x, y, expectedZ] = predictSteps(base.motion, startMs, unit);
  if (Math.max(Math.abs(x), Math.abs(y), Math.abs(expectedZ)) > MAX_STEPS) return undefined;
  const values = [motion.x / unit - x, motion.vx / step, motion.y / unit - y, motion.vy / step];
  if (z !== undefined) values.push(z / unit - expectedZ, motion.vz / step);
  if (heading !== undefined) values.push(heading / HEADING_STEP);
  return { revisionGap, exponentChange, ageMs: heartbeatMs - startMs, values };
}

export function applyDelta(base: PeerSnapshot, delta: SnapshotDelta, heartbeatMs: number): PeerSnapshot {
  const { z: baseZ, heading: baseHeading } = base.motion;
  const [offX = 0, vx = 0, offY = 0, vy = 0, offZ = 0, vz = 0] = delta.values;
  const exponent = (base.motion.exponent ?? 0) + delta.exponentChange;
  const step = 2 ** exponent;
  const unit = COORDINATE_STEPS * step;
  const startMs = heartbeatMs - delta.ageMs;
  const [x, y, z] = predictSteps(base.motion, startMs, unit);
  const motion: MotionState = {
    startMs,
    x: (x + offX) * unit,
    y: (y + offY) * unit,
    z: baseZ === undefined ? undefined : (z + offZ) * unit,
    heading: baseHeading === undefined ? undefined : (delta.values.at(-1) ?? 0) * HEADING_STEP,
    vx: vx * step,
    vy: vy * step,
    vz: baseZ === undefined ? 0 : vz * step,
    exponent,
  };
  const { teleportCount, eventCount, eventsBeforeJump, stateVersion } = base;
  return { motion, teleportCount, eventCount, eventsBeforeJump, stateVersion };
}

export function writeDelta(
  writer: Writer,
  { revisionGap, exponentChange, ageMs, values }: SnapshotDelta,
): void {
  writer
    .u8((revisionGap - 1) | ((exponentChange + MAX_EXPONENT_CHANGE) << 3) | ((values.length - 4) << 6))
    .int(ageMs);
  for (const value of values) writer.int(value);
}

export function readDelta(reader: Reader): SnapshotDelta {
  const shape = reader.u8();
  const exponentChange = ((shape >> 3) & 7) - MAX_EXPONENT_CHANGE;
  if (exponentChange > MAX_EXPONENT_CHANGE) throw new DecodeError('exponent out of range');
  const ageMs = reader.int();
  const values: number[] = [];
  while (values.length < 4 + (shape >> 6)) values.push(reader.int());
  return { revisionGap: (shape & 7) + 1, exponentChange, ageMs, values };
}

function isDeltaCompatible(a: PeerSnapshot, b: PeerSnapshot): boolean {
  return (
    hasSameCounters(a, b) &&
    (a.motion.z === undefined) === (b.motion.z === undefined) &&
    (a.motion.heading === undefined) === (b.motion.heading === undefined)
  );
}

/** In whole units. Both ends get the same numbers, since IEEE 754 fixes each of these operations. */
function predictSteps(motion: MotionState, worldMs: number, unit: number): [number, number, number] {
  const seconds = (worldMs - motion.startMs) / 1000;
  return [
    Math.round((motion.x + motion.vx * seconds) / unit),
    Math.round((motion.y + motion.vy * seconds) / unit),
    Math.round(((motion.z ?? 0) + motion.vz * seconds) / unit),
  ];
}
