/** The server's real matchmaking, behind simulated WebSockets. */
import type { ClientMessage, ServerHandlers, ServerMessage, ServerSocket, Signer } from '@aoicast/core';
import { Matchmaker } from '@aoicast/signaling-server/matchmaker';
import { createMockIdentity, mockVerify } from './mock-crypto.ts';
import type { Network } from './network.ts';
import type { Random } from './random.ts';
import type { VirtualHost } from './virtual-host.ts';

/**
 * The server's clock at the start of a simulation. It is realistic, so that timestamps have their real encoded
 * size.
 */
const EPOCH_MS = Date.UTC(2027, 0, 1);
/** TCP, the WebSocket upgrade and socket.io's own handshake. */
const CONNECT_ROUND_TRIPS = 2.5;
const CONNECT_BYTES = { up: 900, down: 700 };
/** IP, TCP, WebSocket and socket.io around each message. */
const MESSAGE_OVERHEAD_BYTES = 52 + 6 + 14;
const TCP_ACK_BYTES = 52;
/** socket.io pings this often, and drops a client that stays silent for as long again. */
const PING_MS = 25_000;
const PING_BYTES = 2 * 58 + TCP_ACK_BYTES;

export class VirtualServer {
  private readonly network: Network;
  private readonly random: Random;
  private matchmaker: Matchmaker | undefined;
  private readonly signer: Signer;
  private readonly disconnectors = new Set<() => void>();

  constructor(network: Network, random: Random) {
    this.network = network;
    this.random = random;
    this.signer = createMockIdentity(random);
    this.start();
  }

  start(): void {
    this.matchmaker ??= new Matchmaker({
      nowMs: () => EPOCH_MS + this.network.scheduler.nowMs,
      random: this.random,
      nonce: () => this.random().toFixed(20),
      signer: this.signer,
      verify: mockVerify,
    });
  }

  stop(): void {
    this.matchmaker = undefined;
    for (const disconnect of this.disconnectors) disconnect();
  }

  connect(host: VirtualHost, handlers: ServerHandlers): ServerSocket {
    const { network } = this;
    const { scheduler } = network;
    const arrivalMs = { up: 0, down: 0 };
    let session: ReturnType<Matchmaker['accept']> | undefined;
    let isReleased = false;
    // Once a partition has dropped part of the TCP stream, nothing more is delivered.
    let isBroken = false;

    const transmit = (direction: 'up' | 'down', bytes: number, deliver: () => void): void => {
      if (host.hasCrashed) return;
      host.traffic.serverBytes += bytes + TCP_ACK_BYTES;
      host.countSent(direction === 'up' ? bytes : TCP_ACK_BYTES);
      isBroken ||= host.partitionId !== 0;
      if (isBroken) return;
      arrivalMs[direction] = Math.max(
        arrivalMs[direction],
        scheduler.nowMs + network.addJitter(network.serverLatencyMs),
      );
      scheduler.schedule(
        arrivalMs[direction],
        direction === 'up' ? deliver : () => host.run(() => isReleased || deliver()),
      );
    };
    const getWireBytes = (message: ClientMessage | ServerMessage): number =>
      JSON.stringify(message).length + MESSAGE_OVERHEAD_BYTES;
    const releaseSession = (): void => {
      this.disconnectors.delete(disconnect);
      session?.handleClose();
      session = undefined;
    };
    const disconnect = (): void => {
      transmit('down', TCP_ACK_BYTES, () => handlers.onClose('the server closed the connection'));
      releaseSession();
    };
    const ping = (wasAnswered: boolean): void => {
      if (!session) return;
      const isAnswered = host.isRunning && host.partitionId === 0 && !isBroken;
      if (!isAnswered && !wasAnswered) return disconnect();
      host.traffic.serverBytes += PING_BYTES;
      if (isAnswered) host.countSent(PING_BYTES / 2);
      scheduler.schedule(scheduler.nowMs + PING_MS, () => ping(isAnswered));
    };

    transmit('up', CONNECT_BYTES.up, () => {
      if (!this.matchmaker)
        return transmit('down', TCP_ACK_BYTES, () => handlers.onClose('connection refused'));
      host.traffic.serverBytes += CONNECT_BYTES.down;
      arrivalMs.down = scheduler.nowMs + (2 * CONNECT_ROUND_TRIPS - 1) * network.serverLatencyMs;
      this.disconnectors.add(disconnect);
      session = this.matchmaker.accept({
        send: (message) => transmit('down', getWireBytes(message), () => handlers.onMessage(message)),
        close: disconnect,
      });
      scheduler.schedule(scheduler.nowMs + PING_MS, () => ping(true));
    });
    return {
      send: (message) =>
        transmit('up', getWireBytes(message), () => session?.receive(JSON.parse(JSON.stringify(message)))),
      close: () => {
        isReleased = true;
        transmit('up', TCP_ACK_BYTES, releaseSession);
      },
    };
  }
}
