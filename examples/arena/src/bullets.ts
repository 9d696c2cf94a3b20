/** A bullet's position follows from its shot and the shared clock, so a shot is sent once and never updated. */
import { moveAlong, projectOnRay, getDistance, type Point } from './geometry.ts';
import { getFreeRange } from './map.ts';
import type { Ship, Shot } from './messages.ts';
import { BULLET_RANGE, BULLET_UNITS_PER_MS } from './rules.ts';

/** Past this, shots are ignored. A hundred players firing without pause have 300 in the air. */
const MAX_BULLETS = 1_000;

export interface Bullet {
  shooter: Ship;
  shot: Shot;
  firedAtMs: number;
  range: number;
  /** How much of its path has been checked for hits. */
  checkedUnits: number;
}

export interface Target {
  id: string;
  position: Point;
  radius: number;
}

export function getUnitsFlown({ firedAtMs, range }: Bullet, nowMs: number): number {
  return Math.min((nowMs - firedAtMs) * BULLET_UNITS_PER_MS, range);
}

/** Looks along the whole path since the last check, since a hidden tab checks only once a second. */
function hitsTarget(
  { shot, checkedUnits }: Bullet,
  flownUnits: number,
  { position, radius }: Target,
): boolean {
  const projection = projectOnRay(shot, shot.angle, position);
  if (projection < checkedUnits - radius || projection > flownUnits + radius) return false;
  const closest = moveAlong(shot, shot.angle, Math.min(Math.max(projection, checkedUnits), flownUnits));
  return getDistance(closest, position) <= radius;
}

export class Bullets {
  readonly inFlight = new Set<Bullet>();

  add(shooter: Ship, shot: Shot, firedAtMs: number): void {
    if (this.inFlight.size >= MAX_BULLETS) return;
    const range = getFreeRange(shot, shot.angle, BULLET_RANGE);
    this.inFlight.add({ shooter, shot, firedAtMs, range, checkedUnits: 0 });
  }

  /** Removes the bullets that are spent or have hit something, and yields the hits. */
  *advance<Hit extends Target>(nowMs: number, targets: Hit[]): Generator<{ shooter: Ship; target: Hit }> {
    for (const bullet of this.inFlight) {
      const { shooter } = bullet;
      const flownUnits = getUnitsFlown(bullet, nowMs);
      const target = targets.find(
        (candidate) => hitsTarget(bullet, flownUnits, candidate) && candidate.id !== shooter.id,
      );
      bullet.checkedUnits = flownUnits;
      if (target || flownUnits >= bullet.range) this.inFlight.delete(bullet);
      if (target) yield { shooter, target };
    }
  }
}
