/** Draws on a canvas in CSS pixels, whatever its size and the screen's density. */
import { COLOURS } from './palette.ts';
import type { Point } from './types.ts';

export class CanvasRenderer {
  private readonly canvas: HTMLCanvasElement;
  width = 0;
  height = 0;
  private readonly context: CanvasRenderingContext2D;

  constructor(canvas: HTMLCanvasElement) {
    this.canvas = canvas;
    const context = canvas.getContext('2d');
    if (!context) throw new Error('This browser cannot draw on a canvas.');
    this.context = context;
  }

  clear(): void {
    const { canvas, context } = this;
    const width = Math.round((this.width = canvas.clientWidth) * devicePixelRatio);
    const height = Math.round((this.height = canvas.clientHeight) * devicePixelRatio);
    if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
    context.setTransform(devicePixelRatio, 0, 0, devicePixelRatio, 0, 0);
    context.clearRect(0, 0, this.width, this.height);
    context.font = '600 10px system-ui, sans-serif';
    context.textAlign = 'center';
    context.textBaseline = 'middle';
  }

  stroke(points: Point[], colour: string, width = 1, dashes: number[] = []): void {
    const context = this.tracePath(points);
    context.strokeStyle = colour;
    context.lineWidth = width;
    context.setLineDash(dashes);
    context.stroke();
  }

  fill(points: Point[], colour: string): void {
    this.context.fillStyle = colour;
    this.tracePath(points).fill();
  }

  drawDot({ x, y }: Point, radius: number, colour: string): void {
    const { context } = this;
    context.beginPath();
    context.arc(x, y, radius, 0, 2 * Math.PI);
    context.fillStyle = colour;
    context.fill();
  }

  drawLabel(text: string, { x, y }: Point, colour: string): void {
    const { context } = this;
    const width = context.measureText(text).width + 10;
    context.beginPath();
    context.roundRect(x - width / 2, y - 8, width, 16, 8);
    context.fillStyle = `${COLOURS.background}e0`;
    context.fill();
    context.fillStyle = colour;
    context.fillText(text, x, y + 0.5);
  }

  private tracePath(points: Point[]): CanvasRenderingContext2D {
    const { context } = this;
    context.beginPath();
    for (const { x, y } of points) context.lineTo(x, y);
    return context;
  }
}
