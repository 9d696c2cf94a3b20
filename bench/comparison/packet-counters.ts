/** IP packets as the kernel counts them, in this process's own network namespace. */
import { execFileSync } from 'node:child_process';

export const SERVER_PORT = 8080;

export interface Count {
  bytes: number;
  packets: number;
}

export type Counts = Record<'betweenPlayers' | 'toServer' | 'fromServer' | 'toStun' | 'fromStun', Count>;

// `aoicast serve` answers STUN on its own port, and is asked for every new link.
// What players send each other stays on loopback. The rest of UDP is the browser's own lookups.
const RULES = `
table inet bench {
  counter betweenPlayers {}
  counter toServer {}
  counter fromServer {}
  counter toStun {}
  counter fromStun {}
  chain output {
    type filter hook output priority 0;
    udp dport ${SERVER_PORT} counter name toStun accept
    udp sport ${SERVER_PORT} counter name fromStun accept
    oif lo meta l4proto udp udp dport != { 53, 5353 } counter name betweenPlayers
    tcp dport ${SERVER_PORT} counter name toServer
    tcp sport ${SERVER_PORT} counter name fromServer
  }
}`;

export function startCounting(): void {
  if (process.env.AOICAST_TEST_NETWORK !== 'isolated')
    throw new Error('This needs a network of its own: run it with `npm run bench:comparison`.');
  execFileSync('nft', [RULES]);
}

/** Returns what was counted since the last call. */
export function takeCounts(): Counts {
  const json = execFileSync('nft', ['--json', 'reset', 'counters'], { encoding: 'utf8' });
  const { nftables } = JSON.parse(json) as { nftables: { counter?: Count & { name: string } }[] };
  return Object.fromEntries(
    nftables.flatMap(({ counter }) => (counter ? [[counter.name, counter] as const] : [])),
  ) as Record<string, Count> as Counts;
}
