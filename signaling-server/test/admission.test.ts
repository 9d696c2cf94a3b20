import { createServer } from 'node:http';
import { join } from 'node:path';
import { readTicket } from '@aoicast/core';
import { exportJWK, generateKeyPair, SignJWT, UnsecuredJWT } from 'jose';
import { describe, expect, test } from 'vitest';
import { createTempDirectoryWithFiles, listenOnFreePort, OFFER, SECRET, startServer } from './fixtures.ts';

const JWT_SECRET = 'thirty-two characters, for tests only';
const encodeText = (text) => new TextEncoder().encode(text);
const getUnixTimeIn = (seconds) => Math.floor(Date.now() / 1000) + seconds;
const getTicketUser = ({ welcome }) => readTicket(Buffer.from(welcome.credentials.ticket, 'base64')).user;

function signToken(claims = {}, key = encodeText(JWT_SECRET), header = { alg: 'HS256' }) {
  const payload = { world: 'main', sub: 'ann', exp: getUnixTimeIn(600), ...claims };
  return new SignJWT(payload).setProtectedHeader(header).sign(key);
}

async function createKeyPair(kid) {
  const { publicKey, privateKey } = await generateKeyPair('ES256', { extractable: true });
  const token = await signToken({}, privateKey, { alg: 'ES256', kid });
  return { token, privateKey, jwks: JSON.stringify({ keys: [{ ...(await exportJWK(publicKey)), kid }] }) };
}

describe('JWTs', () => {
  test('put the verified user in the ticket', async () => {
    const server = await startServer({ jwt: { secret: JWT_SECRET } });
    expect(getTicketUser(await server.join({ token: await signToken() }))).toBe('ann');
    const longest = '語'.repeat(256);
    const token = await signToken({ sub: longest, world: ['lobby', 'main'] });
    expect(getTicketUser(await server.join({ token }))).toBe(longest);
  });

  test('a bad one gets the same refusal whatever the world holds, and nothing else', async () => {
    const options = {
      jwt: { secret: JWT_SECRET, audience: 'game' },
      turn: { urls: ['turn:relay.invalid'], secret: 'turn' },
    };
    const empty = await startServer(options);
    const full = await startServer({ ...options, worlds: { main: { aoiRadius: 5, maxPeers: 1 } } });
    const aud = 'game';
    await full.join({ aoiRadius: 5, token: await signToken({ aud }) });

    for (const [token, reason] of [
      [undefined, 'only with a token'],
      ['nonsense', 'not a JWT signed'],
      [await signToken({ aud }, encodeText('another key')), 'not a JWT signed'],
      [
        new UnsecuredJWT({ aud, world: 'main', sub: 'ann', exp: getUnixTimeIn(60) }).encode(),
        'not a JWT signed',
      ],
      [await signToken({ aud, exp: getUnixTimeIn(-60) }), 'has expired'],
      [await signToken({ aud, exp: undefined }), '"exp"'],
      [await signToken({ aud, world: 'main and more' }), 'another world'],
      [await signToken({ aud, sub: 'a'.repeat(257) }), '"sub"'],
      [await signToken({ aud: 'shop' }), '"aud"'],
    ]) {
      const client = full.connect();
      const response = await client.tryJoin({ token });
      expect(response).toEqual({
        type: 'refused',
        code: 'unauthorized',
        message: expect.stringContaining(reason),
      });
      await client.expect('closed');
      expect(await empty.connect().tryJoin({ token })).toEqual(response);
    }
  });

  test('a player whose token has expired comes back after a restart, on its ticket', async () => {
    const options = { secret: SECRET, jwt: { secret: JWT_SECRET } };
    const before = await startServer(options);
    const { keys, welcome } = await before.join({ token: await signToken() });
    await before.close();
    const again = { token: await signToken({ exp: getUnixTimeIn(-60) }), ticket: welcome.credentials.ticket };
    expect(getTicketUser(await (await startServer(options)).join(again, { keys }))).toBe('ann');
  });

  test('are checked against a JWKS file, as Windows saves it', async () => {
    const [trusted, other] = [await createKeyPair('a'), await createKeyPair('a')];
    const directory = createTempDirectoryWithFiles({
      'jwks.json': `\uFEFF${trusted.jwks}\r\n`,
      'private.json': JSON.stringify({ keys: [await exportJWK(trusted.privateKey)] }),
    });
    const server = await startServer({ jwt: { jwks: join(directory, 'jwks.json') } });
    expect(getTicketUser(await server.join({ token: trusted.token }))).toBe('ann');
    for (const token of [other.token, await signToken({}, encodeText(trusted.jwks))]) {
      expect(await server.connect().tryJoin({ token })).toMatchObject({ code: 'unauthorized' });
    }
    await expect(startServer({ jwt: { jwks: join(directory, 'private.json') } })).rejects.toThrow(
      'of public keys',
    );
  });

  test("or a JWKS URL, whose outage is not the player's fault", async () => {
    const [trusted, other] = [await createKeyPair('a'), await createKeyPair('b')];
    let status = 500;
    const port = await listenOnFreePort(
      createServer((_, response) => response.writeHead(status).end(trusted.jwks)),
    );
    const server = await startServer({ jwt: { jwks: `http://127.0.0.1:${port}/` } });
    expect(await server.connect().tryJoin({ token: trusted.token })).toMatchObject({ code: 'server-busy' });
    expect(server.log).toContainEqual(
      expect.objectContaining({
        level: 'error',
        error: expect.stringContaining(`JWKS from 127.0.0.1:${port}`),
      }),
    );
    status = 200;
    expect(getTicketUser(await server.join({ token: trusted.token }))).toBe('ann');
    expect(await server.connect().tryJoin({ token: other.token })).toMatchObject({ code: 'unauthorized' });
  });
});

