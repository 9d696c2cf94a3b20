/** STUN and TURN on a host with two IPv4 and two IPv6 addresses, queried from another network namespace. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { startBot } from '../harness/players.ts';
import { ROOT, startScript, startServerWith } from '../harness/processes.ts';
import { startTurn, TURN_SECRET } from './game.ts';
import { addNamespace } from './nat-host.ts';

const SERVER_IPV4 = ['203.0.113.1', '203.0.113.2'];
const SERVER_IPV6 = ['2001:db8::1', '2001:db8::2'];
const SERVER_ADDRESSES = [...SERVER_IPV4, ...SERVER_IPV6];

function addAddresses(namespace, addresses: string[]) {
  for (const address of addresses)
    namespace.run(`ip address add ${address}/${address.includes(':') ? '64 nodad' : '24'} dev eth`);
}

async function createNetwork(clientAddresses = ['203.0.113.9', '2001:db8::9']) {
  const [server, client] = await Promise.all([addNamespace(), addNamespace()]);
  server.run(`ip link add eth type veth peer name eth netns ${client.pid}; ip link set eth up`);
  client.run('ip link set eth up');
  addAddresses(server, SERVER_ADDRESSES);
  addAddresses(client, clientAddresses);
  for (const namespace of [server, client])
    await expect.poll(() => namespace.run('ip link show eth')).toContain('state UP');

  async function serve(flags: string[], env = {}) {
    const { url } = await startServerWith({ launcher: server.launcher, env }, 'serve', ...flags);
    return Number(new URL(url).port);
  }

  /** Repeats a binding request until it is answered, and returns the response's source address. */
  async function queryStun(address: string, port: number) {
    const query = startScript(
      `import { createSocket } from 'node:dgram';
      const socket = createSocket('${address.includes(':') ? 'udp6' : 'udp4'}');
      socket.on('message', (response, source) => console.log(response.toString('hex', 0, 2), source.address));
      setInterval(() => socket.send(Buffer.from('000100002112a442'.padEnd(40, '7'), 'hex'), ${port}, '${address}'), 100);`,
      { launcher: client.launcher },
    );
    const [, sourceAddress] = await query.printed(/^0101 (\S+)\n/);
    await query.kill();
    return sourceAddress;
  }

  return { server, client, serve, queryStun };
}

const readRecipe = (name: string) => readFileSync(join(ROOT, 'deploy', name), 'utf8');

test.each([
  ['the systemd unit', ['--stun-host', /--stun-host (\S+)/.exec(readRecipe('aoicast.service'))[1]]],
  ['compose.yaml', ['--stun-host', /AOICAST_STUN_HOST: '?([^'\s]+)/.exec(readRecipe('compose.yaml'))[1]]],
  ['the Dockerfile', ['--host', /AOICAST_HOST=(\S+)/.exec(readRecipe('Dockerfile'))[1]]],
  ['--host ::', ['--host', '::']],
])('with %s, STUN answers on both families, from the queried address', async (_, flags) => {
  const { serve, queryStun } = await createNetwork();
  const port = await serve(flags);
  for (const address of SERVER_ADDRESSES) expect(await queryStun(address, port)).toBe(address);
});

test('STUN follows addresses that are added and removed while it runs', async () => {
  const { server, serve, queryStun } = await createNetwork();
  const port = await serve(['--stun-host', '::']);
  const addedAddresses = ['203.0.113.3', '2001:db8::3'];
  addAddresses(server, addedAddresses);
  for (const address of addedAddresses) expect(await queryStun(address, port)).toBe(address);
  server.run('ip address delete 203.0.113.3/24 dev eth');
  await expect.poll(() => server.run('ss -Hlun')).not.toContain('203.0.113.3');
});

test('--stun-host 0.0.0.0 is IPv4 only, and :: also starts on a host without IPv6', async () => {
  const { server, serve, queryStun } = await createNetwork();
  await serve(['--stun-host', '0.0.0.0']);
  expect(server.run('ss -Hlun -6')).toBe('');
  server.run('echo 1 > /proc/sys/net/ipv6/conf/all/disable_ipv6');
  const port = await serve(['--stun-host', '::']);
  expect(await queryStun(SERVER_IPV4[1], port)).toBe(SERVER_IPV4[1]);
});

const linkTwoPeers = (options: object) => `
  const worlds = [await join(0, 0, ${JSON.stringify(options)}), await join(1, 1, ${JSON.stringify(options)})];
  await waitUntil(() => worlds.every((world) => world.peers.size === 1));
  console.log('linked, usesTurn:', String(worlds[0].stats().links[0].usesTurn));`;

test('Node peers query a STUN server that is named by an IPv6 literal', async () => {
  const { server, client, serve } = await createNetwork(['2001:db8::9']);
  const port = await serve(['--host', '::']);
  server.run(
    `nft 'table ip6 stun { chain in { type filter hook input priority 0; udp dport ${port} counter; }; }'`,
  );
  const peers = startBot(`http://[${SERVER_IPV6[1]}]:${port}`, linkTwoPeers({}), {
    launcher: client.launcher,
  });
  await peers.printed(/linked, usesTurn: false/);
  await expect.poll(() => server.run('nft list table ip6 stun')).toMatch(/packets [1-9]/);
});

test('Node peers link through a TURN server that is named by an IPv6 literal', async () => {
  const { server, client, serve } = await createNetwork();
  // coturn listens on IPv6 only. It allocates IPv4 relay addresses, which an IPv6-only Node peer cannot use.
  const turnUrls = await startTurn({
    launcher: server.launcher,
    host: `[${SERVER_IPV6[0]}]`,
    relayIp: SERVER_IPV4[0],
  });
  const port = await serve(['--host', '::', '--turn-url', turnUrls.join()], {
    AOICAST_TURN_SECRET: TURN_SECRET,
  });
  const peers = startBot(`http://[${SERVER_IPV6[0]}]:${port}`, linkTwoPeers({ relayOnly: true }), {
    launcher: client.launcher,
  });
  await peers.printed(/linked, usesTurn: true/);
});
