/** Draws the world: every link faintly, and the selected peer's tree on top. */
import { getDistance, findNearest, type Point } from '../../arena/src/geometry.ts';
import {
  type Canvas,
  getContext,
  drawDisc,
  fitToScreen,
  INK,
  drawRing,
  stroke,
  tracePath,
} from '../../arena/src/render/paint.ts';
import { AOI_RADIUS, type Dot, HEIGHT, type Snapshot, type Metrics, WIDTH } from './messages.ts';

const MARGIN = 14;
/** By hops, from 1. The legend in index.html has the same. */
const HOP_COLOURS = ['#45e0d0', '#a5f06a', '#ffc15e', '#ff7ac6'];
const ERROR_COLOUR = '#ff5470';
const CRASH_MARK_MS = 6_000;

const getHopColour = (hops: number): string => HOP_COLOURS[Math.min(hops, HOP_COLOURS.length) - 1] ?? INK;

export class WorldView {
  private readonly element: HTMLCanvasElement;
  dots = new Map<string, Dot>();
  private readonly canvas: Canvas;
  private links: Metrics['links'] = [];
  /** Where peers crashed. Others go on relying on them for a few seconds. */
  private readonly crashMarks = new Map<string, Dot & { untilMs: number }>();
  private nowMs = 0;

  constructor(element: HTMLCanvasElement) {
    this.element = element;
    this.canvas = getContext(element);
  }

  findDotAt({ offsetX, offsetY }: MouseEvent): Dot | undefined {
    const scale = (WIDTH + 2 * MARGIN) / this.element.clientWidth;
    const items = [...this.dots.values()].map((position) => ({ position }));
    return findNearest(items, { x: offsetX * scale - MARGIN, y: offsetY * scale - MARGIN })?.position;
  }

  markCrash(dot: Dot): void {
    this.crashMarks.set(dot.id, { ...dot, untilMs: this.nowMs + CRASH_MARK_MS });
  }

  draw(snapshot: Snapshot, iaoiRadius: number): void {
    const { canvas, element } = this;
    if (snapshot.nowMs < this.nowMs) this.crashMarks.clear();
    this.nowMs = snapshot.nowMs;
    this.dots = new Map(snapshot.dots.map((dot) => [dot.id, dot]));
    this.links = snapshot.metrics?.links ?? this.links;

    element.style.setProperty('--shape', String((WIDTH + 2 * MARGIN) / (HEIGHT + 2 * MARGIN)));
    fitToScreen(element);
    const scale = element.width / (WIDTH + 2 * MARGIN);
    canvas.reset();
    canvas.setTransform(scale, 0, 0, scale, MARGIN * scale, MARGIN * scale);
    for (const [from, to] of this.links) this.drawLine(from, to, '#7f8cff2c', 0.7);
    for (const dot of snapshot.dots) drawDisc(canvas, dot, 2.8, '#8794c4');
    this.drawCrashMarks();
    const root = this.dots.get(snapshot.selectedId ?? '');
    if (root) this.drawTree(root, snapshot, iaoiRadius);
  }

  private drawTree(root: Dot, { dots, tree }: Snapshot, iaoiRadius: number): void {
    const { canvas } = this;
    drawDisc(canvas, root, AOI_RADIUS, '#070a1490');
    drawRing(canvas, root, AOI_RADIUS, '#dbe4ff90', 1.2);
    drawRing(canvas, root, iaoiRadius, '#45e0d070', 1.2);
    for (const { id, via, hops } of tree)
      this.drawLine(via, id, this.crashMarks.has(via) ? ERROR_COLOUR : getHopColour(hops), 1.7);
    const hopsById = new Map(tree.map(({ id, hops }) => [id, hops]));
    for (const dot of dots) {
      const hops = hopsById.get(dot.id);
      if (hops) drawDisc(canvas, dot, 4, getHopColour(hops));
      else if (dot !== root && getDistance(dot, root) <= AOI_RADIUS)
        drawRing(canvas, dot, 5, ERROR_COLOUR, 2);
    }
    drawDisc(canvas, root, 7, INK);
  }

  private drawCrashMarks(): void {
    const { canvas } = this;
    for (const { id, x, y, untilMs } of this.crashMarks.values()) {
      if (untilMs < this.nowMs) this.crashMarks.delete(id);
      canvas.globalAlpha = Math.max((untilMs - this.nowMs) / CRASH_MARK_MS, 0);
      for (const slope of [4, -4]) {
        tracePath(
          canvas,
          [-1, 1].map((side): Point => ({ x: x + 4 * side, y: y + slope * side })),
        );
        stroke(canvas, ERROR_COLOUR, 2);
      }
    }
    canvas.globalAlpha = 1;
  }

  private drawLine(from: string, to: string, colour: string, width: number): void {
    tracePath(
      this.canvas,
      [from, to].flatMap((id) => this.dots.get(id) ?? this.crashMarks.get(id) ?? []),
    );
    stroke(this.canvas, colour, width);
  }
}
