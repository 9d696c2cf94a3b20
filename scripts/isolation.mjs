// WebRTC probes every network that it can see. On Linux, tests run in a namespace with no route out.
import { fail, isRunnable } from './project.mjs';

/** The machine's address inside, from a range reserved for examples (RFC 5737). */
export const ISOLATED_ADDRESS = '192.0.2.1';

// Browsers gather no candidates without a default route over an interface other than loopback. A veth pair with
// an unconnected end provides one.
const NETWORK_COMMANDS = `
link set lo up
link add cable type veth peer name unconnected
address add ${ISOLATED_ADDRESS}/24 dev cable
link set cable addrgenmode none up
link set unconnected addrgenmode none up
route add default dev cable`;

const UNSHARE = ['unshare', '--net', '--map-root-user'];

/** AOICAST_TEST_NETWORK is `wrapInNewNamespace` inside, and `host` where the user has chosen to do without. */
export function needsIsolation() {
  return process.platform === 'linux' && !['isolated', 'host'].includes(process.env.AOICAST_TEST_NETWORK);
}

/** The command and arguments that run `argv` in a fresh network namespace, under the same process id. */
export function wrapInNewNamespace(argv) {
  if (!needsIsolation()) return argv;
  const enter = 'echo "$0" | ip -batch - && AOICAST_TEST_NETWORK=isolated exec "$@"';
  return [...UNSHARE, 'sh', '-c', enter, NETWORK_COMMANDS, ...argv];
}

/** Like `wrapInNewNamespace`, in the namespace that it created for the process `pid`. */
export function wrapInNamespaceOf(pid, argv) {
  if (!needsIsolation()) return argv;
  return ['nsenter', `--target=${pid}`, '--user', '--net', '--preserve-credentials', ...argv];
}

export function ensureIsolationWorks() {
  if (isRunnable(...wrapInNewNamespace(['true']))) return;
  fail(
    `Could not make a network namespace with \`${UNSHARE.join(' ')}\`. Allow unprivileged user namespaces, ` +
      "or set AOICAST_TEST_NETWORK=host to let the tests use this machine's own network.",
  );
}
