import { createHmac } from 'node:crypto';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { expect, onTestFinished, test } from 'vitest';
import { KeepAliveDetector } from '../src/ice/keep-alive-detector.ts';
import { createBindingResponse } from '../src/ice/stun.ts';
import { findFreePort, startServer } from './fixtures.ts';

/** The transaction, addresses and attributes below are the test vectors of RFC 5769, 2.2 and 2.3. */
const TRANSACTION = '2112a442b7e7a701bc34d686fa87dfae';
const REQUEST = Buffer.from(`00010000${TRANSACTION}`, 'hex');
const getIceServers = ({ welcome }) => welcome.credentials.iceServers;

async function openUdpSocket(port = 0) {
  const socket = createSocket('udp4');
  onTestFinished(() => void socket.close());
  await new Promise((resolve) => socket.bind(port, '127.0.0.1', resolve));
  return socket;
}

test.each([
  ['192.0.2.1', '000c', '002000080001a147e112a643'],
  ['::ffff:192.0.2.1', '000c', '002000080001a147e112a643'],
  ['2001:db8:1234:5678:11:2233:4455:6677', '0018', '002000140002a1470113a9faa5d3f179bc25f4b5bed2b9d9'],
])('STUN maps %s as the RFC does', (address, length, attribute) => {
  expect(createBindingResponse(REQUEST, address, 32853).toString('hex')).toBe(
    `0101${length}${TRANSACTION}${attribute}`,
  );
});

test('STUN is answered where the welcome says, and nothing else is', async () => {
  const [{ urls }] = getIceServers(await (await startServer()).join());
  const [, host, port] = urls.split(':');
  const socket = await openUdpSocket();
  const other = '2112a442'.padEnd(32, '0');
  for (const junk of ['', '0001', `01010000${other}`, `00010004${other}`, '0001'.padEnd(40, '0')]) {
    socket.send(Buffer.from(junk, 'hex'), Number(port), host);
  }
  socket.send(REQUEST, Number(port), host);
  const [response] = await once(socket, 'message');
  expect(response).toEqual(createBindingResponse(REQUEST, '127.0.0.1', socket.address().port));
});

test('only a request from the same port, ten seconds after its answer, counts as a keep-alive', () => {
  const keepAlives = new KeepAliveDetector();
  const retransmitted = [0, 250, 750, 1750, 3750, 7750, 15_750];
  const requests = [
    ...retransmitted.map((atMs) => ['lossy', atMs]),
    ...[0, 15_000, 30_000].map((atMs) => ['other client', atMs]),
    ...[9000, 19_100].map((atMs) => ['prompt', atMs]),
    ...[100, 11_000, 21_300].map((atMs) => ['late once', atMs]),
    ['new', 10_100],
  ].sort((a, b) => a[1] - b[1]);
  expect(requests.filter(([source, atMs]) => keepAlives.isKeepAlive(source, atMs))).toEqual([
    ['prompt', 19_100],
    ['late once', 21_300],
  ]);
});

test('STUN answers to one address are limited', async () => {
  const server = await startServer({ limits: { socketsPerAddress: 1 }, metrics: { port: 0 } });
  const port = Number(getIceServers(await server.join())[0].urls.split(':')[2]);
  const socket = await openUdpSocket();
  for (let i = 0; i < 500; i++)
    await new Promise((sent) => socket.send(REQUEST, port, '127.0.0.1', () => setImmediate(sent)));
  await expect.poll(() => server.metric('stun_requests_total{outcome="over-budget"}')).toBeGreaterThan(0);
});

test('an address that is full of players gets a STUN answer for every link of each', async () => {
  const [players, links] = [20, 40];
  const server = await startServer({ limits: { socketsPerAddress: players }, metrics: { port: 0 } });
  const port = Number(getIceServers(await server.join())[0].urls.split(':')[2]);
  const socket = await openUdpSocket();
  for (let i = 0; i < players * links; i++) {
    socket.send(REQUEST, port, '127.0.0.1');
    await once(socket, 'message');
  }
  expect(await server.metric('stun_requests_total{outcome="answered"}')).toBe(players * links);
});

test('the server names itself as the client reached it, unless the client could not reach that', async () => {
  const createHostHeaders = (host, forwarded?) => ({
    headers: { host, ...(forwarded && { 'x-forwarded-host': forwarded }) },
  });
  const port = await findFreePort();
  const open = await startServer({ stun: { host: '0.0.0.0', port }, trustProxy: ['loopback'] });
  for (const [options, host] of [
    [createHostHeaders('game.example:443'), 'game.example'],
    [createHostHeaders('[2001:db8::1]:8080'), '[2001:db8::1]'],
    [createHostHeaders('127.0.0.1:8080', 'public.example'), 'public.example'],
  ]) {
    expect(getIceServers(await open.join({}, options))).toEqual([{ urls: `stun:${host}:${port}` }]);
  }
  expect(getIceServers(await open.join({}, createHostHeaders('not a host')))).toEqual([]);

  const onLoopback = await startServer();
  expect(
    getIceServers(await onLoopback.join({}, createHostHeaders('localhost', 'forged.example')))[0].urls,
  ).toMatch('localhost');
  expect(getIceServers(await onLoopback.join({}, createHostHeaders('game.example')))).toEqual([]);
  expect(onLoopback.log.filter(({ level }) => level === 'warn')).toMatchObject([
    { message: expect.stringContaining('--stun-host') },
  ]);
});

test('a STUN port that is taken on one address stops a wildcard start', async () => {
  const { port } = (await openUdpSocket()).address();
  await expect(startServer({ stun: { host: '::', port } })).rejects.toThrow(
    `127.0.0.1:${port} (UDP, for STUN)`,
  );
});

test('a taken STUN port stops the start', async () => {
  const { port } = (await openUdpSocket()).address();
  await expect(startServer({ stun: { port } })).rejects.toThrow(`${port} (UDP, for STUN): the port is taken`);
});

test("TURN credentials follow coturn's scheme, and expire", async () => {
  const turn = { urls: ['turn:relay.invalid?transport=tcp'], secret: 'shared with coturn', ttlSeconds: 600 };
  const iceServers = [{ urls: 'stun:other.invalid' }];
  const startSeconds = Date.now() / 1000;
  const peer = await (await startServer({ turn, iceServers, stun: false })).join();
  const [other, { urls, username, credential }] = getIceServers(peer);
  const [expiry, id] = username.split(':');
  expect([other, urls, id]).toEqual([iceServers[0], turn.urls, peer.id]);
  expect(Number(expiry)).toBeGreaterThanOrEqual(startSeconds + 600);
  expect(Number(expiry)).toBeLessThanOrEqual(Date.now() / 1000 + 601);
  expect(credential).toBe(createHmac('sha1', turn.secret).update(username).digest('base64'));
});
