/** The HTTP server that is created when the options have no `httpServer`. */
import type { Server } from 'node:http';
import type { Socket } from 'node:net';
import type { Settings } from '../settings.ts';
import { getNetworkKey, type IsProxy } from './client-address.ts';
import { createHttpServer } from './listen.ts';
import { OpenSockets } from './open-sockets.ts';

/** A player's page also opens about six connections for its files. */
const CONNECTIONS_PER_SOCKET = 8;

export async function createOwnServer(
  settings: Settings,
  isProxy: IsProxy,
): Promise<{ server: Server; close(): Promise<void> }> {
  const server = await createHttpServer(settings);
  const connections = new OpenSockets();
  const maxPerAddress = CONNECTIONS_PER_SOCKET * settings.limits.socketsPerAddress;

  server.on('connection', (socket: Socket) => {
    const address = socket.remoteAddress;
    if (!address) return void socket.destroy();
    const network = getNetworkKey(address);
    if (connections.getByAddress(network).size >= maxPerAddress && !isProxy(address))
      return void socket.destroy();
    connections.add(network, socket);
  });
  // Once listening, an error is a failed accept, as when file descriptors run out. That is transient.
  server.once('listening', () =>
    server.on('error', ({ message }) =>
      settings.logger.error({ error: message }, 'cannot accept a connection'),
    ),
  );

  return {
    server,
    async close() {
      server.close();
      await connections.drain();
    },
  };
}
