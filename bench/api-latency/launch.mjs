// Runs the benchmark in a network namespace from which nothing can leave.
import { ensureIsolationWorks, wrapInNewNamespace, needsIsolation } from '../../scripts/isolation.mjs';
import { runCommand } from '../../scripts/project.mjs';
import { ensureChromium, ensureIproute, findChromium } from '../../scripts/system-tools.mjs';

ensureChromium();
process.env.CHROME_PATH = findChromium();
if (needsIsolation()) {
  ensureIproute();
  ensureIsolationWorks();
}

const main = [
  process.execPath,
  '--conditions=aoicast-source',
  'bench/api-latency/main.ts',
  ...process.argv.slice(2),
];
const [command, ...args] = wrapInNewNamespace(main);
process.exitCode = runCommand(command, args) ? 0 : 1;
