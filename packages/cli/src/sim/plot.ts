/** A self-contained SVG line plot, with no external script, font or style. */
import { escapeMarkup } from './markup.ts';

export interface Series {
  /** A series without a name has no legend entry. */
  name?: string;
  /** Points that are not finite are omitted. */
  points: [x: number, y: number][];
  /** An index into the palette. Default 0. */
  colour?: number;
  /** Default `'solid'`. */
  style?: 'solid' | 'dashed' | 'marked';
}

export interface Plot {
  title: string;
  xLabel: string;
  yLabel: string;
  series: Series[];
  /** The y axis covers at least this, and by default 0. */
  yCovers?: number[];
}

const WIDTH = 560;
const HEIGHT = 340;
const AREA = { left: 68, right: WIDTH - 20, top: 60, bottom: HEIGHT - 48 };
/** Okabe and Ito's palette, which is safe for colour-blind readers. */
const PALETTE = ['#0072b2', '#d55e00', '#009e73', '#cc79a7', '#e69f00', '#56b4e9'];
const TARGET_TICK_COUNT = 6;
const LEGEND_CHARACTER_WIDTH = 7;

interface Axis {
  ticks: number[];
  toPixel(value: number): number;
}

/** Covers `values` with ticks at round numbers, and maps them to the pixels `from` and `to`. */
function createAxis(values: number[], from: number, to: number): Axis {
  const min = values.reduce((a, b) => Math.min(a, b), values[0] ?? 0);
  const span = values.reduce((a, b) => Math.max(a, b), min) - min || 1;
  const power = 10 ** Math.floor(Math.log10(span / TARGET_TICK_COUNT));
  const step = power * ([1, 2, 5].find((factor) => factor * power * TARGET_TICK_COUNT >= span) ?? 10);
  const first = Math.floor(min / step + 1e-9);
  const steps = Math.ceil((min + span) / step - 1e-9) - first;
  return {
    ticks: Array.from({ length: steps + 1 }, (_, i) => Number(((first + i) * step).toPrecision(10))),
    toPixel: (value) => Number((from + ((to - from) * (value / step - first)) / steps).toFixed(1)),
  };
}

function renderText(content: string | number, x: number, y: number, attributes = ''): string {
  return `<text x="${x}" y="${y}" ${attributes}>${escapeMarkup(String(content))}</text>`;
}

function renderLine({ colour = 0, style = 'solid' }: Series, pixels: [number, number][]): string {
  const strokeColour = PALETTE[colour % PALETTE.length];
  const stroke = style === 'dashed' ? 'stroke-width="1.2" stroke-dasharray="5 4"' : 'stroke-width="2"';
  const marks = style === 'marked' ? pixels : [];
  return [
    `<polyline points="${pixels.join(' ')}" fill="none" stroke="${strokeColour}" ${stroke}/>`,
    ...marks.map(([x, y]) => `<circle cx="${x}" cy="${y}" r="3" fill="${strokeColour}"/>`),
  ].join('');
}

function renderLegend(series: Series[]): string[] {
  let right = AREA.left;
  return series.flatMap((item) => {
    if (!item.name) return [];
    const left = right;
    right += 36 + LEGEND_CHARACTER_WIDTH * item.name.length;
    const sample = renderLine(item, [
      [left, 42],
      [left + 16, 42],
    ]);
    return sample + renderText(item.name, left + 22, 46);
  });
}

export function renderPlot({ title, xLabel, yLabel, series, yCovers = [0] }: Plot): string {
  const { left, right, top, bottom } = AREA;
  const getFinitePoints = ({ points }: Series): Series['points'] =>
    points.filter((xy) => xy.every(Number.isFinite));
  const points = series.flatMap(getFinitePoints);
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  const xAxis = createAxis(xs, left, right);
  const yAxis = createAxis([...ys, ...yCovers], bottom, top);
  const getPixels = (item: Series): Series['points'] =>
    getFinitePoints(item).map(([x, y]) => [xAxis.toPixel(x), yAxis.toPixel(y)]);
  const centred = 'text-anchor="middle"';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 ${WIDTH} ${HEIGHT}" width="${WIDTH}" role="img" font-family="sans-serif" font-size="12" fill="#222">`,
    `<title>${escapeMarkup(title)}</title>`,
    `<rect width="${WIDTH}" height="${HEIGHT}" fill="#fff"/>`,
    renderText(title, left, 22, 'font-size="15" font-weight="bold"'),
    ...renderLegend(series),
    ...yAxis.ticks.map((tick) => `<path d="M${left} ${yAxis.toPixel(tick)}H${right}" stroke="#e2e2e2"/>`),
    ...yAxis.ticks.map((tick) => renderText(tick, left - 8, yAxis.toPixel(tick) + 4, 'text-anchor="end"')),
    ...xAxis.ticks.map((tick) => renderText(tick, xAxis.toPixel(tick), bottom + 18, centred)),
    renderText(xLabel, (left + right) / 2, HEIGHT - 10, centred),
    renderText(yLabel, -(top + bottom) / 2, 16, `${centred} transform="rotate(-90)"`),
    ...series.map((item) => renderLine(item, getPixels(item))),
    '</svg>\n',
  ].join('\n');
}
