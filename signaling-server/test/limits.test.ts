import { once } from 'node:events';
import { createConnection } from 'node:net';
import { MAX_SIGNAL_BYTES, MAX_TOKEN_LENGTH } from '@aoicast/base';
import { SOCKET_PATH } from '@aoicast/core';
import { describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket } from 'ws';
import { getClientAddress, compileProxies } from '../src/http/client-address.ts';
import { startServer } from './fixtures.ts';

const metrics = { port: 0 };
const createForwardedHeaders = (address) => ({ headers: { 'x-forwarded-for': address } });
const repeatAsync = (count, make) => Promise.all(Array.from({ length: count }, make));
const LARGEST_SIGNAL = Buffer.alloc(MAX_SIGNAL_BYTES).toString('base64');

function connectBareTcp(url) {
  const socket = createConnection(Number(new URL(url).port), '127.0.0.1').on('error', () => {});
  onTestFinished(() => void socket.destroy());
  return Object.assign(socket.resume(), { gone: new Promise((resolve) => socket.once('close', resolve)) });
}

describe('per address', () => {
  test('a classroom behind one NAT joins at once, and links, under the defaults', async () => {
    const server = await startServer({ metrics });
    const players = await repeatAsync(200, () => server.join());
    for (const player of players)
      for (const { id } of player.welcome.contacts) player.signal(id, 'A'.repeat(1800));
    const sent = players.flatMap(({ welcome }) => welcome.contacts).length;
    await expect.poll(() => server.metric('signals_total{outcome="relayed"}')).toBe(sent);
  });

  test('a proxy header changes nothing unless the proxy is trusted', async () => {
    const limits = { socketsPerAddress: 1 };
    const untrusting = await startServer({ limits });
    await untrusting.join({}, createForwardedHeaders('203.0.113.1'));
    expect(await untrusting.connect(createForwardedHeaders('203.0.113.2')).tryJoin()).toMatchObject({
      code: 'server-busy',
    });
    expect(untrusting.log.filter(({ message }) => message.includes('--trust-proxy'))).toHaveLength(1);

    const trusting = await startServer({ limits, trustProxy: ['loopback'] });
    const first = await trusting.join({}, createForwardedHeaders('203.0.113.1'));
    await trusting.join({}, createForwardedHeaders('203.0.113.2'));
    const forged = trusting.connect(createForwardedHeaders('203.0.113.3, 203.0.113.1'));
    expect(await forged.tryJoin()).toMatchObject({ message: expect.stringContaining('Your address') });
    await first.close();
    await expect
      .poll(() => trusting.connect(createForwardedHeaders('203.0.113.1')).tryJoin())
      .toMatchObject({ type: 'welcome' });
  });

  test.each([
    ['::ffff:127.0.0.1', '203.0.113.9:4711', '203.0.113.9'],
    ['::1', '[2001:db8:1:2:3::4]:4711', '2001:db8:1:2'],
    ['::1', '2001:db8:1:2:ffff::1', '2001:db8:1:2'],
    ['127.0.0.1', 'unknown', '127.0.0.1'],
    [undefined, '203.0.113.9', '203.0.113.9'],
    ['::ffff:198.51.100.1', '203.0.113.9', '198.51.100.1'],
    ['fe80::1%eth-0', '203.0.113.9', 'fe80:0:0:0'],
  ])('from %s for %s counts as %s', (remoteAddress, header, network) => {
    const request = { socket: { remoteAddress }, connection: {}, ...createForwardedHeaders(header) };
    expect(getClientAddress(request, compileProxies(['loopback'])).network).toBe(network);
  });

  test('sockets that never join are evicted for a player on their address', async () => {
    const server = await startServer({ limits: { socketsPerAddress: 3, joinTimeoutMs: 600_000 } });
    const player = await server.join();
    const pendingClients = [];
    for (let i = 0; i < 2; i++) await (pendingClients[i] = server.connect()).expect('challenge');
    await server.join();
    await pendingClients[0].expect('closed');
    expect(await player.drain()).toEqual([]);
  });

  test('a flood of connections is rejected with a reason, then dropped, while other addresses join', async () => {
    const server = await startServer({ limits: { socketsPerAddress: 1 }, trustProxy: ['loopback'] });
    const responses = [];
    while (responses.length < 1000 && !responses.at(-1)?.reason) {
      const client = server.connect(createForwardedHeaders('203.0.113.1'));
      responses.push(await client.tryJoin());
      await client.close();
    }
    expect(responses).toContainEqual(
      expect.objectContaining({ message: expect.stringContaining('Too many') }),
    );
    expect(responses.at(-1).reason).toContain('429');
    await server.join({}, createForwardedHeaders('203.0.113.2'));
  });

  test('bare TCP connections are capped too', async () => {
    const { url } = await startServer({ limits: { socketsPerAddress: 1, joinTimeoutMs: 600_000 } });
    const held = [];
    for (let i = 0; i < 8; i++) await once((held[i] = connectBareTcp(url)), 'connect');
    await connectBareTcp(url).gone;
    expect(held.filter((socket) => socket.destroyed)).toEqual([]);
  });
});

