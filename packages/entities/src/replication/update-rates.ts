/**
 * How often one target needs updates of one entity: Douglas et al.'s per-pair rate, from distance and apparent
 * motion.
 */
import { getAngleDifference, getDistance, type Position } from '@aoicast/base';

/** The error allowed at any distance, in AOI radii. */
const NEAR_ERROR = 0.005;
/** The allowed angular error of the entity's position, in radians. */
const ANGLE_ERROR = 0.02;
/** Beyond the AOI, a target only needs to know approximately when the entity will enter. */
const OUTSIDE_ERROR = 0.3;
/** The weight of an error along the line of sight, relative to one across it. */
const DEPTH_WEIGHT = 0.5;
const HEADING_ERROR = 0.15;
/** The interval between state updates at the edge of the AOI. The nearest targets get one per tick. */
const EDGE_INTERVAL_MS = 300;
const MAX_INTERVAL_MS = 1500;

/** A moving entity is updated at least this often, so that targets detect the failure of its owner. */
export const HEARTBEAT_MS = 2500;
/** Most targets are beyond this distance, and get few updates. One that comes closer sends an interest update. */
export const DISTANT_RADII = 1.5;
export const DISTANT_HEARTBEAT_MS = 8000;

export interface TargetPair {
  target: Position;
  entity: Position;
  aoiRadius: number;
  /** The owner's upload as a ratio of its limit. Above 1, every target gets fewer updates. */
  load: number;
}

/** Whether the error of `predicted`, the target's extrapolated position, would be noticeable. */
export function exceedsErrorThreshold(
  predicted: Position,
  { target, entity, aoiRadius, load }: TargetPair,
): boolean {
  const range = getDistance(target, entity);
  const [dx, dy] = [predicted.x - entity.x, predicted.y - entity.y];
  const along = range === 0 ? 0 : (dx * (entity.x - target.x) + dy * (entity.y - target.y)) / range;
  const squared = dx * dx + dy * dy + ((predicted.z ?? 0) - (entity.z ?? 0)) ** 2;
  const apparent = Math.sqrt(Math.max(0, squared - (1 - DEPTH_WEIGHT ** 2) * along * along));
  const allowed =
    NEAR_ERROR * aoiRadius + ANGLE_ERROR * range + OUTSIDE_ERROR * Math.max(0, range - aoiRadius);
  const headingError =
    range > aoiRadius ? 0 : Math.abs(getAngleDifference(predicted.heading ?? 0, entity.heading ?? 0));
  return (
    apparent > allowed * computeLoadFactor(load) || headingError > HEADING_ERROR * computeLoadFactor(load)
  );
}

/** How long a state change may be delayed after the last update. */
export function getStateIntervalMs({ target, entity, aoiRadius, load }: TargetPair): number {
  return Math.min(
    MAX_INTERVAL_MS,
    EDGE_INTERVAL_MS * (getDistance(target, entity) / aoiRadius) ** 2 * computeLoadFactor(load),
  );
}

export function isDistant(target: Position, entity: Position, aoiRadius: number): boolean {
  return getDistance(target, entity) > DISTANT_RADII * aoiRadius;
}

function computeLoadFactor(load: number): number {
  return Math.min(4, Math.max(1, load ** 2));
}
