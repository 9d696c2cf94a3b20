// What the project's scripts share. It imports no package, as it runs before any is installed.
import { spawnSync } from 'node:child_process';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const ROOT = fileURLToPath(new URL('..', import.meta.url));
export const VITEST = [process.execPath, join(ROOT, 'node_modules/vitest/vitest.mjs'), 'run'];

/** Runs a command in the project's root, showing its output, and returns whether it succeeded. */
export function runCommand(command, args, options) {
  // On Windows, npm and npx are batch files.
  const shell = process.platform === 'win32' && /^np[mx]$/.test(command);
  return spawnSync(command, args, { cwd: ROOT, stdio: 'inherit', shell, ...options }).status === 0;
}

export function isRunnable(command, ...args) {
  return runCommand(command, args, { stdio: 'ignore' });
}

export function fail(message) {
  console.error(message);
  process.exit(1);
}
