/** The metrics beside the world view, and the plot that shows a crash and the recovery. */
import { getElement, setText } from '../../arena/src/page/dom.ts';
import { getContext, fitToScreen, stroke, tracePath } from '../../arena/src/render/paint.ts';
import type { Snapshot, Metrics } from './messages.ts';

const MAX_SAMPLES = 120;
const SPEED_SAMPLES = 8;

const formatPercent = (ratio: number): string => `${(100 * ratio).toFixed(2)}%`;

export class MetricsPanel {
  private readonly plot = getElement('plot', HTMLCanvasElement);
  private history: (Metrics & { virtualMs: number; realMs: number })[] = [];

  show({ nowMs, dots, tree, metrics }: Snapshot): void {
    setText('peers', dots.length);
    setText('reached', tree.length);
    setText('depth', Math.max(0, ...tree.map(({ hops }) => hops)));
    if (!metrics) return;
    setText('seen', formatPercent(metrics.seen));
    setText('ghosts', formatPercent(metrics.ghosts));
    setText('in-sight', metrics.meanVisibleCount.toFixed(1));
    setText('links', metrics.meanLinkCount.toFixed(1));
    setText('upload', `${(metrics.uploadBytesPerSecond / 1000).toFixed(1)} kB/s`);

    const realMs = performance.now();
    const earlier = this.history.filter(({ virtualMs }) => virtualMs < nowMs).slice(1 - MAX_SAMPLES);
    this.history = [...earlier, { ...metrics, virtualMs: nowMs, realMs }];
    const then = earlier.at(-SPEED_SAMPLES);
    const pace = then ? `, at ${((nowMs - then.virtualMs) / (realMs - then.realMs)).toFixed(1)}×` : '';
    setText('clock', `${Math.floor(nowMs / 1000)} s${pace}`);
    this.drawPlot();
  }

  private drawPlot(): void {
    const { plot, history } = this;
    fitToScreen(plot);
    const canvas = getContext(plot);
    canvas.reset();
    const drawSeries = (colour: string, getRatio: (metrics: Metrics) => number): void => {
      const points = history.map((metrics, i) => ({
        x: (plot.width * i) / (MAX_SAMPLES - 1),
        y: plot.height * (0.95 - 0.9 * getRatio(metrics)),
      }));
      tracePath(canvas, points);
      stroke(canvas, colour, plot.height / 40);
    };
    drawSeries('#ff5470', ({ ghosts }) => ghosts);
    drawSeries('#45e0d0', ({ seen }) => seen);
  }
}
