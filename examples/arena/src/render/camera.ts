/** Centres the player's ship, and fits the screen inside the AOI, so that no ship appears on screen at once. */
import { ORIGIN, type Point } from '../geometry.ts';
import { AOI_RADIUS } from '../rules.ts';

const ZOOM_MS = 120;

export class Camera {
  /** Pulls back, to fit the AOI inside the screen instead. */
  showsWholeAoi = false;
  centre = ORIGIN;
  /** In CSS pixels. */
  width = 0;
  height = 0;
  pixelsPerUnit = 0;

  follow(centre: Point, { clientWidth: width, clientHeight: height }: HTMLElement, dtMs: number): void {
    const span = this.showsWholeAoi ? 0.94 * Math.min(width, height) : Math.hypot(width, height);
    const targetScale = span / (2 * AOI_RADIUS);
    const pixelsPerUnit =
      targetScale + ((this.pixelsPerUnit || targetScale) - targetScale) * Math.exp(-dtMs / ZOOM_MS);
    Object.assign(this, { centre, width, height, pixelsPerUnit });
  }

  toScreen({ x, y }: Point): Point {
    const { centre, width, height, pixelsPerUnit } = this;
    return { x: width / 2 + (x - centre.x) * pixelsPerUnit, y: height / 2 + (y - centre.y) * pixelsPerUnit };
  }

  isInView({ x, y }: Point, margin: number): boolean {
    const { centre, width, height, pixelsPerUnit } = this;
    return (
      Math.abs(x - centre.x) < width / 2 / pixelsPerUnit + margin &&
      Math.abs(y - centre.y) < height / 2 / pixelsPerUnit + margin
    );
  }
}
