import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import {
  connect,
  createTempDirectoryWithFiles,
  sendGet,
  listenOnFreePort,
  SECRET,
} from '../../../signaling-server/test/fixtures.ts';
import { startProcess } from '../../../test/harness/processes.ts';
import { createServeFlags } from '../src/serve-flags.ts';

function startCli(args: string[], env = {}) {
  const command = [process.execPath, '--conditions=aoicast-source', 'packages/cli/src/main.ts', ...args];
  return startProcess(command, {
    env: {
      AOICAST_PORT: '0',
      AOICAST_SECRET: undefined,
      XDG_STATE_HOME: createTempDirectoryWithFiles(),
      ...env,
    },
  });
}

async function startServer(args: string[], env?) {
  const server = startCli(['serve', ...args], env);
  const [, url] = await server.printed(/"url":"(.*?)"/);
  return { ...server, url };
}

async function getServerKey(starting) {
  return (await connect((await starting).url).join()).welcome.credentials.serverKey;
}

test("--version is the package's", async () => {
  const { version } = JSON.parse(readFileSync('package.json', 'utf8'));
  expect(await startCli(['--version']).exited).toMatchObject({ code: 0, output: `${version}\n` });
});

test('the help and the manual name every flag', async () => {
  const { code, output } = await startCli(['serve', '--help']).exited;
  const manual = readFileSync(new URL('../../../docs/self-hosting.md', import.meta.url), 'utf8');
  expect(code).toBe(0);
  for (const { long, envVar } of Object.values(createServeFlags()).flat()) {
    expect(output).toContain(envVar);
    expect(manual).toContain(`\`${long} `);
  }
});

test('serves on loopback, logs JSON lines, and stops cleanly on SIGTERM', async () => {
  const server = await startServer(['--static', createTempDirectoryWithFiles({ 'index.html': 'the game' })]);
  expect(server.url).toMatch(/^http:\/\/127\.0\.0\.1:/);
  expect((await sendGet(server.url, '/')).text).toBe('the game');
  const peer = await connect(server.url).join();

  const { code, output } = await server.kill('SIGTERM');
  expect(code).toBe(0);
  await peer.expect('closed');
  const lines = output.trim().split('\n');
  expect(lines.map((line) => JSON.parse(line)).at(-1)).toMatchObject({ level: 'info', msg: 'stopping' });
});

test('flags and environment variables reach the server, and flags win', async () => {
  const { url } = await startServer(
    ['--world', 'main=100:1', '--world', 'duel = 0.5', '--stun-port', 'off'],
    {
      AOICAST_WORLD: 'main=1',
      AOICAST_OTHER_WORLDS: 'refuse',
      AOICAST_ORIGIN: 'https://a.example, https://b.example',
      AOICAST_TURN_URL: 'turn:relay.invalid',
      AOICAST_TURN_SECRET: 'shared with coturn',
    },
  );
  const { welcome } = await connect(url, { origin: 'https://b.example' }).join();
  expect(welcome.credentials.iceServers).toMatchObject([{ urls: ['turn:relay.invalid'] }]);
  await connect(url).join({ world: 'duel', aoiRadius: 0.5 });
  expect(await connect(url).tryJoin()).toMatchObject({ code: 'world-full' });
  expect(await connect(url).tryJoin({ world: 'other' })).toMatchObject({ code: 'settings-mismatch' });
  expect(await connect(url, { origin: 'https://c.example' }).tryJoin()).toMatchObject({
    code: 'unauthorized',
  });
});

test('servers that start at once share one private key file', async () => {
  const env = { XDG_STATE_HOME: createTempDirectoryWithFiles() };
  const [first, second] = await Promise.all([
    getServerKey(startServer([], env)),
    getServerKey(startServer([], env)),
  ]);
  expect(second).toBe(first);
  expect(readdirSync(join(env.XDG_STATE_HOME, 'aoicast'))).toEqual(['server.key']);
  expect(statSync(join(env.XDG_STATE_HOME, 'aoicast/server.key')).mode & 0o077).toBe(0);
});

test('a key file as Windows saves it gives the key of its secret, and AOICAST_SECRET writes none', async () => {
  const [keyFile, XDG_STATE_HOME] = [
    join(createTempDirectoryWithFiles(), 'key.txt'),
    createTempDirectoryWithFiles(),
  ];
  writeFileSync(keyFile, `\uFEFF${SECRET}\r\n`);
  const fromEnv = startServer([], { AOICAST_SECRET: SECRET, XDG_STATE_HOME });
  expect(await getServerKey(startServer(['--key-file', keyFile]))).toBe(await getServerKey(fromEnv));
  expect(readdirSync(XDG_STATE_HOME)).toEqual([]);
});

async function expectErrorLine(args, env, text) {
  const { code, output } = await startCli(['serve', ...args], env).exited;
  expect(output).toMatch(/^error: .*\n$/);
  expect(output).toContain(text);
  expect(code).toBe(1);
}

test.each([
  ['--port 80a', {}, 'whole number from 0 to 65535'],
  ['', { AOICAST_MAX_WORLDS: '' }, "from env 'AOICAST_MAX_WORLDS'"],
  ['', { AOICAST_JWT_SECRET: '' }, 'AOICAST_JWT_SECRET must be at least 32'],
  ['', { AOICAST_SECRET: 'short' }, 'AOICAST_SECRET'],
  ['--world main', {}, 'main=100'],
  ['--tls-cert cert.pem', {}, '--tls-key must be given'],
  ['--jwt-issuer me', {}, 'needs either a shared secret or a JWKS'],
  ['--turn-url turn:relay.invalid', {}, 'AOICAST_TURN_SECRET must be set'],
  ['--redis redis://127.0.0.1:1', {}, '--redis needs the same secret'],
  ['--key-file package.json/key', {}, 'Set AOICAST_SECRET instead'],
])('a bad value gives one line: %s %j', (args, env, text) =>
  expectErrorLine(args.split(' ').filter(Boolean), env, text),
);

test('so does a taken port', async () => {
  await expectErrorLine(['--port', String(await listenOnFreePort())], {}, 'the port is taken');
});

test('so does a missing key file with --redis, where a new key would split the cluster', async () => {
  const directory = createTempDirectoryWithFiles();
  const args = ['--redis', 'redis://127.0.0.1:1', '--key-file', join(directory, 'misspelt')];
  await expectErrorLine(args, {}, '--key-file cannot be read');
  expect(readdirSync(directory)).toEqual([]);
});

test('so does a key file among the static files', async () => {
  const directory = createTempDirectoryWithFiles();
  await expectErrorLine(
    ['--static', directory, '--key-file', join(directory, 'key')],
    {},
    '--static would publish',
  );
});
