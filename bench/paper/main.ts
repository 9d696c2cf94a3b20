/** `npm run bench:paper`: the experiments of Genovali and Ricci's AOI-cast paper, on the real protocol. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import pLimit from 'p-limit';
import { createIntegerParser } from '../../packages/cli/src/flags.ts';
import { bundleWorker } from '../scenarios/workers.ts';
import { AOI_RADIUS, CYCLE_MS, type Experiment, type Measurement } from './experiment.ts';
import { EXPERIMENTS, FIGURES, renderFigure, renderTable } from './figures.ts';

const PLOTS_DIRECTORY = fileURLToPath(new URL('../../docs/plots', import.meta.url));

const { jobs, settle, maxPeers, output } = new Command('npm run bench:paper --')
  .description('write the plots in docs/plots, and print their figures as Markdown')
  .option('--jobs <n>', 'how many worlds run at once', createIntegerParser(1, 256), 1)
  .option('--settle <s>', 'time from the last join to the first sample', createIntegerParser(1, 600), 8)
  .option('--max-peers <n>', 'skip the larger worlds', createIntegerParser(100), Infinity)
  .option('--output <directory>', 'where the plots are written', PLOTS_DIRECTORY)
  .parse()
  .opts<{ jobs: number; settle: number; maxPeers: number; output: string }>();

const worker = await bundleWorker<Experiment, Measurement[]>(new URL('worker.ts', import.meta.url));
const measurements: Measurement[] = [];
async function run(experiment: (typeof EXPERIMENTS)[number]): Promise<void> {
  const startMs = performance.now();
  measurements.push(...(await worker.run({ ...experiment, settleMs: 1000 * settle })));
  const seconds = ((performance.now() - startMs) / 1000).toFixed(0);
  console.error(`${experiment.peers} peers, IAOI radius ${experiment.iaoiRadius}: ${seconds} s`);
}
const limit = pLimit(jobs);
await Promise.all(
  EXPERIMENTS.filter(({ peers }) => peers <= maxPeers).map((experiment) => limit(run, experiment)),
);

console.log(`In 800 × 600, with an AOI radius of ${AOI_RADIUS} and a cycle of ${CYCLE_MS} ms.`);
mkdirSync(output, { recursive: true });
for (const figure of FIGURES) {
  writeFileSync(join(output, figure.file), renderFigure(figure, measurements));
  // Its figures are those of the first table, transposed.
  if (figure.xAxis !== 'peers') console.log(`\n${renderTable(figure, measurements)}`);
}
