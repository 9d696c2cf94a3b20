/** What lingers on screen after an event: sparks, rising points and speech bubbles. */
import { moveAlong, type Point } from '../geometry.ts';
import type { Ship } from '../messages.ts';
import { SHIP_RADIUS } from '../rules.ts';
import { type Canvas, getColour, fill, GOLD, INK, drawLabel, NIGHT, drawRing, tracePath } from './paint.ts';

/** The oldest go first. Only drawing removes expired ones, and a hidden tab does not draw. */
const MAX_FLASHES = 100;
/** A burst of more sparks than this has a shock wave too. */
const SMALL_BURST = 10;
const BUBBLE_MS = 4_500;
const BUBBLE_LENGTH = 40;

interface Flash {
  createdAtMs: number;
  durationMs: number;
  /** `remaining` falls from 1 to 0. */
  draw(canvas: Canvas, remaining: number): void;
}

export class Effects {
  private flashes: Flash[] = [];
  private readonly bubbles = new WeakMap<Ship, { text: string; untilMs: number }>();

  addBurst(origin: Point, hue: number, sparkCount: number): void {
    const size = 24 + 2 * sparkCount;
    const sparks = Array.from({ length: sparkCount }, () => ({
      angle: Math.random() * 2 * Math.PI,
      reach: size * (0.4 + 0.6 * Math.random()),
    }));
    this.add(550, (canvas, remaining) => {
      const spread = 1 - remaining ** 3;
      if (sparkCount > SMALL_BURST)
        drawRing(canvas, origin, 0.7 * size * spread, getColour(hue, 0.5 * remaining), 4 * remaining);
      canvas.fillStyle = getColour(hue, remaining);
      for (const { angle, reach } of sparks) {
        const { x, y } = moveAlong(origin, angle, reach * spread);
        canvas.fillRect(x - 2, y - 2, 1 + 3 * remaining, 1 + 3 * remaining);
      }
    });
  }

  addFloatingText({ x, y }: Point, text: string): void {
    this.add(900, (canvas, remaining) => {
      canvas.globalAlpha = Math.min(3 * remaining, 1);
      drawLabel(canvas, text, x, y - 70 + 40 * remaining ** 2, GOLD);
      canvas.globalAlpha = 1;
    });
  }

  addBubble(ship: Ship, text: string): void {
    const characters = [...text];
    this.bubbles.set(ship, {
      text: characters.length > BUBBLE_LENGTH ? `${characters.slice(0, BUBBLE_LENGTH - 1).join('')}…` : text,
      untilMs: performance.now() + BUBBLE_MS,
    });
  }

  draw(canvas: Canvas, ships: Ship[], nowMs: number): void {
    this.flashes = this.flashes.filter(({ createdAtMs, durationMs }) => nowMs - createdAtMs < durationMs);
    for (const { createdAtMs, durationMs, draw } of this.flashes)
      draw(canvas, 1 - (nowMs - createdAtMs) / durationMs);
    for (const ship of ships) {
      const bubble = this.bubbles.get(ship);
      if (bubble && nowMs < bubble.untilMs) drawBubble(canvas, ship.position, bubble.text);
    }
  }

  private add(durationMs: number, draw: Flash['draw']): void {
    if (this.flashes.push({ createdAtMs: performance.now(), durationMs, draw }) > MAX_FLASHES)
      this.flashes.shift();
  }
}

function drawBubble(canvas: Canvas, { x, y }: Point, text: string): void {
  const bottom = y - SHIP_RADIUS - 18;
  const { width, fontBoundingBoxAscent, fontBoundingBoxDescent } = canvas.measureText(text);
  const height = fontBoundingBoxAscent + fontBoundingBoxDescent + 12;
  tracePath(canvas, [
    { x: x + 6, y: bottom - 1 },
    { x, y: bottom + 6 },
    { x: x - 6, y: bottom - 1 },
  ]);
  canvas.roundRect(x - width / 2 - 10, bottom - height, width + 20, height, 9);
  fill(canvas, INK);
  drawLabel(canvas, text, x, bottom - height / 2 + 1, NIGHT);
}