test('a full server says so', async () => {
  const server = await startServer({ limits: { sockets: 1 } });
  await server.join();
  const response = await server.connect().tryJoin();
  expect(response).toMatchObject({ code: 'server-busy', message: expect.stringContaining('full') });
});

test('connections that stall at any step are closed', async () => {
  const server = await startServer({ limits: { joinTimeoutMs: 1500 }, metrics });
  const player = await server.join();
  const [silent, halfway] = [connectBareTcp(server.url), connectBareTcp(server.url)];
  halfway.write('GET /healthz HTTP/1.1\r\nHost: a');
  const [upgraded, challenged, unresponsive] = [server.connect(), server.connect(), server.connect()];
  upgraded.socket.removeAllListeners('message');
  await unresponsive.expect('challenge');
  unresponsive.socket.pause();

  await Promise.all([silent.gone, halfway.gone, upgraded.closed, challenged.closed]);
  await expect.poll(() => server.metric('sockets')).toBe(1);
  expect(await player.drain()).toEqual([]);
});

test('the largest token and the largest signal fit', async () => {
  const server = await startServer();
  const first = await server.join({ token: 't'.repeat(MAX_TOKEN_LENGTH), world: '語'.repeat(128) });
  (await server.join({ world: '語'.repeat(128) })).signal(first.id, LARGEST_SIGNAL);
  expect((await first.expect('signal')).data).toBe(LARGEST_SIGNAL);
});

test.each([
  ['an oversized frame', (socket) => socket.send('4'.repeat(20_000))],
  ['broken JSON', (socket) => socket.send('42["message",{')],
  ['bytes', (socket) => socket.send(Buffer.alloc(10))],
  ['an empty frame', (socket) => socket.send('')],
  ['deep nesting', (socket) => socket.send(`42["message",${'['.repeat(8000)}${']'.repeat(8000)}]`)],
  ['an event called error', (socket) => socket.send('42["error","boom"]')],
  ['a second session', (socket) => socket.send('40')],
  ['a disconnect that keeps the socket', (socket) => socket.send('41')],
  ['a flood of unknown events', (socket) => repeatAsync(5000, () => socket.send('42["other"]'))],
  ['a flood of namespaces', (socket) => repeatAsync(5000, () => socket.send('40/other,'))],
  ['a flood of pings', (socket) => repeatAsync(30_000, () => socket.ping(Buffer.alloc(125)))],
])('%s ends that socket alone', async (_, misbehave) => {
  const server = await startServer({ metrics });
  const [attacker, honest] = [await server.join(), await server.join()];
  misbehave(attacker.socket);
  await attacker.closed;
  await expect.poll(() => server.metric('sockets')).toBe(1);
  expect((await honest.locate()).contacts).toEqual([]);
});

test('signals do not pile up for a peer that is not reading', async () => {
  const unlimited = { burst: 1e12, perSecond: 1e12 };
  const limits = { messages: unlimited, signalBytes: unlimited, signalBytesPerPair: unlimited };
  const server = await startServer({ limits });
  const [sender, slow] = [await server.join(), await server.join()];
  slow.socket.pause();
  // Well beyond what the kernel's buffers hold.
  for (let i = 0; i < 4000; i++) sender.signal(slow.id, LARGEST_SIGNAL);
  await sender.drain();
  slow.socket.resume();
  const received = await slow.drain();
  expect(received.at(-1).type).toBe('signal');
  expect(received.length).toBeLessThan(2000);
});

test('a session cannot move to a second socket', async () => {
  const server = await startServer();
  const [frame] = await once(server.connect().socket, 'message');
  const { sid } = JSON.parse(String(frame).slice(1));
  const second = new WebSocket(`${server.url}${SOCKET_PATH}/?EIO=4&transport=websocket&s%69d=${sid}`);
  await expect(once(second, 'open')).rejects.toThrow('400');
});

test('clients cannot fill the log', async () => {
  const server = await startServer({ metrics });
  await repeatAsync(300, () => server.connect().tryJoin({ proof: '' }));
  expect(await server.metric('refusals_total{code="bad-message"}')).toBe(300);
  expect(server.log.length).toBeLessThan(200);
});