describe('authorize', () => {
  test('sees the request, after the JWT', async () => {
    const requests = [];
    const authorize = (request) => (requests.push(request), request.user !== 'banned');
    const server = await startServer({ jwt: { secret: JWT_SECRET }, authorize });
    const token = await signToken();
    const peer = await server.join({ token }, { headers: { cookie: 'a=b' } });
    expect(getTicketUser(peer)).toBe('ann');
    expect(requests).toMatchObject([
      {
        world: 'main',
        token,
        user: 'ann',
        peerId: peer.id,
        address: '127.0.0.1',
        headers: { cookie: 'a=b' },
      },
    ]);
    const banned = await signToken({ sub: 'banned' });
    expect(await server.connect().tryJoin({ token: banned })).toMatchObject({ code: 'unauthorized' });
  });

  test('may name the user', async () => {
    const server = await startServer({ authorize: async ({ token }) => ({ user: `user ${token}` }) });
    expect(getTicketUser(await server.join({ token: '7' }))).toBe('user 7');
  });

  test.each([
    ['forgets to return', () => {}, 'unauthorized'],
    ['returns a string', () => 'no', 'server-busy'],
    ['finds no user', () => ({ user: undefined }), 'server-busy'],
    ['throws', () => Promise.reject(new Error('database password')), 'server-busy'],
    ['hangs', () => new Promise(() => {}), 'server-busy'],
  ])('admits nobody when it %s', async (_, authorize, code) => {
    const server = await startServer({ authorize, limits: { joinTimeoutMs: 2000 } });
    const response = await server.connect().tryJoin();
    expect(response).toMatchObject({ type: 'refused', code });
    expect(response.message).not.toContain('password');
  });
});

test('pages from other origins are told so; programs, which send none, get in', async () => {
  const server = await startServer({ origins: ['https://Game.example:443/', 'capacitor://localhost'] });
  for (const origin of ['https://game.example', 'capacitor://localhost', undefined])
    await server.join({}, { origin });
  for (const origin of ['https://game.example.invalid', 'http://game.example', 'null']) {
    const response = await server.connect({ origin }).tryJoin();
    expect(response).toMatchObject({ code: 'unauthorized', message: expect.stringContaining(`"${origin}"`) });
  }
});

test.each(['null', 'file://'])(
  'the opaque origin %s is told a remedy that the server accepts',
  async (origin) => {
    const restricted = await startServer({ origins: ['https://game.example'] });
    const { message } = await restricted.connect({ origin }).tryJoin();
    expect(message).toMatch(/allow-same-origin.*without --origin/);
    expect(message).not.toContain('Add it to');
    await (await startServer()).join({}, { origin });
  },
);

test('the log holds no token, ticket or signal', async () => {
  const server = await startServer({
    authorize({ token }) {
      if (token.startsWith('bad')) throw new Error(`no session ${token}`);
      return true;
    },
  });
  const [first, second] = [
    await server.join({ token: 'good-token' }),
    await server.join({ token: 'good-token' }),
  ];
  await server.connect().tryJoin({ token: 'bad-token' });
  first.signal(second.id, OFFER);
  first.signal(second.id, `${OFFER}!`);
  await first.closed;

  const log = JSON.stringify(server.log);
  for (const text of [first.id, 'no session [token]', 'bad-message']) expect(log).toContain(text);
  for (const text of ['-token', OFFER, first.welcome.credentials.ticket]) expect(log).not.toContain(text);
});
