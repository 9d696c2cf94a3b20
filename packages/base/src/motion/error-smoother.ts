/** Hides the step between two motion states: the position error is added to the new one, and fades out linearly. */
import { getAngleDifference } from './motion-state.ts';
import type { Position } from './position.ts';

const SMOOTHING_MS = 100;
/** Corrections closer together than this form one curve, and each fades until the next is due. */
const CURVE_MS = 350;

export class ErrorSmoother {
  private readonly startMs: number;
  private readonly x: number;
  private readonly y: number;
  private readonly z: number;
  private readonly heading: number;
  private readonly durationMs: number;

  constructor(shown: Position, actual: Position, startMs: number, sinceLastMs: number) {
    this.startMs = startMs;
    this.durationMs = sinceLastMs < CURVE_MS ? Math.max(SMOOTHING_MS, sinceLastMs) : SMOOTHING_MS;
    this.x = shown.x - actual.x;
    this.y = shown.y - actual.y;
    this.z = shown.z === undefined || actual.z === undefined ? 0 : shown.z - actual.z;
    this.heading =
      shown.heading === undefined || actual.heading === undefined
        ? 0
        : getAngleDifference(actual.heading, shown.heading);
  }

  isOver(nowMs: number): boolean {
    return nowMs >= this.startMs + this.durationMs;
  }

  /** Shifts `position` in place. */
  apply(position: Position, nowMs: number): void {
    if (this.isOver(nowMs)) return;
    const remainingRatio = 1 - (nowMs - this.startMs) / this.durationMs;
    position.x += this.x * remainingRatio;
    position.y += this.y * remainingRatio;
    if (position.z !== undefined) position.z += this.z * remainingRatio;
    if (position.heading !== undefined) position.heading += this.heading * remainingRatio;
  }
}
