/** Hills without end. They follow from a formula, so every player has the same ones. */
import { BufferAttribute, Color, Mesh, MeshLambertMaterial, PlaneGeometry } from 'three';

const CELL = 6;
/** The colour of the ground from each height up. */
const BANDS: [number, Color][] = [
  [13, new Color('#f2f5f7')],
  [9, new Color('#8b8f7a')],
  [4, new Color('#3f8f4f')],
  [0.8, new Color('#74b85a')],
  [0, new Color('#e3d39a')],
];
const WATER = new Color('#3d8fd1');

/** Below 0 it is under water. */
export function getGroundHeight(x: number, y: number): number {
  return (
    2 +
    8 * Math.sin(x / 41) * Math.cos(y / 53) +
    4 * Math.sin(x / 19 + y / 27) +
    1.5 * Math.sin(x / 7) * Math.sin(y / 9)
  );
}

/** The patch of terrain around the player. */
export class Terrain {
  readonly mesh: Mesh<PlaneGeometry>;

  constructor(radius: number) {
    const cells = 2 * Math.ceil(radius / CELL);
    const geometry = new PlaneGeometry(cells * CELL, cells * CELL, cells, cells);
    geometry.setAttribute('color', new BufferAttribute(new Float32Array(3 * (cells + 1) ** 2), 3));
    this.mesh = new Mesh(geometry, new MeshLambertMaterial({ vertexColors: true, flatShading: true }));
    this.mesh.frustumCulled = false;
  }

  /** It moves in whole cells, so the hills seem to stand still. */
  centreOn(x: number, y: number): void {
    const { position: centre, geometry } = this.mesh;
    centre.set(CELL * Math.round(x / CELL), CELL * Math.round(y / CELL), 0);
    const corners = geometry.getAttribute('position');
    const colours = geometry.getAttribute('color');
    for (let i = 0; i < corners.count; i++) {
      const height = getGroundHeight(centre.x + corners.getX(i), centre.y + corners.getY(i));
      const { r, g, b } = BANDS.find(([from]) => height >= from)?.[1] ?? WATER;
      corners.setZ(i, Math.max(height, 0));
      colours.setXYZ(i, r, g, b);
    }
    corners.needsUpdate = colours.needsUpdate = true;
  }
}
