import { runWorkerCase } from '../../bench/scenarios/worker-entry.ts';
import { runSeed } from './run-seed.ts';

await runWorkerCase(async (seeds) => {
  const outcomes = [];
  for (const seed of seeds) {
    outcomes.push(await runSeed(seed).catch((error) => ({ seed, violations: [error.stack] })));
  }
  return { outcomes, cpuMs: (process.cpuUsage().user + process.cpuUsage().system) / 1000 };
});
