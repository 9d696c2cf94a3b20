// Runs the tests on what is in dist/. Arguments go to vitest: `npm test -- timer` runs the matching files.
import { ensureIsolationWorks, wrapInNewNamespace, needsIsolation } from './isolation.mjs';
import { runCommand, VITEST } from './project.mjs';
import { ensureChromium, ensureIproute, ensureRedis } from './system-tools.mjs';

ensureChromium();
ensureRedis();
if (needsIsolation()) {
  ensureIproute();
  ensureIsolationWorks();
}

const filters = process.argv.slice(2);
const vitest = [...VITEST, ...filters];
// A filter may well match files in only one of the two runs.
if (filters.length > 0) vitest.push('--passWithNoTests');

const runs = [
  wrapInNewNamespace([...vitest, '--project=quick', '--project=slow', '--project=integration']),
  // These need the npm registry, and isolate what they start themselves.
  [...vitest, '--project=package'],
];
const passed = runs.map(([command, ...args]) => runCommand(command, args));
process.exitCode = passed.includes(false) ? 1 : 0;
