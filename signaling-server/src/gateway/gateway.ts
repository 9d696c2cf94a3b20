/**
 * Connects the HTTP server to the matchmaker through socket.io. WebSocket only, so that load balancers need no
 * sticky sessions.
 */
import { createServer, type IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import { SOCKET_PATH } from '@aoicast/core';
import { Server, type Socket } from 'socket.io';
import { getClientAddress, getRemoteAddress, type IsProxy } from '../http/client-address.ts';
import { rejectUpgrade } from '../http/mount.ts';
import { ClientConnection, type GatewayDependencies } from './client-connection.ts';

/** Fits a join with the longest token, or the largest signal in base64, with a margin. */
const MAX_FRAME_BYTES = 16 * 1024;

export function createSocketServer(): Server {
  // socket.io replaces the listeners of the HTTP server that it is given, and closes it. This one never
  // listens.
  return new Server(createServer(), {
    path: SOCKET_PATH,
    transports: ['websocket'],
    serveClient: false,
    maxHttpBufferSize: MAX_FRAME_BYTES,
  });
}

export class Gateway {
  private readonly io: Server;
  private readonly isProxy: IsProxy;
  private readonly dependencies: GatewayDependencies;
  isClosing = false;
  private readonly connections = new WeakMap<IncomingMessage, ClientConnection>();

  constructor(io: Server, isProxy: IsProxy, dependencies: GatewayDependencies) {
    this.io = io;
    this.isProxy = isProxy;
    this.dependencies = dependencies;
    io.engine.on('connection', (connection: Socket['conn']) =>
      this.connections.get(connection.request)?.monitor(connection),
    );
    io.on('connection', (socket) => this.connections.get(socket.request)?.startSession(socket));
  }

  upgrade(request: IncomingMessage, tcpSocket: Duplex, head: Buffer): void {
    if (this.isClosing) return rejectUpgrade(tcpSocket, '503 Service Unavailable');
    // This would move a session onto a TCP socket that no `ClientConnection` monitors.
    if (new URLSearchParams(request.url?.slice(request.url.indexOf('?'))).has('sid')) {
      return rejectUpgrade(tcpSocket, '400 Bad Request');
    }
    // The listeners of Node, ws, engine.io and this server exceed the ten at which Node warns of a leak.
    tcpSocket.setMaxListeners(20);
    const { gate, telemetry } = this.dependencies;
    const client = getClientAddress(request, this.isProxy);
    if (request.headers['x-forwarded-for'] && !this.isProxy(getRemoteAddress(request))) {
      telemetry.warnOnce(
        'ignoring X-Forwarded-For. Behind a proxy, all players share its limits until --trust-proxy names it',
      );
    }

    const result = gate.accept(tcpSocket, client.network, request.headers.origin);
    if (result === 'flood') {
      telemetry.recordEvent({ type: 'dropped', reason: 'flood' });
      return rejectUpgrade(tcpSocket, '429 Too Many Requests');
    }
    const rejection = result === 'accepted' ? undefined : result;
    this.connections.set(
      request,
      new ClientConnection(request, tcpSocket, client, rejection, this.dependencies),
    );
    this.io.httpServer.emit('upgrade', request, tcpSocket, head);
  }

  async close(): Promise<void> {
    this.isClosing = true;
    await this.io.close();
    await this.dependencies.gate.drain();
  }
}
