/** A nebula's cloud: a few octaves of smooth noise, which thin out toward its edge. */
import { computeNoise } from '../geometry.ts';
import type { Nebula } from '../map.ts';
import type { Canvas } from './paint.ts';
import { Sprite, createSpriteCache } from './sprite.ts';

export const CLOUD_RADII = 1.8;
const PIXELS = 320;
const OCTAVES = [4, 9, 19, 41, 83];

/** Random heights on a grid of `cells` by `cells` over the unit square, with gentle slopes between them. */
function createValueNoise(seed: number, cells: number): (x: number, y: number) => number {
  const heights = Array.from({ length: (cells + 1) ** 2 }, (_, i) => computeNoise(seed, cells, i));
  const blend = (from = 0, to = 0, ratio: number): number =>
    from + (to - from) * ratio ** 2 * (3 - 2 * ratio);
  return (x, y) => {
    const corner = Math.floor(y * cells) * (cells + 1) + Math.floor(x * cells);
    const top = blend(heights[corner], heights[corner + 1], (x * cells) % 1);
    const bottom = blend(heights[corner + cells + 1], heights[corner + cells + 2], (x * cells) % 1);
    return blend(top, bottom, (y * cells) % 1);
  };
}

function paintDensity(canvas: Canvas, seed: number): void {
  const { width } = canvas.canvas;
  const image = canvas.createImageData(width, width);
  const octaves = OCTAVES.map((cells) => createValueNoise(seed, cells));
  for (let pixel = 0; pixel < width ** 2; pixel++) {
    const x = (pixel % width) / width;
    const y = Math.floor(pixel / width) / width;
    const inside = Math.max(1 - 4 * ((x - 0.5) ** 2 + (y - 0.5) ** 2), 0);
    const height = octaves.reduce((sum, octave, i) => sum + 0.42 * 0.62 ** i * octave(x, y), 0);
    image.data[4 * pixel + 3] = 460 * inside ** 1.5 * height ** 2.6;
  }
  canvas.putImageData(image, 0, 0);
}

export const getCloudSprite = createSpriteCache(({ radius, hue }: Nebula) => {
  const reach = CLOUD_RADII * radius;
  function paint(canvas: Canvas): void {
    paintDensity(canvas, hue);
    const tint = canvas.createLinearGradient(-radius, -radius / 2, radius, radius / 2);
    for (const stop of [0, 0.5, 1]) tint.addColorStop(stop, `oklch(52% 0.17 ${hue + 90 * (stop - 0.5)})`);
    canvas.globalCompositeOperation = 'source-in';
    canvas.fillStyle = tint;
    canvas.fillRect(-reach, -reach, 2 * reach, 2 * reach);
  }
  return new Sprite(reach, paint, PIXELS / 2 / reach);
});
