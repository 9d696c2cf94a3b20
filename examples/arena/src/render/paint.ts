/** The palette, and the drawing helpers that every layer shares. */
import type { Point } from '../geometry.ts';

export type Canvas = CanvasRenderingContext2D;

export const NIGHT = '#070a14';
export const INK = '#e8edfb';
export const GOLD = '#ffd35c';

export function getColour(hue: number, alpha = 1): string {
  return `oklch(78% 0.17 ${hue} / ${alpha})`;
}

export function getContext(element: HTMLCanvasElement, settings?: CanvasRenderingContext2DSettings): Canvas {
  const canvas = element.getContext('2d', settings);
  if (!canvas) throw new Error('This browser cannot draw on a canvas.');
  return canvas;
}

/** Beyond twice the density nobody sees a difference, and phones pay dearly for it. */
export function fitToScreen(element: HTMLCanvasElement): void {
  const density = Math.min(devicePixelRatio, 2);
  const width = Math.round(element.clientWidth * density);
  const height = Math.round(element.clientHeight * density);
  if (element.width !== width || element.height !== height) Object.assign(element, { width, height });
}

export function tracePath(canvas: Canvas, points: Point[]): void {
  canvas.beginPath();
  for (const { x, y } of points) canvas.lineTo(x, y);
}

export function stroke(canvas: Canvas, style: string, width: number): void {
  canvas.strokeStyle = style;
  canvas.lineWidth = width;
  canvas.stroke();
}

export function fill(canvas: Canvas, style: string | CanvasGradient): void {
  canvas.fillStyle = style;
  canvas.fill();
}

function traceCircle(canvas: Canvas, { x, y }: Point, radius: number): void {
  canvas.beginPath();
  canvas.arc(x, y, radius, 0, 2 * Math.PI);
}

export function drawDisc(
  canvas: Canvas,
  centre: Point,
  radius: number,
  style: string | CanvasGradient,
): void {
  traceCircle(canvas, centre, radius);
  fill(canvas, style);
}

export function drawRing(canvas: Canvas, centre: Point, radius: number, style: string, width: number): void {
  traceCircle(canvas, centre, radius);
  stroke(canvas, style, width);
}

export function drawGlow(canvas: Canvas, centre: Point, radius: number, hue: number, alpha: number): void {
  const { x, y } = centre;
  const light = canvas.createRadialGradient(x, y, 0, x, y, radius);
  for (const stop of [0, 0.25, 0.5, 0.75, 1])
    light.addColorStop(stop, getColour(hue, alpha * (1 - stop) ** 2));
  drawDisc(canvas, centre, radius, light);
}

export function drawLabel(canvas: Canvas, text: string, x: number, y: number, colour: string): void {
  canvas.fillStyle = colour;
  canvas.fillText(text, x, y);
}
