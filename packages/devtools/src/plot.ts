/** A time-series plot of a few values that share a unit, with the y axis from zero. */
import { CanvasRenderer } from './canvas-renderer.ts';

/** Older samples are dropped. */
const MAX_SAMPLES = 150;

export class Plot {
  private readonly colours: string[];
  private readonly renderer: CanvasRenderer;
  private readonly samples: number[][] = [];

  constructor(canvas: HTMLCanvasElement, colours: string[]) {
    this.colours = colours;
    this.renderer = new CanvasRenderer(canvas);
  }

  /** One value for each colour. */
  add(values: number[]): void {
    const { renderer, samples } = this;
    if (samples.push(values) > MAX_SAMPLES) samples.shift();
    renderer.clear();
    const top = 1.1 * Math.max(1, ...samples.flat());
    const step = renderer.width / (MAX_SAMPLES - 1);
    const left = renderer.width - step * (samples.length - 1);
    const baseline = [renderer.width, left].map((x) => ({ x, y: renderer.height }));
    this.colours.forEach((colour, series) => {
      const line = samples.map((sample, i) => ({
        x: left + i * step,
        y: renderer.height * (1 - (sample[series] ?? 0) / top),
      }));
      renderer.fill([...line, ...baseline], `${colour}20`);
      renderer.stroke(line, colour, 1.25);
    });
  }
}
