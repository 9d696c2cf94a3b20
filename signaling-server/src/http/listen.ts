/** Opens ports, with errors that say what to change. */
import { once } from 'node:events';
import { createServer, type Server } from 'node:http';
import { createServer as createSecureServer } from 'node:https';
import { isIPv6 } from 'node:net';
import { Server as TlsServer } from 'node:tls';
import { AoicastError, getErrorMessage } from '@aoicast/base';
import { OptionError, readOptionFile } from '../option-error.ts';
import type { Settings } from '../settings.ts';

/**
 * After a restart every peer reconnects within seconds, and Node's default of 511 would send many into TCP's
 * backoff.
 */
const BACKLOG = 4096;

const REMEDIES: Record<string, string> = {
  EADDRINUSE: 'the port is taken. Stop what is using it, or choose another',
  EACCES: 'permission denied. Choose a port above 1023, or put a proxy in front',
  EADDRNOTAVAIL: 'this machine has no such address. Use 0.0.0.0 for all of them',
};

export async function createHttpServer({ tls, limits }: Settings): Promise<Server> {
  const timeouts = {
    headersTimeout: limits.joinTimeoutMs,
    requestTimeout: limits.joinTimeoutMs,
    connectionsCheckingInterval: Math.ceil(limits.joinTimeoutMs / 4),
  };
  if (!tls) return createServer(timeouts);

  const cert = await readOptionFile('tls.certFile', tls.certFile);
  const key = await readOptionFile('tls.keyFile', tls.keyFile);
  try {
    // Node takes an empty string for none at all, and then fails every handshake.
    if (!cert || !key) throw new Error('a file is empty');
    return createSecureServer({ ...timeouts, cert, key, handshakeTimeout: limits.joinTimeoutMs });
  } catch (error) {
    throw new OptionError(
      'tls',
      `needs a PEM certificate and its unencrypted key (${getErrorMessage(error)})`,
    );
  }
}

export async function listen(server: Server, host: string, port: number): Promise<void> {
  try {
    await once(server.listen({ host, port, backlog: BACKLOG }), 'listening');
  } catch (error) {
    throw createListenError(`${formatUrlHost(host)}:${port}`, error);
  }
}

export function createListenError(endpoint: string, cause: unknown): AoicastError {
  const remedy = REMEDIES[(cause as NodeJS.ErrnoException).code ?? ''] ?? getErrorMessage(cause);
  return new AoicastError('listen-failed', `Cannot listen on ${endpoint}: ${remedy}`, { cause });
}

export function getServerUrl(server: Server): string {
  const bound = server.address();
  if (!bound || typeof bound === 'string') {
    throw new AoicastError('bad-option', 'The url is known only while the HTTP server listens on a port');
  }
  const host = { '0.0.0.0': '127.0.0.1', '::': 'localhost' }[bound.address] ?? formatUrlHost(bound.address);
  return `${server instanceof TlsServer ? 'https' : 'http'}://${host}:${bound.port}`;
}

export function formatUrlHost(host: string): string {
  return isIPv6(host) ? `[${host}]` : host;
}
