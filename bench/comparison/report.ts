/** One map's results, as Markdown. */
import { computePercentile } from '../../packages/sim/src/scenarios/statistics.ts';
import { formatMarkdownTable } from '../scenarios/markdown.ts';
import type { Accuracy } from './accuracy.ts';
import type { Replay } from './replay.ts';
import type { RunResult } from './run-workload.ts';
import { AOI_RADIUS, FRAME_MS, type Workload } from './workload.ts';

export type Result = RunResult & Accuracy & { name: string };

const SIMULATOR_TOLERANCE = 0.15;

function formatPercentiles(values: number[], ratio: number, digits = 0): string {
  return [0.5, ratio].map((at) => computePercentile(values, at).toFixed(digits)).join(' / ');
}

const ROWS: Record<string, (result: Result) => string> = {
  'Upload per player, kB/s': ({ upload }) => (upload / 1000).toFixed(2),
  'Packets per player, a second': ({ packets }) => packets.toFixed(1),
  'Links per player': ({ links }) => links.toFixed(1),
  'Neighbours seen': ({ seen }) => `${(100 * seen).toFixed(2)}%`,
  'Position error, median / 99th': ({ errors }) => formatPercentiles(errors, 0.99, 2),
  'Delay of a turn, ms, median / 95th': ({ turnDelaysMs }) => formatPercentiles(turnDelaysMs, 0.95),
  'Delay of an event, ms, median / 95th': ({ eventDelaysMs }) => formatPercentiles(eventDelaysMs, 0.95),
  'Join, ms, median / slowest': ({ joinsMs }) => formatPercentiles(joinsMs, 1),
  'Browser CPU per player, ms/s': ({ browserCpu }) => browserCpu.toFixed(1),
  [`Frames a second, of ${1000 / FRAME_MS}`]: ({ framesPerSecond }) => framesPerSecond.toFixed(1),
  'Server traffic per player, TCP, B/s': ({ serverBytes }) => serverBytes.toFixed(0),
  'Server traffic per player, STUN, B/s': ({ stunBytes }) => stunBytes.toFixed(0),
  'Server CPU, ms/s': ({ serverCpu }) => serverCpu.toFixed(1),
};

function formatTable(heading: string[], rows: string[][]): string {
  return `${formatMarkdownTable(heading, rows)}\n`;
}

export function describeResults(workload: Workload, results: Result[]): string {
  const { name, players, width, height, speed, windowMs } = workload;
  return [
    `## ${name}\n`,
    `${players} players in ${width} × ${height} at speed ${speed}, each with ` +
      `${results[0]?.neighbours.toFixed(1)} others within ${AOI_RADIUS}, measured for ${windowMs / 1000} s.\n`,
    formatTable(
      ['', ...results.map((result) => result.name)],
      Object.entries(ROWS).map(([label, cell]) => [label, ...results.map(cell)]),
    ),
  ].join('\n');
}

export function describeReplay(real: Result, simulated: Replay): string {
  const createRow = (label: string, metric: keyof Replay): string[] => [
    label,
    real[metric].toFixed(1),
    simulated[metric].toFixed(1),
    `${(100 * (simulated[metric] / real[metric] - 1)).toFixed(1)}%`,
  ];
  const agrees = Math.abs(simulated.upload / real.upload - 1) <= SIMULATOR_TOLERANCE;
  return [
    formatTable(
      ['aoicast, per player', 'Chromium', 'Simulated', 'Difference'],
      [
        createRow('Upload, B/s', 'upload'),
        createRow('Packets a second', 'packets'),
        createRow('Links', 'links'),
        createRow('Server traffic, TCP, B/s', 'serverBytes'),
      ],
    ),
    `Simulated upload within ${100 * SIMULATOR_TOLERANCE}% of the kernel's count: ${formatOutcome(agrees)}.\n`,
  ].join('\n');
}

export function describeTarget(
  what: string,
  baselineValue: number,
  aoicastValue: number,
  factor: number,
): string {
  return `${what} is ${(baselineValue / aoicastValue).toFixed(1)} times aoicast's. Target ${factor}: ${formatOutcome(baselineValue >= factor * aoicastValue)}.\n`;
}

function formatOutcome(isMet: boolean): string {
  return isMet ? 'met' : '**missed**';
}
