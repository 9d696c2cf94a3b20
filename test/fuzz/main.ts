import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { buildSync } from 'esbuild';

const ROUND = { heapMegabytes: 128, cpuSeconds: 90 };

const { rounds, inputs, from } = new Command('npm run fuzz --')
  .description('Feeds mutants of real messages to each decoder, and to whole simulated peers.')
  .option('--rounds <count>', 'how many rounds', Number, 10)
  .option('--inputs <count>', 'for the decoders, in each round; live runs scale with it', Number, 100_000)
  .option('--from <seed>', "the first round's seed", Number, 0)
  .parse()
  .opts();

// Bundled once, so that edits made during a long run do not reach it.
const [bundle] = buildSync({
  entryPoints: [fileURLToPath(new URL('round.ts', import.meta.url))],
  bundle: true,
  platform: 'node',
  format: 'esm',
  write: false,
}).outputFiles;

/** The cap is on processor time, which a busy machine does not use up. */
function runRound(seed) {
  const node = [process.execPath, `--max-old-space-size=${ROUND.heapMegabytes}`, '--input-type=module', '-'];
  return spawnSync('sh', ['-c', `ulimit -t ${ROUND.cpuSeconds} && exec "$@"`, 'sh', ...node, seed, inputs], {
    input: bundle.contents,
    stdio: ['pipe', 'pipe', 'inherit'],
  });
}

const totals = {};
let peakKilobytes = 0;
let failed = 0;
for (let seed = from; seed < from + rounds; seed++) {
  const { status, signal, stdout } = runRound(seed);
  console.error(`Round ${seed}: ${status === 0 ? 'passed' : `failed with ${signal ?? `code ${status}`}`}`);
  if (status !== 0) {
    failed++;
    continue;
  }
  const result = JSON.parse(stdout);
  peakKilobytes = Math.max(peakKilobytes, result.peakKilobytes);
  for (const [name, counts] of Object.entries(result.counts)) {
    const total = (totals[name] ??= {});
    for (const [column, count] of Object.entries(counts)) total[column] = (total[column] ?? 0) + count;
  }
}
console.table(totals);
console.log(`Largest process: ${Math.round(peakKilobytes / 1000)} MB`);
console.log(`${rounds - failed} passed, ${failed} failed`);
process.exitCode = failed > 0 || !(rounds > 0) ? 1 : 0;
