/** Connections to Redis that fail fast, queue nothing while it is unavailable, and reconnect. */
import { AoicastError, getErrorMessage } from '@aoicast/base';
import type { Redis } from 'ioredis';
import { importOptionalPackage } from '../option-error.ts';

export const REDIS_PACKAGES = 'ioredis @socket.io/redis-adapter';
const TIMEOUT_MS = 3000;

export async function connectToRedis(url: string, onError: (error: unknown) => void): Promise<Redis> {
  const ioredis = await importOptionalPackage<typeof import('ioredis')>('redis', 'ioredis', REDIS_PACKAGES);

  // socket.io's adapter leaves its commands' promises unhandled, so an outage would end the process.
  class Client extends ioredis.Redis {
    override sendCommand(...args: Parameters<Redis['sendCommand']>): unknown {
      args[0].promise.catch(onError);
      return super.sendCommand(...args);
    }
  }

  const client = new Client(url, {
    lazyConnect: true,
    enableOfflineQueue: false,
    maxRetriesPerRequest: 0,
    connectTimeout: TIMEOUT_MS,
    socketTimeout: TIMEOUT_MS,
    disconnectTimeout: 100,
    retryStrategy: (attempt) => Math.min(100 * attempt, 1000),
  });
  // The rejection says only that the connection closed. The event says why.
  let firstError: unknown;
  client.on('error', (error) => {
    firstError ??= error;
    onError(error);
  });
  try {
    await client.connect();
    if (firstError === undefined) return client;
  } catch (error) {
    firstError ??= error;
  }
  client.disconnect();
  const reason = getErrorMessage(firstError) || (firstError as NodeJS.ErrnoException).code;
  throw new AoicastError('server-unreachable', `Cannot use Redis at ${new URL(url).host}: ${reason}`);
}
