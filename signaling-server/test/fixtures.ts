/** Servers, clients and directories that are released when their test ends. */
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { request } from 'node:http';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { onTestFinished } from 'vitest';
import type { SignalingServerOptions } from '../src/options.ts';
import { createSignalingServer } from '../src/public.ts';
import { BareClient } from './bare-client.ts';

export const SECRET = 'a secret that only these tests use';
export const OFFER = Buffer.from('v=0 a pretend offer').toString('base64');

export function connect(url: string, options?) {
  const client = new BareClient(url, options);
  onTestFinished(() => client.close());
  return client;
}

export async function startServer(options: SignalingServerOptions = {}) {
  const log = [];
  const levels = ['debug', 'info', 'warn', 'error'];
  const logger = Object.fromEntries(
    levels.map((level) => [level, (fields, message) => log.push({ level, message, ...fields })]),
  );
  const server = await createSignalingServer({
    ...(options.httpServer ? {} : { port: 0 }),
    logger,
    ...options,
  });
  onTestFinished(() => server.close());
  return Object.assign(server, {
    log,
    connect: (socketOptions?) => connect(server.url, socketOptions),
    join: (fields?, socketOptions?) => connect(server.url, socketOptions).join(fields),
    async metric(name: string) {
      const lines = (await sendGet(server.metricsUrl, '/metrics')).text.split('\n');
      return Number(lines.find((line) => line.startsWith(`aoicast_${name} `))?.split(' ')[1] ?? 0);
    },
  });
}

/** Unlike `fetch`, it sends the path as it is. */
export async function sendGet(url: string, path: string, headers = {}) {
  const [response] = await once(request(url, { path, headers, agent: false }).end(), 'response');
  const body = await buffer(response);
  return { status: response.statusCode, headers: response.headers, body, text: body.toString() };
}

export function createTempDirectoryWithFiles(files: Record<string, string> = {}) {
  const directory = mkdtempSync(join(tmpdir(), 'aoicast-'));
  onTestFinished(() => rmSync(directory, { recursive: true }));
  for (const [name, text] of Object.entries(files)) {
    mkdirSync(dirname(join(directory, name)), { recursive: true });
    writeFileSync(join(directory, name), text);
  }
  return directory;
}

/** Resolves to its port. */
export async function listenOnFreePort(server = createServer()) {
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => void server.close().closeAllConnections?.());
  return server.address().port;
}

export async function findFreePort() {
  const server = createServer();
  const port = await listenOnFreePort(server);
  await once(server.close(), 'close');
  return port;
}

export function getContactIds({ contacts }) {
  return contacts.map(({ id }) => id);
}
