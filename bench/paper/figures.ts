/** The paper's Figs. 4 and 5, as plots and tables. */
import { renderPlot, type Series } from '../../packages/cli/src/sim/plot.ts';
import { formatMarkdownTable } from '../scenarios/markdown.ts';
import type { Experiment, LinkMetrics, Measurement } from './experiment.ts';

const RADII = [0, 10, 20, 30, 40, 50];
const PEER_COUNTS = [100, 500, 1000, 1500];
const SPEEDS = [1, 4, 8, 12];
/** Fig. 4, and the lower half of Fig. 5, are for this many. */
const DEFAULT_PEER_COUNT = 1000;
const RADII_BY_SPEED = [0, 30, 50];

export const EXPERIMENTS: Omit<Experiment, 'settleMs'>[] = PEER_COUNTS.flatMap((peers) =>
  RADII.map((iaoiRadius) => {
    const isSpedUp = peers === DEFAULT_PEER_COUNT && RADII_BY_SPEED.includes(iaoiRadius);
    return { peers, iaoiRadius, speeds: isSpedUp ? SPEEDS : SPEEDS.slice(0, 1) };
  }),
);

type Condition = 'peers' | 'iaoiRadius' | 'speed';

interface Figure {
  file: string;
  title: string;
  /** One line, or row, for each value of this. */
  lines: Condition;
  xAxis: Condition;
  metric: keyof LinkMetrics;
  includes(measurement: Measurement): boolean;
}

const LABELS: Record<Condition | keyof LinkMetrics, string> = {
  peers: 'Peers',
  iaoiRadius: 'IAOI radius',
  speed: 'Speed, in units a cycle',
  mean: 'Mean links',
  max: 'Maximum links',
  newPerCycle: 'New links per peer per cycle',
};

const isSlow = ({ speed }: Measurement): boolean => speed === SPEEDS[0];
const BY_RADIUS = { lines: 'peers', xAxis: 'iaoiRadius', includes: isSlow } as const;

export const FIGURES: Figure[] = [
  { ...BY_RADIUS, file: 'mean-links-by-radius.svg', title: 'Mean links, by peers', metric: 'mean' },
  { ...BY_RADIUS, file: 'max-links-by-radius.svg', title: 'Maximum links, by peers', metric: 'max' },
  {
    file: 'mean-links-by-peers.svg',
    title: 'Mean links, by IAOI radius',
    lines: 'iaoiRadius',
    xAxis: 'peers',
    metric: 'mean',
    includes: isSlow,
  },
  {
    file: 'new-links-by-speed.svg',
    title: `New links of ${DEFAULT_PEER_COUNT} peers, by IAOI radius`,
    lines: 'iaoiRadius',
    xAxis: 'speed',
    metric: 'newPerCycle',
    includes: ({ peers, iaoiRadius }) => peers === DEFAULT_PEER_COUNT && RADII_BY_SPEED.includes(iaoiRadius),
  },
];

function getValues(measurements: Measurement[], condition: Condition): number[] {
  return [...new Set(measurements.map((measurement) => measurement[condition]))].sort((a, b) => a - b);
}

function groupLines(
  { lines, xAxis, includes }: Figure,
  measurements: Measurement[],
): [name: string, line: Measurement[]][] {
  const included = measurements.filter(includes).sort((a, b) => a[xAxis] - b[xAxis]);
  return getValues(included, lines).map((value) => [
    `${value}`,
    included.filter((measurement) => measurement[lines] === value),
  ]);
}

export function renderFigure(figure: Figure, measurements: Measurement[]): string {
  const { title, xAxis, metric } = figure;
  const series = groupLines(figure, measurements).flatMap(([name, line], colour): Series[] => [
    {
      name,
      colour,
      style: 'marked',
      points: line.map((measurement) => [measurement[xAxis], measurement.simulated[metric]]),
    },
    {
      colour,
      style: 'dashed',
      points: line.map((measurement) => [measurement[xAxis], measurement.exact[metric]]),
    },
  ]);
  return renderPlot({
    title: `${title} (dashed: exact)`,
    xLabel: LABELS[xAxis],
    yLabel: LABELS[metric],
    series,
  });
}

export function renderTable(figure: Figure, measurements: Measurement[]): string {
  const { lines, xAxis, metric, includes } = figure;
  function formatCell({ simulated, exact }: Measurement): string {
    const percent = 100 * (simulated[metric] / exact[metric] - 1);
    return `${simulated[metric].toFixed(2)} / ${exact[metric].toFixed(2)} (${percent < 0 ? '' : '+'}${percent.toFixed(1)}%)`;
  }
  const table = formatMarkdownTable(
    [
      `${LABELS[lines]} ↓, ${LABELS[xAxis]} →`,
      ...getValues(measurements.filter(includes), xAxis).map(String),
    ],
    groupLines(figure, measurements).map(([name, line]) => [name, ...line.map(formatCell)]),
  );
  return `### ${LABELS[metric]}: simulated / exact\n\n${table}`;
}
