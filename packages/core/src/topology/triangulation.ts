/**
 * One peer's Delaunay triangulation of the peers that it tracks.
 *
 * Peers must agree on it, yet a shared spawn point, a tile grid and a corridor each have many valid
 * triangulations, or none. So every site is perturbed by a tiny offset that is derived from its id.
 */
import { getLength, type PeerId, type Point } from '@aoicast/base';
import { Delaunay } from 'd3-delaunay';

/** A perturbation is at most one of these parts of the AOI radius: far above rounding error, and not noticeable. */
const PARTS_PER_RADIUS = 2 ** 22;

const PERTURBATION_DIGITS = 7;
const PERTURBATION_RANGE = 16 ** PERTURBATION_DIGITS;

export interface Site extends Point {
  readonly perturbationX: number;
  readonly perturbationY: number;
}

export function computePerturbation(id: PeerId, axis: 0 | 1): number {
  return parseInt(id.slice(PERTURBATION_DIGITS * axis, PERTURBATION_DIGITS * (axis + 1)), 16);
}

/** Sites are named by their index. */
export class Triangulation {
  private readonly sites: readonly Site[];
  private readonly coordinates: Float64Array;
  private readonly delaunay: Delaunay<unknown> | undefined;

  constructor(sites: readonly Site[], aoiRadius: number) {
    this.sites = sites;
    // Measuring from the first site keeps the perturbations significant however far away the world's origin is.
    const { x: originX, y: originY } = sites[0] ?? { x: 0, y: 0 };
    const scale = PARTS_PER_RADIUS / aoiRadius;
    const coordinates = (this.coordinates = new Float64Array(2 * sites.length));
    sites.forEach((site, i) => {
      coordinates[2 * i] = (site.x - originX) * scale + site.perturbationX / PERTURBATION_RANGE;
      coordinates[2 * i + 1] = (site.y - originY) * scale + site.perturbationY / PERTURBATION_RANGE;
    });
    this.delaunay = sites.length > 3 ? new Delaunay(coordinates) : undefined;
  }

  /** The Voronoi neighbours of a site. */
  getNeighbours(site: number): number[] {
    if (!this.delaunay) return [...this.sites.keys()].filter((other) => other !== site);
    return [...this.delaunay.neighbors(site)];
  }

  /** Between perturbed sites, so that there are no ties. Only for comparisons, since it is not in world units. */
  getSeparation(a: number, b: number): number {
    return getLength(this.getX(a) - this.getX(b), this.getY(a) - this.getY(b));
  }

  /** The angle at `corner` between the directions to `a` and to `b`, from 0 to π. */
  getAngle(a: number, corner: number, b: number): number {
    const ax = this.getX(a) - this.getX(corner);
    const ay = this.getY(a) - this.getY(corner);
    const bx = this.getX(b) - this.getX(corner);
    const by = this.getY(b) - this.getY(corner);
    return Math.abs(Math.atan2(ax * by - ay * bx, ax * bx + ay * by));
  }

  private getX(site: number): number {
    return this.coordinates[2 * site] ?? 0;
  }

  private getY(site: number): number {
    return this.coordinates[2 * site + 1] ?? 0;
  }
}
