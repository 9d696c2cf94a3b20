/** What never changes: stars, rocks and the rim. */
import { moveAlong, type Disc, getDistance, computeNoise, ORIGIN } from '../geometry.ts';
import { MAP_RADIUS, ROCKS } from '../map.ts';
import type { Camera } from './camera.ts';
import { type Canvas, drawDisc, fill, drawRing, stroke, tracePath } from './paint.ts';
import { Sprite, createSpriteCache } from './sprite.ts';

const STAR_CELL = 110;
/** `parallax` is the ratio of the camera's speed at which a layer passes by. */
const STAR_LAYERS = [
  { parallax: 0.25, size: 1.3, colour: '#aab6dd70' },
  { parallax: 0.55, size: 1.9, colour: '#dbe4ffb0' },
];

const getRockSprite = createSpriteCache(({ x, radius }: Disc) => {
  const getNoise = (...which: number[]): number => computeNoise(Math.round(x), ...which);
  const corners = Array.from({ length: 11 }, (_, i) =>
    moveAlong(
      ORIGIN,
      ((i + 0.5 * getNoise(i, 0)) * 2 * Math.PI) / 11,
      radius * (0.92 + 0.14 * getNoise(i, 1)),
    ),
  );
  return new Sprite(1.1 * radius + 2, (canvas) => {
    const shade = canvas.createLinearGradient(-radius, -radius, 0.7 * radius, 0.7 * radius);
    shade.addColorStop(0, '#46507c');
    shade.addColorStop(1, '#131831');
    tracePath(canvas, corners);
    canvas.closePath();
    fill(canvas, shade);
    stroke(canvas, '#7d8bc470', 1.5);
    for (let i = 0; i < 4; i++) {
      const crater = moveAlong(ORIGIN, 1.6 * i + getNoise(i, 2), radius * (0.35 + 0.25 * getNoise(i, 3)));
      const size = radius * (0.08 + 0.12 * getNoise(i, 4));
      drawDisc(canvas, moveAlong(crater, Math.PI / 4, 1.5), size, '#8fa6ff20');
      drawDisc(canvas, crater, size, '#0b102280');
    }
  });
});

function drawStars(canvas: Canvas, { centre, width, height, pixelsPerUnit }: Camera): void {
  const getCellRange = (middle: number, pixels: number): number[] => {
    const count = Math.ceil(pixels / pixelsPerUnit / STAR_CELL) + 2;
    return Array.from({ length: count }, (_, i) => Math.floor(middle / STAR_CELL - count / 2) + i);
  };
  STAR_LAYERS.forEach(({ parallax, size, colour }, layer) => {
    canvas.fillStyle = colour;
    for (const column of getCellRange(centre.x * parallax, width)) {
      for (const row of getCellRange(centre.y * parallax, height)) {
        const x = (column + computeNoise(column, row, layer)) * STAR_CELL + centre.x * (1 - parallax);
        const y = (row + computeNoise(row, layer, column)) * STAR_CELL + centre.y * (1 - parallax);
        canvas.fillRect(x, y, size, size);
      }
    }
  });
}

export function drawBackdrop(canvas: Canvas, camera: Camera): void {
  drawStars(canvas, camera);
  if (getDistance(ORIGIN, camera.centre) > MAP_RADIUS / 3) {
    drawRing(canvas, ORIGIN, MAP_RADIUS + 14, '#5b7cff22', 28);
    drawRing(canvas, ORIGIN, MAP_RADIUS, '#7f9bffb0', 2);
  }
  for (const rock of ROCKS)
    if (camera.isInView(rock, 2 * rock.radius)) getRockSprite(rock).draw(canvas, rock);
}
