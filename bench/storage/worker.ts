import { runWorkerCase } from '../scenarios/worker-entry.ts';
import { CASES } from './cases.ts';

export interface Run {
  name: string;
  peers: number;
  /** Several seeds share a process, since starting one costs as much as a small run. */
  seeds: number[];
}

/** A seed that fails is logged, and produces no result. */
await runWorkerCase<Run>(async ({ name, peers, seeds }) => {
  const results: Record<string, number>[] = [];
  for (const seed of seeds) {
    try {
      results.push((await CASES[name]?.run(peers, seed)) ?? {});
    } catch (error) {
      console.error(`${name} with ${peers} peers, seed ${seed}, failed: ${String(error)}`);
    }
  }
  return results;
});
