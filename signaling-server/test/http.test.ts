import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, symlinkSync } from 'node:fs';
import { createServer, request } from 'node:http';
import { request as secureRequest } from 'node:https';
import { createConnection } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { connectToServer } from '@aoicast/sdk/platform/server-socket';
import express from 'express';
import { Server as SocketIoServer } from 'socket.io';
import { io } from 'socket.io-client';
import { describe, expect, onTestFinished, test } from 'vitest';
import { WebSocket, WebSocketServer } from 'ws';
import { ROOT } from '../../scripts/project.mjs';
import { createSignalingServer } from '../src/public.ts';
import { Keys } from './bare-client.ts';
import {
  createTempDirectoryWithFiles,
  findFreePort,
  sendGet,
  getContactIds,
  listenOnFreePort,
  OFFER,
  SECRET,
  startServer,
} from './fixtures.ts';

const OFFERS_HTTP2 = { connection: 'Upgrade, HTTP2-Settings', upgrade: 'h2c', 'http2-settings': '' };

test('listens on loopback, where two peers meet and signal', async () => {
  const server = await startServer();
  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:\d+$/);
  const [first, second] = [await server.join(), await server.join()];
  expect(getContactIds(second.welcome)).toEqual([first.id]);
  expect(Math.abs(second.welcome.timeMs - Date.now())).toBeLessThan(60_000);
  second.signal(first.id, OFFER);
  expect(await first.next()).toEqual({ type: 'signal', data: OFFER });
  await first.close();
  await expect.poll(async () => getContactIds(await second.locate())).toEqual([]);
});

test("the SDK's own socket receives a refusal before the close", async () => {
  const { url } = await startServer({ authorize: () => false });
  const received = [];
  await new Promise((onClose) => {
    const socket = connectToServer(url, {
      onMessage(message) {
        received.push(message.code ?? message.type);
        if (message.type === 'challenge') socket.send(new Keys().createJoinMessage(message.nonce));
      },
      onClose,
    });
  });
  expect(received).toEqual(['challenge', 'unauthorized']);
});

test('the key follows the secret, and is new each time without one', async () => {
  const getServerKey = async (secret?) =>
    (await (await startServer({ secret })).join()).welcome.credentials.serverKey;
  const keys = await Promise.all([SECRET, SECRET, `${SECRET}!`, undefined, undefined].map(getServerKey));
  expect(keys[0]).toBe(keys[1]);
  expect(new Set(keys).size).toBe(4);
});

test('close disconnects everyone, even one that does not answer, and frees both ports', async () => {
  const server = await startServer();
  const [responsive, unresponsive] = [await server.join(), await server.join()];
  unresponsive.socket.pause();
  await Promise.all([server.close(), server.close()]);
  await responsive.expect('closed');
  await startServer({ port: Number(new URL(server.url).port) });
});

test('a taken port is named, and what was opened before it is released', async () => {
  const [port, metricsPort] = [await listenOnFreePort(), await findFreePort()];
  await expect(startServer({ port, metrics: { port: metricsPort } })).rejects.toMatchObject({
    code: 'listen-failed',
    message: expect.stringContaining(`127.0.0.1:${port}: the port is taken`),
  });
  await startServer({ metrics: { port: metricsPort } });
});

