/** An image that is painted once and then copied, since gradients are too slow to paint in every frame. */
import type { Point } from '../geometry.ts';
import { type Canvas, getContext } from './paint.ts';

export class Sprite {
  private readonly radius: number;
  private readonly image = document.createElement('canvas');

  /** `paint` draws around the origin, facing right, in the world's units. */
  constructor(radius: number, paint: (canvas: Canvas) => void, pixelsPerUnit = 2) {
    this.radius = radius;
    const half = Math.ceil(radius * pixelsPerUnit);
    this.image.width = this.image.height = 2 * half;
    const canvas = getContext(this.image);
    canvas.setTransform(half / radius, 0, 0, half / radius, half, half);
    canvas.lineJoin = canvas.lineCap = 'round';
    paint(canvas);
  }

  draw(canvas: Canvas, { x, y }: Point, angle = 0, widthRatio = 1): void {
    const { radius } = this;
    canvas.save();
    canvas.translate(x, y);
    canvas.rotate(angle);
    canvas.drawImage(this.image, -radius * widthRatio, -radius, 2 * radius * widthRatio, 2 * radius);
    canvas.restore();
  }
}

/** Paints each key's sprite when it is first asked for. The keys must be few: hues, rocks or nebulae. */
export function createSpriteCache<Key>(create: (key: Key) => Sprite): (key: Key) => Sprite {
  const sprites = new Map<Key, Sprite>();
  return (key) => {
    const sprite = sprites.get(key) ?? create(key);
    sprites.set(key, sprite);
    return sprite;
  };
}
