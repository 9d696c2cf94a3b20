import { computePercentile } from '@aoicast/sim/scenarios/statistics';
import { Command } from 'commander';
import pLimit from 'p-limit';
import { bundleWorker } from '../../bench/scenarios/workers.ts';
import { range } from '../sim/fixtures.ts';
import { runSeed } from './run-seed.ts';

const SEEDS_PER_PROCESS = 125;

const { seeds, from, jobs, replay } = new Command('npm run soak --')
  .description('Runs simulated worlds through random faults, and checks every invariant throughout.')
  .option('--seeds <count>', 'how many seeds', Number, 1000)
  .option('--from <seed>', 'the first seed', Number, 0)
  .option('--jobs <count>', 'processes at a time', Number, 2)
  .option('--replay <seed>', 'run one seed, and print its faults and violations', Number)
  .parse()
  .opts();

async function runSoak() {
  const worker = await bundleWorker(new URL('worker.ts', import.meta.url));
  const all = range(seeds, (i) => from + i);
  const batches = range(Math.ceil(seeds / SEEDS_PER_PROCESS), () => all.splice(0, SEEDS_PER_PROCESS));
  const outcomes = [];
  let cpuMs = 0;
  async function runBatch(batch) {
    const result = await worker.run(batch);
    for (const { seed, violations } of result.outcomes)
      if (violations.length > 0) console.log(`Seed ${seed}: ${violations[0]}`);
    outcomes.push(...result.outcomes);
    cpuMs += result.cpuMs;
    console.error(`${outcomes.length} of ${seeds}`);
  }
  const limit = pLimit(jobs);
  await Promise.all(batches.map((batch) => limit(runBatch, batch)));
  printMetrics(
    outcomes.filter(({ checkCounts }) => checkCounts),
    cpuMs,
  );
  return outcomes;
}

function printMetrics(outcomes, cpuMs) {
  const total = (name) => outcomes.reduce((sum, { checkCounts }) => sum + checkCounts[name], 0);
  const peak = (name) => Math.max(...outcomes.map(({ peaks }) => peaks[name]));
  const healing = outcomes.map(({ recoveryMs }) => recoveryMs / 1000);
  const [median, p99] = [0.5, 0.99].map((ratio) => computePercentile(healing, ratio));
  const counts = Object.keys(outcomes[0]?.checkCounts ?? {}).map((name) => `${total(name)} ${name}`);
  console.log(`Checked: ${counts.join(', ')}`);
  console.log(`Healing: median ${median} s, 99th percentile ${p99} s, worst ${Math.max(...healing)} s`);
  console.log(`Most for one peer: ${peak('links')} links, ${Math.round(peak('bytes') / 1000)} kB`);
  console.log(`Processor time: ${Math.round(cpuMs / outcomes.length)} ms a seed`);
}

async function replaySeed() {
  const outcome = await runSeed(replay, console.log);
  console.log(outcome);
  return [outcome];
}

const outcomes = await (replay === undefined ? runSoak() : replaySeed());
const failed = outcomes.filter(({ violations }) => violations.length > 0).length;
console.log(`${outcomes.length - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 || outcomes.length === 0 ? 1 : 0;
