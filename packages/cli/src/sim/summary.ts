/** Describes a run as text, for the terminal and for the report. */
import type { ScenarioResult } from '@aoicast/sim';
import type { Conditions } from './setup.ts';

export type Line = [measure: string, value: string, meaning: string];

function formatNumber(value: number, digits: number, unit = ''): string {
  if (Number.isNaN(value)) return 'n/a';
  return value === Infinity ? 'never' : `${value.toFixed(digits)}${unit}`;
}

export function describeConditions(conditions: Conditions): string[] {
  const { variant, peers, movement, aoiRadius, iaoiRadius, latency, jitterMs, loss } = conditions;
  const { seed, seconds, minAgeSeconds } = conditions;
  const motion =
    'trace' in movement
      ? `from ${movement.trace}, at ${movement.frameRate} frames a second and scale ${movement.scale}`
      : `in ${movement.width} × ${movement.height}, at speed ${movement.speed}, turning every ${movement.turnSeconds} s`;
  const iaoi = iaoiRadius === undefined ? '' : `, IAOI radius ${iaoiRadius}`;
  const delays = latency === undefined ? '20–60 ms one way' : `Round trips from ${latency}`;
  const age = minAgeSeconds > 0 ? `, counting peers at least ${minAgeSeconds} s old` : '';
  return [
    `${peers} simulated peers ${motion}`,
    `Variant ${variant}, AOI radius ${aoiRadius}${iaoi}`,
    `${delays}, ±${jitterMs} ms jitter, ${Number((100 * loss).toPrecision(10))}% loss`,
    `Seed ${seed}, measured for ${seconds} s${age}`,
  ];
}

export function describeResult(result: ScenarioResult): Line[] {
  const { pairs, seen, ghosts, error, upload, packetsPerSecond, links, maxLinks, newLinks, events } = result;
  const lines: Line[] = [
    [
      'seen',
      formatNumber(pairs > 0 ? 100 * seen : NaN, 4, '%'),
      `of ${pairs} sampled pairs within the AOI radius`,
    ],
    ['ghosts', formatNumber(100 * ghosts, 3, '%'), 'of listed peers are far away or long gone'],
    ['error', formatNumber(error, 2), 'from listed position to the truth, 99th percentile'],
    ['upload', formatNumber(upload / 1000, 2, ' kB/s'), 'per peer, in IP bytes, with no game events'],
    ['packets', formatNumber(packetsPerSecond, 0, ' /s'), 'sent per peer'],
    ['links', formatNumber(links, 1), `per peer, and at most ${maxLinks}`],
    ['new links', formatNumber(newLinks, 2, ' /s'), 'per peer, whichever end dialled'],
    ['server', formatNumber(result.serverBytes, 0, ' B/s'), 'per peer, to and from it'],
  ];
  if (!events) return lines;
  return [
    ...lines,
    ['event delay', formatNumber(events.delayMs, 0, ' ms'), 'of reliable events, 95th percentile'],
    ['missed', `${events.missed}`, `of ${events.owed} deliveries owed`],
    ['misordered', `${events.misordered}`, 'deliveries doubled or out of order'],
  ];
}

export function formatTable(lines: Line[]): string {
  const getColumnWidth = (column: 0 | 1): number => Math.max(...lines.map((line) => line[column].length));
  return lines
    .map(
      ([measure, value, meaning]) =>
        `${measure.padEnd(getColumnWidth(0))}  ${value.padStart(getColumnWidth(1))}  ${meaning}`,
    )
    .join('\n');
}
