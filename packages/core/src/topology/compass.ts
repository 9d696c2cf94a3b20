/**
 * The reverse compass tree of Genovali and Ricci, "AOI-Cast Strategies for P2P Massively Multiplayer
 * Online Games", section V.
 */
import type { Triangulation } from './triangulation.ts';

/**
 * The two-triangle test: `parent` forwards to `child` if, seen from the child, it lies nearer the direction of
 * the root than the third corner of either triangle on their edge does. A hull edge has only one triangle.
 * Perturbed sites leave no ties, which would disconnect whole subtrees on a grid.
 */
export function isCompassParent(mesh: Triangulation, root: number, parent: number, child: number): boolean {
  const childNeighbours = mesh.getNeighbours(child);
  if (child === root || !childNeighbours.includes(parent)) return false;
  const angle = mesh.getAngle(parent, child, root);
  return mesh
    .getNeighbours(parent)
    .every((corner) => !childNeighbours.includes(corner) || angle < mesh.getAngle(corner, child, root));
}