test.each([
  [{ port: 70_000 }, 'port must be a whole number'],
  [{ host: '' }, 'host must be'],
  [{ secret: 'short' }, 'secret must be at least 16'],
  [{ jwts: {} }, 'jwts is not an option'],
  [8080, 'options must be an object'],
  [null, 'options must be an object'],
  [createServer(), 'options must be an object'],
  [{ tls: { cert: 'a', key: 'b' } }, 'tls.cert is not an option'],
  [{ jwt: { secret: SECRET, iss: 'a' } }, 'jwt.iss is not an option'],
  [{ worlds: { main: { radius: 1 } } }, 'worlds.main.radius is not an option'],
  [{ limits: { peers: 1 } }, 'limits.peers is not an option'],
  [{ limits: { messages: { burst: 1, perMinute: 1 } } }, 'limits.messages.perMinute is not an option'],
  [{ stun: { address: '::1' } }, 'stun.address is not an option'],
  [{ turn: { url: 'turn:relay.invalid', secret: 's' } }, 'turn.url is not an option'],
  [{ iceServers: [{ url: 'stun:stun.invalid' }] }, 'iceServers.0.url is not an option'],
  [{ metrics: { port: 0, path: '/' } }, 'metrics.path is not an option'],
  [{ origins: ['null'] }, 'add allow-same-origin'],
  [{ jwt: {} }, 'jwt needs either'],
  [{ jwt: { secret: undefined } }, 'jwt needs either'],
  [{ jwt: { jwks: 'http://keys.invalid/' } }, 'jwt.jwks must be an https URL'],
  [{ origins: ['game.example'] }, 'origins.0 must be origins'],
  [{ origins: [] }, 'origins must not be an empty list'],
  [{ trustProxy: ['true'] }, 'trustProxy must be addresses'],
  [{ worlds: { main: { aoiRadius: NaN } } }, 'worlds.main.aoiRadius must be a number above 0'],
  [{ otherWorlds: 'refuse' }, 'would refuse every world'],
  [{ limits: { sockets: 0 } }, 'limits.sockets must be'],
  [{ turn: { urls: ['turn://relay.invalid'], secret: 's' } }, 'turn.urls.0 must be URLs'],
  [{ iceServers: [{ urls: 'turn:relay.invalid' }] }, 'without a username'],
  [{ redis: 'redis://127.0.0.1:1' }, 'same secret on every node'],
  [{ staticDir: 'no such directory' }, 'staticDir must be a directory'],
  [{ httpServer: express() }, 'httpServer must be a Node http.Server'],
  [{ httpServer: createServer(), port: 1 }, 'port cannot go with httpServer'],
])('a bad option is named (%#)', async (options, problem) => {
  await expect(createSignalingServer(options)).rejects.toMatchObject({
    name: 'AoicastError',
    code: 'bad-option',
    message: expect.stringContaining(problem),
  });
});

test('close refuses options and leaves the server running, but works as a signal listener', async () => {
  const server = await startServer();
  await expect(server.close({ force: true })).rejects.toMatchObject({
    code: 'bad-option',
    message: 'force is not an option: close() takes none',
  });
  const peer = await server.join();
  await server.close('SIGTERM');
  await peer.expect('closed');
});

