/** The overlay that the paper defines, worked out with knowledge of every position. */
import { getDistance, type Point } from '@aoicast/base';
import { Delaunay } from 'd3-delaunay';

/** For each point, the indexes of its Voronoi neighbours and of everyone within `iaoiRadius`. */
export function computeIdealLinks(points: Point[], iaoiRadius: number): Set<number>[] {
  const delaunay = Delaunay.from(points.map(({ x, y }): [number, number] => [x, y]));
  return points.map((point, i) => {
    const links = new Set(delaunay.neighbors(i));
    points.forEach((other, j) => i !== j && getDistance(point, other) <= iaoiRadius && links.add(j));
    return links;
  });
}
