import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { isCompassParent } from './compass.ts';
import { computePerturbation, Triangulation } from './triangulation.ts';

const id = fc.uint8Array({ minLength: 12, maxLength: 12 }).map((bytes) => Buffer.from(bytes).toString('hex'));
const continuousCoordinate = fc.double({ min: -300, max: 300, noNaN: true });
const gridCoordinate = fc.integer({ min: -4, max: 4 }).map((tile) => 30 * tile);

function createSiteArbitrary(x, y) {
  const site = fc.record({ x, y, id: fc.noBias(id) }).map((at) => ({
    ...at,
    perturbationX: computePerturbation(at.id, 0),
    perturbationY: computePerturbation(at.id, 1),
  }));
  return fc.array(site, { minLength: 1, maxLength: 60, size: 'max' });
}

const layouts = [
  ['scattered', createSiteArbitrary(continuousCoordinate, continuousCoordinate)],
  ['on a grid, some on one tile', createSiteArbitrary(gridCoordinate, gridCoordinate)],
  ['in a line', createSiteArbitrary(continuousCoordinate, fc.constant(0))],
  ['on one spot', createSiteArbitrary(fc.constant(5), fc.constant(5))],
];

test.each(layouts)(
  'Theorem 1: the compass tree reaches all and only the AOI, once each (%s)',
  async (_, layout) => {
    const property = fc.property(layout, fc.nat(), (sites, pick) => {
      const mesh = new Triangulation(sites, 100);
      const root = pick % sites.length;
      const inAoi = (site) =>
        Math.hypot(sites[site].x - sites[root].x, sites[site].y - sites[root].y) <= 100.5;
      const reached = [root];
      for (const parent of reached) {
        reached.push(
          ...mesh
            .getNeighbours(parent)
            .filter((child) => inAoi(child) && isCompassParent(mesh, root, parent, child)),
        );
        expect(reached.length).toBeLessThanOrEqual(sites.length);
      }
      expect(reached.sort()).toEqual([...sites.keys()].filter(inAoi).sort());
    });
    await fc.assert(property, { seed: 1, numRuns: 150 });
  },
);

test.each(layouts)(
  'peers agree on the triangulation, whatever order they hold it in (%s)',
  async (_, layout) => {
    function getEdges(sites) {
      const mesh = new Triangulation(sites, 100);
      return sites.flatMap((site, i) => mesh.getNeighbours(i).map((j) => `${site.id} ${sites[j].id}`)).sort();
    }
    await fc.assert(
      fc.property(layout, (sites) => void expect(getEdges([...sites].reverse())).toEqual(getEdges(sites))),
      { seed: 2, numRuns: 100 },
    );
  },
);