describe('pages', () => {
  test('every labelled counter is exported from zero', async () => {
    const { metricsUrl } = await startServer({ metrics: { port: 0 } });
    const expectedLabels = {
      'refusals_total{code':
        'unauthorized settings-mismatch version-mismatch world-full server-busy bad-message',
      'drops_total{reason': 'flood join-timeout not-reading protocol',
      'signals_total{outcome': 'relayed unknown-peer over-budget',
      'stun_requests_total{outcome': 'answered keep-alive over-budget',
    };
    expect((await sendGet(metricsUrl, '/metrics')).text.match(/^aoicast_\w+\{.*/gm)).toEqual(
      Object.entries(expectedLabels).flatMap(([prefix, values]) =>
        values.split(' ').map((value) => `aoicast_${prefix}="${value}"} 0`),
      ),
    );
  });

  test('health is public, and metrics are not', async () => {
    const server = await startServer({ metrics: { port: 0 } });
    await server.join();
    expect(await sendGet(server.url, '/healthz?probe')).toMatchObject({
      status: 200,
      text: '{"status":"ok"}',
    });
    expect((await sendGet(server.url, '/metrics')).status).toBe(404);
    expect(server.metricsUrl).toMatch(/^http:\/\/127\.0\.0\.1:/);
    expect(await Promise.all(['peers', 'sockets', 'worlds', 'joins_total'].map(server.metric))).toEqual([
      1, 1, 1, 1,
    ]);
  });

  test('the SDK goes to any origin, compressed and revalidated', async () => {
    const { url } = await startServer({ origins: ['https://game.example'] });
    const plain = await sendGet(url, '/aoicast.js', { origin: 'https://other.example' });
    expect(plain.text).toBe(readFileSync(join(ROOT, 'dist/aoicast.js'), 'utf8'));
    expect(plain.headers['access-control-allow-origin']).toBe('*');
    expect(plain.headers['content-type']).toMatch(/^text\/javascript/);
    const gzipped = await sendGet(url, '/aoicast.js', { 'accept-encoding': 'gzip, br' });
    expect(gunzipSync(gzipped.body).toString()).toBe(plain.text);
    expect((await sendGet(url, '/aoicast.js', { 'if-none-match': plain.headers.etag })).status).toBe(304);
  });

  test.each(['spatial', 'entities', 'devtools'])(
    '/aoicast/%s.js is served with all that it imports',
    async (name) => {
      const { url } = await startServer();
      const { text } = await sendGet(url, `/aoicast/${name}.js`);
      expect(text).toBe(readFileSync(join(ROOT, `dist/aoicast/${name}.js`), 'utf8'));
      for (const [, relative] of text.matchAll(/from"(\.[^"]+)"/g)) {
        expect((await sendGet(url, new URL(relative, `${url}/aoicast/`).pathname)).status).toBe(200);
      }
      expect((await sendGet(url, '/aoicast/shared-unknown.js')).status).toBe(404);
    },
  );

  test('the game is served, and nothing hidden or outside its directory', async () => {
    const directory = createTempDirectoryWithFiles({
      'game/index.html': 'home',
      'game/nivel ñ.wasm': '0123456789',
      'game/.env': 'private',
      'game/.git/config': 'private',
      'game-notes.txt': 'private',
    });
    const { url } = await startServer({ staticDir: join(directory, 'game') });
    expect((await sendGet(url, '/?room=1')).text).toBe('home');
    expect((await sendGet(url, '/nivel%20%C3%B1.wasm')).headers['content-type']).toBe('application/wasm');
    const paths = [
      '/.env',
      '/%2eenv',
      '/.git/config',
      '/../game-notes.txt',
      '/..%2fgame-notes.txt',
      '/%',
      '/%00',
    ];
    for (const path of paths) expect((await sendGet(url, path)).status, path).toBe(404);
    expect((await sendGet(url, '/nivel%20%C3%B1.wasm', { range: 'bytes=5-2' })).status).toBe(416);
    expect((await sendGet(url, '/nivel%20%C3%B1.wasm', { range: 'bytes=2-4' })).text).toBe('234');
  });

  test('a link is followed only to what is served anyway', async () => {
    const directory = createTempDirectoryWithFiles({
      'v1/a/index.html': 'home',
      'v1/.env': 'private',
      'etc/key': 'private',
    });
    const links = {
      current: 'v1',
      'v1/alias': 'a',
      'v1/env': '.env',
      'v1/key': '../etc/key',
      'v1/etc': '../etc',
      'v1/index.html': '../etc/key',
    };
    for (const [name, target] of Object.entries(links)) symlinkSync(target, join(directory, name));
    const { url, log } = await startServer({ staticDir: join(directory, 'current') });
    expect((await sendGet(url, '/alias/')).text).toBe('home');
    expect((await sendGet(url, '/alias')).headers.location).toBe('/alias/');
    for (const path of ['/env', '/key', '/etc/key', '/', '/key#/../a/'])
      expect((await sendGet(url, path)).status, path).toBe(404);
    expect(log.filter(({ message }) => message.includes('link'))).toHaveLength(1);
  });

  test('a client that offers HTTP/2 is answered in HTTP/1.1', async () => {
    expect((await sendGet((await startServer()).url, '/healthz', OFFERS_HTTP2)).text).toBe('{"status":"ok"}');
  });

  test('such an offer behind an unanswered request ends that connection alone', async () => {
    const httpServer = createServer({ keepAliveTimeout: 1 });
    const server = await startServer({
      httpServer,
      staticDir: createTempDirectoryWithFiles({ 'index.html': 'home' }),
    });
    const socket = createConnection(await listenOnFreePort(httpServer), '127.0.0.1');
    const head = 'GET / HTTP/1.1\r\nHost: a\r\n';
    socket.write(`${head}\r\n${head}Connection: Upgrade\r\nUpgrade: h2c\r\n\r\n`);
    expect(await text(socket)).toContain('home');
    await server.join();
  });
});

describe('TLS', () => {
  function createCertificate() {
    const directory = createTempDirectoryWithFiles({ 'public/index.html': '' });
    const [certFile, keyFile] = [join(directory, 'cert.pem'), join(directory, 'key.pem')];
    const command = 'req -x509 -newkey rsa:2048 -nodes -subj /CN=test -addext subjectAltName=IP:127.0.0.1';
    execFileSync('openssl', [...command.split(' '), '-out', certFile, '-keyout', keyFile], {
      stdio: 'ignore',
    });
    return { directory, tls: { certFile, keyFile } };
  }

  test('comes from certificate files', async () => {
    const { tls } = createCertificate();
    const server = await startServer({ tls });
    expect(server.url).toMatch(/^https:/);
    const ca = readFileSync(tls.certFile);
    await server.join({}, { ca });
    const pendingRequest = secureRequest(`${server.url}/healthz`, {
      ca,
      headers: OFFERS_HTTP2,
      agent: false,
    });
    expect(await text((await once(pendingRequest.end(), 'response'))[0])).toBe('{"status":"ok"}');
  });

  test('a key that is wrong, missing or among the static files stops the start', async () => {
    const { directory, tls } = createCertificate();
    const { keyFile } = createCertificate().tls;
    await expect(startServer({ tls: { ...tls, keyFile } })).rejects.toThrow('tls needs a PEM certificate');
    await expect(startServer({ tls: { ...tls, keyFile: 'none.pem' } })).rejects.toThrow(
      'tls.keyFile cannot be read',
    );
    await expect(startServer({ tls, staticDir: directory })).rejects.toThrow('would publish the private key');
    symlinkSync(directory, join(directory, 'alias'));
    await expect(startServer({ tls, staticDir: join(directory, 'alias') })).rejects.toThrow('would publish');
    await startServer({ tls, staticDir: join(directory, 'public') });
  });
});

