/** Whatever results there are, as Markdown. */
import { computeMean, computePercentile } from '@aoicast/sim/scenarios/statistics';
import type { Kind, ResultByKind } from './cases.ts';
import { createFixedFormat, formatAgainstTarget, UNMEASURED } from './format.ts';
import { formatMarkdownTable } from './markdown.ts';
import { filterByKind, type CaseResult } from './results.ts';
import type { InnerCost } from './scaling.ts';
import { formatScenarioTables } from './scenario-tables.ts';
import {
  MAX_FRAME_MS,
  MAX_GROWTH,
  MAX_HEAP_BYTES,
  MAX_JOIN_MS,
  MAX_SERVER_BYTES,
  MAX_SLOWDOWN,
  MAX_TICK_MS,
} from './targets.ts';

export function formatReport(results: CaseResult[]): string {
  if (results.length === 0) return 'There are no results yet.';
  const builds = new Set(results.map(({ build }) => build)).size;
  const seconds = [...new Set(results.map((benchCase) => benchCase.case.seconds))].join(' or ');
  const hasResults = (...kinds: Kind[]): boolean =>
    results.some((benchCase) => kinds.includes(benchCase.case.kind));
  return [
    `Simulated, and measured for ${seconds} s.`,
    builds > 1 ? `**These come from ${builds} different builds.** \`--fresh\` runs cases again.` : [],
    hasResults('scene') ? formatScenarioTables(filterByKind(results, 'scene')) : [],
    hasResults('flat') ? formatScaling(filterByKind(results, 'flat')) : [],
    hasResults('ticks', 'pace', 'frames') ? formatProcessorTime(results) : [],
    hasResults('join') ? formatJoinTime(filterByKind(results, 'join')) : [],
    hasResults('server') ? formatServerTraffic(filterByKind(results, 'server')) : [],
  ]
    .flat()
    .join('\n\n');
}

function formatScaling(runs: CaseResult<'flat'>[]): string[] {
  const sizes = [...new Set(runs.map((run) => run.case.peers))].sort((a, b) => a - b);
  const getMeanAt = (peers: number | undefined, name: keyof InnerCost): number =>
    computeMean(runs.filter((run) => run.case.peers === peers).map(({ result }) => result[name]));
  const formatGrowth = (peers: number, name: keyof InnerCost): string =>
    peers === sizes[0]
      ? UNMEASURED
      : formatAgainstTarget(
          getMeanAt(peers, name) / getMeanAt(sizes[0], name) - 1,
          '≤',
          MAX_GROWTH,
          createFixedFormat(1, '%', 100),
        );
  return [
    "### Flat cost, at walk's density",
    'For each peer that is two radii from every wall.',
    formatMarkdownTable(
      ['Peers', 'Counted', 'Upload, kB/s', 'Growth', 'Links', 'Growth', 'Heap, kB', 'Growth'],
      sizes.map((peers) => [
        peers,
        getMeanAt(peers, 'innerPeers').toFixed(0),
        (getMeanAt(peers, 'upload') / 1000).toFixed(1),
        formatGrowth(peers, 'upload'),
        getMeanAt(peers, 'links').toFixed(1),
        formatGrowth(peers, 'links'),
        formatAgainstTarget(
          getMeanAt(peers, 'heapBytes'),
          '≤',
          MAX_HEAP_BYTES,
          createFixedFormat(0, '', 1e-3),
        ),
        formatGrowth(peers, 'heapBytes'),
      ]),
    ),
  ];
}

function formatProcessorTime(results: CaseResult[]): string[] {
  const getMean = <K extends Kind>(kind: K, read: (result: ResultByKind[K]) => number): number =>
    computeMean(filterByKind(results, kind).map(({ result }) => read(result)));
  const tickMs = getMean('ticks', ({ protocolMs }) => protocolMs);
  const slowdown = getMean('pace', (pace) => pace.slowdown);
  const frameMs = getMean('frames', ({ meanMs }) => meanMs);
  const positions = createFixedFormat(0)(getMean('frames', (frames) => frames.positions));
  const ms = createFixedFormat(3, ' ms');
  return [
    '### Processor time',
    formatMarkdownTable(
      ['Measure', 'Figure'],
      [
        ['Protocol, per peer per 100 ms in walk', formatAgainstTarget(tickMs, '≤', MAX_TICK_MS, ms)],
        ['The same with the simulator and the stopwatch', ms(getMean('ticks', ({ wholeMs }) => wholeMs))],
        [
          'Signature checks in that time, not timed',
          createFixedFormat(2)(getMean('ticks', (cost) => cost.verifications)),
        ],
        [
          'Wall time for a virtual second of 300 peers',
          formatAgainstTarget(slowdown, '≤', MAX_SLOWDOWN, createFixedFormat(2, ' s')),
        ],
        [
          `\`move()\` and reading ${positions} positions, mean`,
          formatAgainstTarget(frameMs, '≤', MAX_FRAME_MS, ms),
        ],
        ['The same, 99th percentile', ms(getMean('frames', ({ p99Ms }) => p99Ms))],
      ],
    ),
  ];
}

function formatJoinTime(runs: CaseResult<'join'>[]): string[] {
  const timesMs = runs.flatMap(({ result }) => result.timesMs);
  const formatCell = (ratio: number): string =>
    formatAgainstTarget(computePercentile(timesMs, ratio), '≤', MAX_JOIN_MS, createFixedFormat(0, ' ms'));
  return [
    '### From the join call to seeing 99% of the AOI, in walk',
    formatMarkdownTable(['Joiners', 'Median', 'Worst'], [[timesMs.length, formatCell(0.5), formatCell(1)]]),
  ];
}

function formatServerTraffic(runs: CaseResult<'server'>[]): string[] {
  const rows = runs.map(({ case: { scene, peers, seed }, result }) => [
    scene,
    peers,
    seed,
    formatAgainstTarget(result.serverBytes, '≤', MAX_SERVER_BYTES, createFixedFormat(0)),
  ]);
  return [
    '### To and from the server, for each peer',
    formatMarkdownTable(['Scene', 'Peers', 'Seed', 'B/s'], rows),
  ];
}
