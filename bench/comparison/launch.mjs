// Installs what the benchmark needs, then runs it in a network namespace from which nothing can leave.
import { ensureIsolationWorks, wrapInNewNamespace } from '../../scripts/isolation.mjs';
import { fail, isRunnable, runCommand } from '../../scripts/project.mjs';
import { ensureChromium, ensureIproute, findChromium } from '../../scripts/system-tools.mjs';

if (process.platform !== 'linux' || !isRunnable('nft', '--version'))
  fail('This benchmark counts bytes with the `nft` command. Run it on Linux, with nftables installed.');
// The counters would include all other traffic of the machine, so the namespace is required.
delete process.env.AOICAST_TEST_NETWORK;
ensureChromium();
process.env.CHROME_PATH = findChromium();
ensureIproute();
ensureIsolationWorks();

const flags = [
  '--prefix=bench/comparison',
  '--ignore-scripts',
  '--no-audit',
  '--no-fund',
  '--loglevel=error',
];
if (!runCommand('npm', ['ci', ...flags])) fail('Could not install the other libraries: see above.');

const main = [
  process.execPath,
  '--conditions=aoicast-source',
  'bench/comparison/main.ts',
  ...process.argv.slice(2),
];
const [command, ...args] = wrapInNewNamespace(main);
process.exitCode = runCommand(command, args) ? 0 : 1;
