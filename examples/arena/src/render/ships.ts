/** Draws a ship: its wake, hull, shield, health and name. */
import type { Position } from 'aoicast';
import { moveAlong, getBearing, getDistance, type Point } from '../geometry.ts';
import type { Ship } from '../messages.ts';
import { MAX_HP, SHIP_RADIUS } from '../rules.ts';
import {
  type Canvas,
  getColour,
  drawDisc,
  fill,
  drawGlow,
  INK,
  drawLabel,
  drawRing,
  tracePath,
} from './paint.ts';

const WAKE_POINTS = 7;
const WAKE_STEP_MS = 90;
/** So that a teleport leaves none. */
const MAX_WAKE_LENGTH = 150;

/** The outline of something symmetrical, from the half of it that is given. */
function mirrorOutline(...half: [number, number][]): Point[] {
  return [...half.map(([x, y]) => ({ x, y })), ...half.toReversed().map(([x, y]) => ({ x, y: -y }))];
}

const WINGS = mirrorOutline([9, 3], [-4, 12], [-1, 16], [-14, 17], [-9, 6], [-12, 0]);
const HULL = mirrorOutline([21, 0], [8, 5], [-11, 6], [-14, 3]);
const CANOPY = mirrorOutline([11, 0], [4, 2.8], [-1, 2.2]);

/** Filling three small shapes takes a fraction of the time that turning a sprite does, where there is no GPU. */
function drawHull(canvas: Canvas, { x, y, heading = 0 }: Position, hue: number): void {
  canvas.save();
  canvas.translate(x, y);
  canvas.rotate(heading);
  tracePath(canvas, WINGS);
  fill(canvas, getColour(hue));
  tracePath(canvas, HULL);
  fill(canvas, INK);
  tracePath(canvas, CANOPY);
  fill(canvas, '#3f74e8');
  canvas.restore();
}

const wakes = new WeakMap<Ship, (Point & { step: number })[]>();

function drawWake(canvas: Canvas, ship: Ship, position: Point, nowMs: number): void {
  const step = Math.floor(nowMs / WAKE_STEP_MS);
  const points = (wakes.get(ship) ?? []).filter(
    (point) => step - point.step < WAKE_POINTS && getDistance(point, position) < MAX_WAKE_LENGTH,
  );
  wakes.set(ship, points.at(-1)?.step === step ? points : [...points, { ...position, step }]);

  const across = getBearing(points[0] ?? position, position) + Math.PI / 2;
  const getEdge = (side: number): Point[] =>
    [...points, position].map((point, i) => moveAlong(point, across, (side * 5 * i) / (points.length || 1)));
  tracePath(canvas, [...getEdge(1), ...getEdge(-1).reverse()]);
  fill(canvas, getColour(ship.state.hue, 0.3));
}

/** Only below full health, so that a screen of many ships stays readable. */
export function drawHealth(canvas: Canvas, x: number, y: number, ratio: number, colour: string): void {
  if (!(ratio >= 0 && ratio < 1)) return;
  canvas.fillStyle = '#ffffff28';
  canvas.fillRect(x - 16, y, 32, 3);
  canvas.fillStyle = colour;
  canvas.fillRect(x - 16, y, 32 * ratio, 3);
}

export function drawShip(canvas: Canvas, ship: Ship, isLocal: boolean, nowMs: number): void {
  const { position } = ship;
  const { x, y } = position;
  const { name, hue, hp, shielded } = ship.state;
  drawWake(canvas, ship, position, nowMs);
  if (isLocal) drawGlow(canvas, position, 3 * SHIP_RADIUS, hue, 0.6);
  drawHull(canvas, position, hue);
  if (shielded) {
    drawDisc(canvas, position, SHIP_RADIUS + 10, '#8fdcff20');
    drawRing(canvas, position, SHIP_RADIUS + 10 + Math.sin(nowMs / 90), '#8fdcffc0', 1.5);
  }
  drawHealth(canvas, x, y + SHIP_RADIUS + 7, hp / MAX_HP, getColour(hue));
  drawLabel(canvas, name, x, y + SHIP_RADIUS + 22, isLocal ? INK : getColour(hue));
}
