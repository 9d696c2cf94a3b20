// Runs the tests that need NATs, a TURN relay, Firefox or a skewed clock. Arguments go to vitest.
import { ensureIsolationWorks, wrapInNewNamespace } from './isolation.mjs';
import { fail, runCommand, VITEST } from './project.mjs';
import { ensureChromium, ensureCoturn, ensureIproute, ensureProgram } from './system-tools.mjs';

if (process.platform !== 'linux') fail('These tests build networks out of namespaces, which only Linux has.');
// They change routes and firewalls, so the namespace is required.
delete process.env.AOICAST_TEST_NETWORK;
// Debian leaves these off an ordinary user's PATH.
process.env.PATH += ':/usr/sbin:/sbin';

ensureChromium();
ensureIproute();
ensureProgram('nftables', 'nft', '--version');
ensureCoturn();
ensureProgram('firefox-esr', 'firefox-esr', '--version');
ensureProgram('faketime', 'faketime', '--version');
ensureIsolationWorks();

const [command, ...args] = wrapInNewNamespace([
  ...VITEST,
  '--project=network',
  '--reporter=verbose',
  ...process.argv.slice(2),
]);
process.exitCode = runCommand(command, args) ? 0 : 1;
