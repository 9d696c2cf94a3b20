/** The map follows from these formulas, so every player has the same one and none of it is ever sent. */
import {
  moveAlong,
  projectOnRay,
  getBearing,
  type Disc,
  getDistance,
  computeNoise,
  ORIGIN,
  type Point,
} from './geometry.ts';

export const MAP_RADIUS = 3_000;
export const BOUNDS = { min: { x: -MAP_RADIUS, y: -MAP_RADIUS }, max: { x: MAP_RADIUS, y: MAP_RADIUS } };

const GOLDEN_ANGLE = Math.PI * (3 - Math.sqrt(5));
const ROCK_COUNT = 130;

/** Where the coins and the hunters are. */
export interface Nebula extends Disc {
  name: string;
  hue: number;
  coins: number;
  hunters: number;
}

/** Everyone starts here. */
export const CORE: Nebula = { ...ORIGIN, radius: 850, name: 'The Core', hue: 285, coins: 26, hunters: 3 };

export const NEBULAE: Nebula[] = [
  CORE,
  ...Object.entries({ Ember: 35, Verdant: 160, Frost: 230, Rose: 350 }).map(([name, hue], i) => ({
    ...moveAlong(ORIGIN, (i * Math.PI) / 2 - 0.9, 1_900 + 300 * computeNoise(i)),
    ...{ radius: 560, name, hue, coins: 9, hunters: 2 },
  })),
];

/** Evenly over a disc, on a Fibonacci spiral. */
function scatterPoints(disc: Disc, count: number, firstAngle = 0): Point[] {
  return Array.from({ length: count }, (_, i) =>
    moveAlong(disc, firstAngle + i * GOLDEN_ANGLE, disc.radius * Math.sqrt((i + 0.5) / count)),
  );
}

/** Where an entity appears, and appears again once it has been gone for a while. */
export interface Site {
  id: string;
  kind: 'coin' | 'hunter';
  position: Point;
}

export const SITES: Site[] = NEBULAE.flatMap((nebula) => {
  const createSites = (kind: Site['kind'], positions: Point[]): Site[] =>
    positions.map((position, i) => ({ id: `${kind}:${nebula.name}:${i}`, kind, position }));
  return [
    ...createSites('coin', scatterPoints(nebula, nebula.coins)),
    ...createSites('hunter', scatterPoints({ ...nebula, radius: 1.2 * nebula.radius }, nebula.hunters, 1)),
  ];
});

export const ROCKS: Disc[] = scatterPoints({ ...ORIGIN, radius: MAP_RADIUS - 250 }, ROCK_COUNT, 2)
  .map((position, i) => ({
    ...moveAlong(position, 7 * computeNoise(i, 1), 90),
    radius: 30 + 55 * computeNoise(i, 2) ** 2,
  }))
  .filter((rock) => SITES.every(({ position }) => getDistance(position, rock) > rock.radius + 40));

/**
 * The nearest position where a body fits. Applied to each move, it makes the body slide along rocks and the
 * rim.
 */
export function resolveCollisions(point: Point, bodyRadius: number): Point {
  const limit = MAP_RADIUS - bodyRadius;
  if (getDistance(ORIGIN, point) > limit) return moveAlong(ORIGIN, getBearing(ORIGIN, point), limit);
  const rock = ROCKS.find((candidate) => getDistance(candidate, point) < candidate.radius + bodyRadius);
  return rock ? moveAlong(rock, getBearing(rock, point), rock.radius + bodyRadius) : point;
}

/** How far a ray gets before it meets a rock. */
export function getFreeRange(from: Point, angle: number, maxUnits: number): number {
  return ROCKS.reduce((range, rock) => {
    const projection = projectOnRay(from, angle, rock);
    const halfChordSquared = rock.radius ** 2 - (getDistance(from, rock) ** 2 - projection ** 2);
    return projection > 0 && halfChordSquared > 0
      ? Math.min(range, projection - Math.sqrt(halfChordSquared))
      : range;
  }, maxUnits);
}
