/** Runs each case in a process of its own, so that none inherits another's heap or compiled code. */
import { fork } from 'node:child_process';
import { createHash } from 'node:crypto';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir, totalmem } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';

const HEAP_MB = Math.floor((0.75 * totalmem()) / 2 ** 20);

export interface Worker<Case, Result> {
  /** A hash of the bundle. */
  build: string;
  /** A case that is not timed gets a larger young generation, which makes it a third quicker. */
  run(benchCase: Case, isTimed?: boolean): Promise<Result>;
}

/** Bundles once, so that edits made during a long run do not affect it. `entry` calls `runWorkerCase`. */
export async function bundleWorker<Case, Result>(entry: URL): Promise<Worker<Case, Result>> {
  const directory = mkdtempSync(join(tmpdir(), 'aoicast-bench-'));
  process.once('exit', () => rmSync(directory, { recursive: true }));
  const outfile = join(directory, 'worker.mjs');
  await build({
    entryPoints: [fileURLToPath(entry)],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
  });
  return {
    build: createHash('sha256').update(readFileSync(outfile)).digest('hex').slice(0, 8),
    async run(benchCase, isTimed = false) {
      const child = fork(outfile, [JSON.stringify(benchCase)], {
        execArgv: [
          '--expose-gc',
          `--max-old-space-size=${HEAP_MB}`,
          ...(isTimed ? [] : ['--max-semi-space-size=128']),
        ],
        serialization: 'advanced',
      });
      let result: Result | undefined;
      child.once('message', (message) => (result = message as Result));
      await once(child, 'close');
      if (result !== undefined) return result;
      throw new Error(`its process ended with ${child.signalCode ?? `code ${child.exitCode}`}`);
    },
  };
}
