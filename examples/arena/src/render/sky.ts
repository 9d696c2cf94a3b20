/**
 * The background and its clouds. Scaling them to the screen is the most costly part of a frame, so they are
 * painted on an offscreen buffer with a margin, which is copied until the camera nears its edge or zooms.
 */
import { ORIGIN } from '../geometry.ts';
import { NEBULAE } from '../map.ts';
import type { Camera } from './camera.ts';
import { CLOUD_RADII, getCloudSprite } from './cloud.ts';
import { type Canvas, getContext, NIGHT } from './paint.ts';

const MARGIN_PIXELS = 128;

export class Sky {
  private readonly buffer = document.createElement('canvas');
  private painted = { centre: ORIGIN, scale: 0 };

  /** Covers the whole of an untransformed canvas. `scale` is in its pixels to a unit. */
  draw(canvas: Canvas, camera: Camera, scale: number): void {
    const { buffer, painted } = this;
    const width = canvas.canvas.width + 2 * MARGIN_PIXELS;
    const height = canvas.canvas.height + 2 * MARGIN_PIXELS;
    const x = Math.round((painted.centre.x - camera.centre.x) * scale);
    const y = Math.round((painted.centre.y - camera.centre.y) * scale);
    const fits =
      buffer.width === width && buffer.height === height && Math.abs(painted.scale / scale - 1) < 0.002;
    if (fits && Math.hypot(x, y) <= MARGIN_PIXELS)
      return canvas.drawImage(buffer, x - MARGIN_PIXELS, y - MARGIN_PIXELS);
    Object.assign(buffer, { width, height });
    this.paint(camera, scale);
    canvas.drawImage(buffer, -MARGIN_PIXELS, -MARGIN_PIXELS);
  }

  private paint(camera: Camera, scale: number): void {
    const { centre } = (this.painted = { centre: camera.centre, scale });
    const { width, height } = this.buffer;
    const canvas = getContext(this.buffer, { alpha: false });
    canvas.fillStyle = NIGHT;
    canvas.fillRect(0, 0, width, height);
    canvas.setTransform(scale, 0, 0, scale, width / 2 - centre.x * scale, height / 2 - centre.y * scale);
    for (const nebula of NEBULAE)
      if (camera.isInView(nebula, CLOUD_RADII * nebula.radius + MARGIN_PIXELS / scale))
        getCloudSprite(nebula).draw(canvas, nebula);
  }
}