describe("on an application's server", () => {
  test('Express keeps its routes, its /healthz and its listening socket', async () => {
    const app = express().get('/healthz', (_, response) => response.send('application'));
    const httpServer = createServer(app);
    const server = await startServer({ httpServer });
    await listenOnFreePort(httpServer);
    app.get('/later', (_, response) => response.send('later'));

    const peer = await server.join();
    expect(peer.welcome.credentials.iceServers).toEqual([{ urls: server.url.replace('http://', 'stun:') }]);
    expect((await sendGet(server.url, '/healthz')).text).toBe('application');
    expect((await sendGet(server.url, '/aoicast/healthz')).text).toBe('{"status":"ok"}');
    expect((await sendGet(server.url, '/missing')).text).toContain('Cannot GET');

    await server.close();
    await peer.expect('closed');
    expect((await sendGet(server.url, '/later')).text).toBe('later');
    expect((await sendGet(server.url, '/aoicast/healthz')).status).toBe(404);
    expect(httpServer.listenerCount('upgrade')).toBe(0);
  });

  test('a request that offers HTTP/2 still reaches it, with its body', async () => {
    const httpServer = createServer((incoming, response) => incoming.pipe(response));
    await listenOnFreePort(httpServer);
    const { url } = await startServer({ httpServer });
    const body = Array.from({ length: 100_000 }, (_, i) => i).join();
    const posting = request(`${url}/echo`, { method: 'POST', headers: OFFERS_HTTP2, agent: false });
    expect(await text((await once(posting.end(body), 'response'))[0])).toBe(body);
  });

  test.each(['before', 'after'])(
    'a shouldUpgradeCallback set %s mounting decides its upgrades',
    async (order) => {
      const httpServer = createServer((_, response) => response.end('declined'));
      await listenOnFreePort(httpServer);
      new WebSocketServer({ server: httpServer }).on('connection', (socket) => socket.close(4000));
      const listeners = httpServer.listeners('upgrade');
      const shouldUpgradeCallback = ({ url }) => url === '/chat';
      if (order === 'before') Object.assign(httpServer, { shouldUpgradeCallback });
      const server = await startServer({ httpServer });
      if (order === 'after') Object.assign(httpServer, { shouldUpgradeCallback });

      await server.join();
      expect((await once(new WebSocket(`${server.url}/chat`), 'close'))[0]).toBe(4000);
      expect((await sendGet(server.url, '/other', OFFERS_HTTP2)).text).toBe('declined');
      await server.close();
      expect(Object.getOwnPropertyDescriptor(httpServer, 'shouldUpgradeCallback').value).toBe(
        shouldUpgradeCallback,
      );
      expect(httpServer.listeners('upgrade')).toEqual(listeners);
    },
  );

  test('a callback may wrap the current one, and an upgrade without a listener is a request', async () => {
    const httpServer = createServer((_, response) => response.end('declined'));
    await listenOnFreePort(httpServer);
    const server = await startServer({ httpServer });
    const previous = httpServer.shouldUpgradeCallback;
    httpServer.shouldUpgradeCallback = (incoming) => previous(incoming);
    await server.join();
    for (const path of ['/other', '/aoicast/socket/'])
      expect((await sendGet(server.url, path, OFFERS_HTTP2)).text).toBe('declined');
    expect((await sendGet(server.url, '/other', { connection: 'Upgrade', upgrade: 'websocket' })).text).toBe(
      'declined',
    );
  });

  test('its own socket.io works beside the signaling one', async () => {
    const httpServer = createServer();
    await listenOnFreePort(httpServer);
    const server = await startServer({ httpServer });
    const other = new SocketIoServer(httpServer);
    other.on('connection', (socket) => socket.send('theirs'));
    const client = io(server.url, { transports: ['websocket'] });
    onTestFinished(() => (client.close(), other.close()));
    expect(await once(client, 'message')).toEqual(['theirs']);
    await server.join();
  });

  test('so does a WebSocket server that would take every path', async () => {
    const httpServer = createServer();
    await listenOnFreePort(httpServer);
    new WebSocketServer({ server: httpServer }).on('connection', (socket) => socket.close(4000));
    const server = await startServer({ httpServer });
    await server.join();
    expect((await once(new WebSocket(`${server.url}/theirs`), 'close'))[0]).toBe(4000);
  });
});
