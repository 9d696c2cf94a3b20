// Installs the npm packages if there are none, or if the lock file has changed since.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { fail, ROOT, runCommand } from './project.mjs';

const getModifiedAtMs = (path) => statSync(join(ROOT, path), { throwIfNoEntry: false })?.mtimeMs ?? 0;

// npm writes its own copy of the lock file at about the moment that it writes the project's.
const SAME_INSTALL_MS = 5000;

if (
  getModifiedAtMs('package-lock.json') >
  getModifiedAtMs('node_modules/.package-lock.json') + SAME_INSTALL_MS
) {
  // No dependency needs its install script, and this package's would build twice.
  const flags = ['--include=dev', '--ignore-scripts', '--no-save', '--no-audit', '--no-fund'];
  if (!runCommand('npm', ['install', ...flags])) fail('Could not install the npm packages: see above.');
}
