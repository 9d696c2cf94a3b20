/**
 * A computer behind a router, each a network namespace. The tests' own namespace plays the Internet:
 *
 *     computer 10.0.n.2 ── 10.0.n.1 router 198.51.100.n ── Internet, and the servers at 192.0.2.1
 */
import { execFileSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { ISOLATED_ADDRESS } from '../../scripts/isolation.mjs';
import { startProcess } from '../harness/processes.ts';

/** How a router treats outbound and unsolicited inbound packets. */
const NATS = {
  /** Everything is passed on to the computer, so anyone can link to it. */
  open: (computer) => ({ out: 'masquerade', inbound: `iifname wan dnat to ${computer}` }),
  /** A home router: one public port for each socket, open only to those that it has sent to. */
  'port-preserving': () => ({ out: 'masquerade', inbound: '' }),
  /** A new public port for each destination, so the one that STUN saw is of no use. */
  symmetric: () => ({ out: 'masquerade fully-random', inbound: '' }),
};

const NUMBERS_PER_WORKER = 60;
let numbersTaken = 0;

/** Test files run side by side, on one Internet. */
export function allocateNumber() {
  return 1 + (process.env.VITEST_POOL_ID % 4) * NUMBERS_PER_WORKER + (numbersTaken++ % NUMBERS_PER_WORKER);
}

const runShell = (script, launcher = []) => {
  const [command, ...args] = [...launcher, 'sh', '-ec', script];
  return execFileSync(command, args, { encoding: 'utf8' });
};

/** It lasts until the test ends, and its interfaces and routes are deleted with it. */
export async function addNamespace() {
  const holder = startProcess([
    'unshare',
    '--net',
    'sh',
    '-c',
    'ip link set lo up && echo ready && exec cat',
  ]);
  await holder.printed(/ready/);
  const launcher = ['nsenter', `--target=${holder.child.pid}`, '--net'];
  return { pid: holder.child.pid, launcher, run: (script) => runShell(script, launcher) };
}

export async function addNatHost(nat: keyof typeof NATS) {
  if (process.env.AOICAST_TEST_NETWORK !== 'isolated')
    throw new Error('This test changes routes and firewalls: run it with `npm run test:network`.');
  writeFileSync('/proc/sys/net/ipv4/ip_forward', '1');
  const [computer, router] = await Promise.all([addNamespace(), addNamespace()]);
  const interfaceName = `home${router.pid}`;
  runShell(
    `ip link add ${interfaceName} type veth peer name wan netns ${router.pid}; ip link set ${interfaceName} up`,
  );
  router.run(`
    echo 1 > /proc/sys/net/ipv4/ip_forward
    ip link add lan type veth peer name eth netns ${computer.pid}
    ip link set wan up; ip link set lan up`);
  computer.run('ip link set eth addrgenmode none up');

  const home = {
    /** The command that runs another on the computer. */
    launcher: computer.launcher,
    publicAddress: '',
    privateAddress: '',

    /** Gives the router a new public address, as a provider may at any time. The computer is not told. */
    changePublicAddress() {
      home.publicAddress = `198.51.100.${allocateNumber()}`;
      runShell(
        `ip -4 route flush dev ${interfaceName}; ip route replace ${home.publicAddress} dev ${interfaceName}`,
      );
      router.run(`
        ip -4 address flush dev wan; ip address add ${home.publicAddress} dev wan
        ip route replace default via ${ISOLATED_ADDRESS} dev wan onlink`);
    },

    /** Changes both addresses, as going from one Wi-Fi network to another does. */
    changeNetwork() {
      home.changePublicAddress();
      const subnet = `10.0.${allocateNumber()}`;
      home.privateAddress = `${subnet}.2`;
      const { out, inbound } = NATS[nat](home.privateAddress);
      router.run(`
        ip -4 address flush dev lan; ip address add ${subnet}.1/24 dev lan
        nft 'flush ruleset; table ip router {
          chain out { type nat hook postrouting priority srcnat; oifname wan ${out}; }
          chain inbound { type nat hook prerouting priority dstnat; ${inbound}; }
          chain own { type filter hook input priority filter; policy drop; }
          chain firewall { type filter hook forward priority filter; }
        }'`);
      computer.run(`
        ip -4 address flush dev eth; ip address add ${home.privateAddress}/24 dev eth
        ip route replace default via ${subnet}.1`);
    },

    /** Replaces the nftables rules for what passes the router, either way. */
    filter(...rules: string[]) {
      const added = rules.map((rule) => `add rule ip router firewall ${rule}`);
      router.run(`nft '${['flush chain ip router firewall', ...added].join('; ')}'`);
    },

    /** The packets that each `counter` among those rules has seen. */
    counts: () =>
      [...router.run('nft list chain ip router firewall').matchAll(/packets (\d+)/g)].map(([, n]) =>
        Number(n),
      ),

    /** Slows what the computer receives, behind a queue of 100 ms. */
    throttle: (rate: string) =>
      router.run(`tc qdisc add dev lan root tbf rate ${rate} burst 32k latency 100ms`),
  };
  home.changeNetwork();
  return home;
}
