/** The scenes' results as Markdown: aoicast against the targets, and every variant side by side. */
import { SCENARIOS } from '@aoicast/sim/scenarios/scenario';
import { computeMean } from '@aoicast/sim/scenarios/statistics';
import { VARIANTS } from '@aoicast/sim/scenarios/variants';
import type { ResultByKind } from './cases.ts';
import { createFixedFormat, formatAgainstTarget, type Format } from './format.ts';
import { formatMarkdownTable } from './markdown.ts';
import type { CaseResult } from './results.ts';
import { COMMON_TARGETS, SCENARIO_TARGETS, type ScenarioTargets } from './targets.ts';

type Run = CaseResult<'scene'>;
type Measure = keyof ScenarioTargets | keyof typeof COMMON_TARGETS | 'links';

interface Column {
  title: string;
  format: Format;
  bound?: '≥';
  /** NaN when it was not measured. `direct` is direct's result for the same scene and seed. */
  getValue(result: ResultByKind['scene'], direct: ResultByKind['scene'] | undefined): number;
}

const COLUMNS: Record<Measure, Column> = {
  seen: { title: 'Seen', format: createFixedFormat(4, '%', 100), bound: '≥', getValue: ({ seen }) => seen },
  error: { title: 'Error', format: createFixedFormat(2), getValue: ({ error }) => error },
  upload: { title: 'Upload, kB/s', format: createFixedFormat(1, '', 1e-3), getValue: ({ upload }) => upload },
  gain: {
    title: "Direct's upload ÷ this",
    format: createFixedFormat(2),
    bound: '≥',
    getValue: ({ upload }, direct) => (direct?.upload ?? NaN) / upload,
  },
  newLinks: {
    title: 'New links a second',
    format: createFixedFormat(2),
    getValue: ({ newLinks }) => newLinks,
  },
  delayMs: {
    title: 'Event delay, ms',
    format: createFixedFormat(0),
    getValue: ({ events }) => events?.delayMs ?? NaN,
  },
  ghosts: { title: 'Ghosts', format: createFixedFormat(3, '%', 100), getValue: ({ ghosts }) => ghosts },
  links: { title: 'Links', format: createFixedFormat(1), getValue: ({ links }) => links },
  maxLinks: { title: 'Most links', format: createFixedFormat(0), getValue: ({ maxLinks }) => maxLinks },
  faultyEvents: {
    title: 'Events missed or misordered',
    format: createFixedFormat(0),
    getValue: ({ events }) => (events ? events.missed + events.misordered : NaN),
  },
};

const MEASURES = Object.keys(COLUMNS) as Measure[];
/** A mean over seeds would hide a breach of these. */
const WORST_OF_SEEDS: Measure[] = ['maxLinks', 'faultyEvents'];

export function formatScenarioTables(runs: Run[]): string[] {
  const filterRuns = (scene: string, variant: string): Run[] =>
    runs.filter((run) => run.case.scene === scene && run.case.variant === variant);

  function aggregate(group: Run[], measure: Measure): number {
    const values = group
      .map(({ case: { scene, seed }, result }) => {
        const direct = filterRuns(scene, 'direct').find((run) => run.case.seed === seed);
        return COLUMNS[measure].getValue(result, direct?.result);
      })
      .filter((value) => !Number.isNaN(value));
    return WORST_OF_SEEDS.includes(measure) && values.length > 0 ? Math.max(...values) : computeMean(values);
  }

  function formatTargetTable(measures: Measure[]): string {
    const rows = Object.entries(SCENARIO_TARGETS).flatMap(([scene, own]) => {
      const targets: Partial<Record<Measure, number>> = { ...own, ...COMMON_TARGETS };
      const group = filterRuns(scene, 'aoicast');
      const cells = measures.map((measure) => {
        const { bound = '≤', format } = COLUMNS[measure];
        return formatAgainstTarget(aggregate(group, measure), bound, targets[measure], format);
      });
      return group.length > 0 ? [[scene, group.length, ...cells]] : [];
    });
    return formatMarkdownTable(
      ['Scene', 'Seeds', ...measures.map((measure) => COLUMNS[measure].title)],
      rows,
    );
  }

  const sideBySide = Object.keys(SCENARIOS).flatMap((scene) =>
    Object.keys(VARIANTS).flatMap((variant) => {
      const group = filterRuns(scene, variant);
      const cells = MEASURES.map((measure) => COLUMNS[measure].format(aggregate(group, measure)));
      return group.length > 0 ? [[scene, variant, group.length, ...cells]] : [];
    }),
  );
  return [
    '### Against the targets',
    'Means over the seeds. Most links and missed events are those of the worst seed.',
    formatTargetTable(['seen', 'error', 'upload', 'gain', 'newLinks', 'delayMs']),
    formatTargetTable(['ghosts', 'maxLinks', 'faultyEvents']),
    '### Variants',
    formatMarkdownTable(
      ['Scene', 'Variant', 'Seeds', ...MEASURES.map((name) => COLUMNS[name].title)],
      sideBySide,
    ),
  ];
}
