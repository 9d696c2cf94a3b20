/** One WebSocket, from its upgrade to its close: its rate limits, its join timeout and its send backlog. */
import type { IncomingMessage } from 'node:http';
import type { Duplex } from 'node:stream';
import type { ServerMessage } from '@aoicast/core';
import type { Socket } from 'socket.io';
import type { Admit } from '../admission/admit.ts';
import type { ConnectionGate } from '../admission/connection-gate.ts';
import type { ClientAddress } from '../http/client-address.ts';
import { destroySoon } from '../http/open-sockets.ts';
import type { IceServers } from '../ice/ice-servers.ts';
import type { Matchmaker } from '../matchmaker.ts';
import { StrictTokenBucket, type Rate } from '../matchmaking/rate-limiter.ts';
import { RejectionError } from '../matchmaking/rejection-error.ts';
import type { ServerLimits } from '../options.ts';
import type { DropReason, Telemetry } from '../telemetry.ts';

/** Bytes queued for a slow reader. Beyond it, signals to that peer are dropped; beyond twice, the peer is. */
const MAX_BACKLOG_BYTES = 512 * 1024;
const RESPONSE_BYTES = 512;

export interface GatewayDependencies {
  matchmaker: Matchmaker;
  gate: ConnectionGate;
  admit: Admit | undefined;
  ice: IceServers;
  telemetry: Telemetry;
  limits: ServerLimits;
  nowMs: () => number;
}

export class ClientConnection {
  private readonly request: IncomingMessage;
  private readonly tcpSocket: Duplex;
  private readonly client: ClientAddress;
  private readonly rejection: RejectionError | undefined;
  private readonly dependencies: GatewayDependencies;
  private session: ReturnType<Matchmaker['accept']> | undefined;
  private backlogBytes = 0;
  private readonly joinTimer: NodeJS.Timeout;

  /** With a `rejection`, the connection lasts only until that has been sent. */
  constructor(
    request: IncomingMessage,
    tcpSocket: Duplex,
    client: ClientAddress,
    rejection: RejectionError | undefined,
    dependencies: GatewayDependencies,
  ) {
    this.request = request;
    this.tcpSocket = tcpSocket;
    this.client = client;
    this.rejection = rejection;
    this.dependencies = dependencies;
    this.joinTimer = setTimeout(() => this.handleJoinTimeout(), dependencies.limits.joinTimeoutMs);
    tcpSocket.once('close', () => clearTimeout(this.joinTimer));
  }

  /** The matchmaker limits messages, but never sees pings, acknowledgements and other events. */
  monitor(connection: Socket['conn']): void {
    const { limits, nowMs } = this.dependencies;
    const packets = new StrictTokenBucket(doubleRate(limits.messages));
    const bytes = new StrictTokenBucket(doubleRate(limits.signalBytes));
    connection.on('packet', () => {
      if (packets.tryConsume(1, nowMs())) return;
      this.drop('flood');
      // What has already been read would still be parsed.
      connection.close(true);
    });
    this.tcpSocket.on('data', (chunk: Buffer) => {
      if (!bytes.tryConsume(chunk.length, nowMs())) this.drop('flood');
      if (this.tcpSocket.writableLength > 2 * MAX_BACKLOG_BYTES) this.drop('not-reading');
    });
    // engine.io writes more to the TCP socket only once that has flushed all earlier data.
    connection.on('drain', () => (this.backlogBytes = 0));
    connection.once('close', () => destroySoon(this.tcpSocket));
  }

  startSession(socket: Socket): void {
    if (this.session) return this.drop('protocol');
    const { matchmaker, gate, admit, ice } = this.dependencies;
    const { address, network, hostname } = this.client;
    const session = matchmaker.accept({
      send: (message) => this.send(socket, message),
      close: () => socket.disconnect(true),
      admit: admit && ((join) => admit({ ...join, address, headers: this.request.headers })),
      iceServers: (peerId) => ice.getServersForPeer(peerId, hostname),
      tryConsumeSignalBytes: (bytes) => gate.tryConsumeSignalBytes(network, bytes),
    });
    this.session = session;
    socket.on('message', (message) => session.receive(message));
    socket.on('error', () => this.drop('protocol'));
    socket.on('disconnect', () => {
      session.handleClose();
      destroySoon(this.tcpSocket);
    });
    if (this.rejection) session.reject(this.rejection);
  }

  private send(socket: Socket, message: ServerMessage): void {
    const { gate, telemetry } = this.dependencies;
    if (message.type === 'welcome') {
      clearTimeout(this.joinTimer);
      gate.markJoined(this.tcpSocket, this.client.network);
    } else if (message.type === 'refused') {
      telemetry.logRejection({ address: this.client.address, code: message.code, reason: message.message });
    }

    const isSignal = message.type === 'signal';
    if (isSignal && this.backlogBytes > MAX_BACKLOG_BYTES) return;
    this.backlogBytes += isSignal ? message.data.length : RESPONSE_BYTES;
    if (this.backlogBytes > 2 * MAX_BACKLOG_BYTES) this.drop('not-reading');
    else socket.send(message);
  }

  private handleJoinTimeout(): void {
    if (!this.session) return this.drop('join-timeout');
    this.session.reject(new RejectionError('server-busy', 'The join did not finish in time. Try again.'));
  }

  private drop(reason: DropReason): void {
    if (this.tcpSocket.destroyed) return;
    this.tcpSocket.destroy();
    this.dependencies.telemetry.recordEvent({ type: 'dropped', reason });
    this.dependencies.telemetry.logRejection({ address: this.client.address, code: reason });
  }
}

function doubleRate({ burst, perSecond }: Rate): Rate {
  return { burst: 2 * burst, perSecond: 2 * perSecond };
}
