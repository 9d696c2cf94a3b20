// Runs twelve players in Chromium for 20 minutes, or for as many as the one argument says.
import { ensureIsolationWorks, wrapInNewNamespace } from './isolation.mjs';
import { fail, runCommand, VITEST } from './project.mjs';
import { ensureChromium, ensureIproute } from './system-tools.mjs';

const [minutes = '20'] = process.argv.slice(2);
if (!/^\d+$/.test(minutes) || Number(minutes) < 4)
  fail('Usage: npm run soak:browser -- [MINUTES, at least 4]');
if (process.platform !== 'linux') fail("This reads the browser's memory from /proc, which only Linux has.");

ensureChromium();
ensureIproute();
ensureIsolationWorks();

process.env.SOAK_MINUTES = minutes;
const [command, ...args] = wrapInNewNamespace([...VITEST, '--project=long', '--disableConsoleIntercept']);
process.exitCode = runCommand(command, args) ? 0 : 1;
