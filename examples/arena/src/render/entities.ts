/** Draws coins and hunters. */
import type { Entity } from 'aoicast/entities';
import { moveAlong, ORIGIN } from '../geometry.ts';
import type { Kinds, Ship } from '../messages.ts';
import { HUNTER_HP, HUNTER_RADIUS } from '../rules.ts';
import {
  type Canvas,
  getColour,
  drawDisc,
  fill,
  drawGlow,
  GOLD,
  INK,
  NIGHT,
  drawRing,
  stroke,
  tracePath,
} from './paint.ts';
import { drawHealth } from './ships.ts';
import { Sprite } from './sprite.ts';

const BLOOD = '#ff5470';
const SPIKES = 9;

const coin = new Sprite(30, (canvas) => {
  drawGlow(canvas, ORIGIN, 30, 85, 0.7);
  drawDisc(canvas, ORIGIN, 11, GOLD);
  drawRing(canvas, ORIGIN, 10.5, '#fff2c4', 1.2);
  const star = Array.from({ length: 8 }, (_, i) => moveAlong(ORIGIN, (i * Math.PI) / 4, i % 2 ? 2.6 : 7.5));
  tracePath(canvas, star);
  fill(canvas, '#b9791a');
});

const shell = new Sprite(2.2 * HUNTER_RADIUS, (canvas) => {
  drawGlow(canvas, ORIGIN, 2.2 * HUNTER_RADIUS, 15, 0.8);
  const outline = Array.from({ length: 2 * SPIKES }, (_, i) =>
    moveAlong(ORIGIN, (i * Math.PI) / SPIKES + (i % 2) * 0.2, HUNTER_RADIUS * (i % 2 ? 1.25 : 0.75)),
  );
  tracePath(canvas, outline);
  canvas.closePath();
  fill(canvas, '#3a0d22');
  stroke(canvas, BLOOD, 2);
});

export function drawCoin(canvas: Canvas, { position }: Entity<Kinds>, nowMs: number): void {
  coin.draw(canvas, position, 0, 0.35 + 0.65 * Math.abs(Math.cos(nowMs / 450 + position.x)));
}

/** Its eye has the colour of the player whose browser runs it, so a migration can be seen. */
export function drawHunter(
  canvas: Canvas,
  { position, state }: Entity<Kinds> & { kind: 'hunter' },
  owner: Ship | undefined,
  nowMs: number,
): void {
  const heading = position.heading ?? 0;
  shell.draw(canvas, position, nowMs / 500);
  drawDisc(canvas, position, 10.5, INK);
  drawDisc(canvas, moveAlong(position, heading, 3), 7, owner ? getColour(owner.state.hue) : BLOOD);
  drawDisc(canvas, moveAlong(position, heading, 4.5), 3.5, NIGHT);
  // `validate` does not cover entities, whose state is whatever their owner says.
  if (Number.isFinite(state.hp))
    drawHealth(canvas, position.x, position.y + HUNTER_RADIUS + 11, state.hp / HUNTER_HP, BLOOD);
}
