// Runs each benchmark, the soak and the fuzzer for a few seconds. Arguments go to vitest.
import { runCommand, VITEST } from './project.mjs';
import { ensureProgram } from './system-tools.mjs';

// Debian leaves these off an ordinary user's PATH.
process.env.PATH += ':/usr/sbin:/sbin';
ensureProgram('nftables', 'nft', '--version');

// One of them needs the npm registry, and each that opens WebRTC isolates itself.
const [command, ...args] = [...VITEST, '--project=commands', ...process.argv.slice(2)];
process.exitCode = runCommand(command, args) ? 0 : 1;
