/** `npm run bench:storage`: benchmarks the spatial index and entities in the simulator. */
import { Argument, Command } from 'commander';
import { parseCommaList, createIntegerParser } from '../../packages/cli/src/flags.ts';
import { formatMarkdownTable } from '../scenarios/markdown.ts';
import { bundleWorker } from '../scenarios/workers.ts';
import { CASES } from './cases.ts';
import type { Run } from './worker.ts';

type Result = Record<string, number>;

const command = new Command('npm run bench:storage --')
  .description('Every figure is simulated. Over several seeds, a figure is given as its minimum and maximum.')
  .addArgument(new Argument('[cases...]', '(default: all)').choices(Object.keys(CASES)))
  .option('--peers <list>', "sizes, between commas (default: the case's own)", (text) =>
    parseCommaList(text).map(createIntegerParser(1, 100_000)),
  )
  .option('--seeds <n>', "how many seeds (default: the case's own)", createIntegerParser(1, 100_000))
  .option('--jobs <n>', 'runs at once', createIntegerParser(1, 256), 1)
  .parse();
const flags = command.opts<{ peers?: number[]; seeds?: number; jobs: number }>();
const worker = await bundleWorker<Run, Result[]>(new URL('worker.ts', import.meta.url));

function formatRange(values: number[]): string {
  const formatFigure = (value: number): string =>
    value.toLocaleString('en', { maximumFractionDigits: value < 100 ? 2 : 0 });
  return [...new Set([Math.min(...values), Math.max(...values)].map(formatFigure))].join(' to ');
}

async function runSeeds(name: string, peers: number, count: number): Promise<Result[]> {
  const seeds = Array.from({ length: count }, (_, i) => i + 1);
  const jobs = Math.min(flags.jobs, count);
  const runs = Array.from({ length: jobs }, (_, job) =>
    worker.run({ name, peers, seeds: seeds.filter((seed) => seed % jobs === job) }),
  );
  const results = (await Promise.all(runs)).flat();
  if (results.length < count) process.exitCode = 1;
  return results;
}

for (const [name, benchmarkCase] of Object.entries(CASES)) {
  if (command.args.length > 0 && !command.args.includes(name)) continue;
  const seeds = flags.seeds ?? benchmarkCase.seeds;
  const rows: (string | number)[][] = [];
  let columns: string[] = [];
  for (const peers of flags.peers ?? benchmarkCase.peers) {
    const results = await runSeeds(name, peers, seeds);
    if (results[0]) columns = Object.keys(results[0]);
    const cells = columns.map((column) =>
      results[0] ? formatRange(results.map((result) => result[column] ?? NaN)) : '',
    );
    rows.push([peers, `${results.length} of ${seeds}`, ...cells]);
  }
  console.log(
    `## ${name}\n\n${benchmarkCase.description}\n\n${formatMarkdownTable(['peers', 'seeds that ran', ...columns], rows)}\n`,
  );
}
