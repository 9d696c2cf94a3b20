/** One end of a simulated WebRTC connection. It counts the bytes that Chromium was measured to send. */
import {
  countPackets,
  HANDSHAKE_BYTES,
  PACKET_OVERHEAD_BYTES,
  type Connection,
  type ConnectionHandlers,
} from '@aoicast/core';
import { createMockSdp } from './mock-sdp.ts';
import type { Network, NetworkOptions } from './network.ts';
import type { VirtualHost } from './virtual-host.ts';

const HANDSHAKE_ROUND_TRIPS = 3.5;
const HANDSHAKE_PACKETS = 12;
/** ICE checks, sent by a dial that fails. */
const FAILED_ICE_BYTES = 1500;
const KEEPALIVE_BYTES_PER_SECOND = 86;
const KEEPALIVE_MS = 2500;
/** SCTP acknowledges every second packet, or a lone one after this long, unless data leaves first. */
const ACK_DELAY_MS = 200;
const BARE_ACK_BYTES = 61;
/** The reliable channel, and each flight of the handshake, resends after this plus a round trip. */
const RESEND_MS = 200;
const MAX_RESENDS = 8;
const CLOSE_BYTES = 200;
/** How long ICE takes to give up on a peer that is gone. */
const ICE_TIMEOUT_MS = 16_000;

/** Finds the far end of a connection by the text of its offer or answer. */
export class ConnectionRegistry {
  private readonly waiting = new Map<string, VirtualConnection>();
  private count = 0;

  register(connection: VirtualConnection): string {
    const description = createMockSdp(++this.count);
    this.waiting.set(description, connection);
    return description;
  }

  find(description: string): VirtualConnection | undefined {
    return this.waiting.get(description);
  }

  unregister(description: string): void {
    this.waiting.delete(description);
  }
}

export class VirtualConnection implements Connection {
  private readonly network: Network;
  private readonly registry: ConnectionRegistry;
  private readonly host: VirtualHost;
  private readonly initiator: boolean;
  private readonly handlers: ConnectionHandlers;
  bufferedBytes = 0;
  private state: 'opening' | 'open' | 'closed' = 'opening';
  private readonly description: string;
  private remote: VirtualConnection | undefined;
  private route: { options: NetworkOptions; latencyMs: number } | undefined;
  /** Reliable messages that wait for a cut to heal. */
  private stalled: (() => void)[] = [];
  /** When the last reliable message arrives. The next cannot overtake it. */
  private reliableAtMs = 0;
  /** When the one unacknowledged packet arrived. */
  private unackedSinceMs: number | undefined;
  private cutOffMs = 0;
  /** The protocol has closed it, and gets no further callbacks. */
  private isReleased = false;

  constructor(
    network: Network,
    registry: ConnectionRegistry,
    host: VirtualHost,
    initiator: boolean,
    handlers: ConnectionHandlers,
  ) {
    this.network = network;
    this.registry = registry;
    this.host = host;
    this.initiator = initiator;
    this.handlers = handlers;
    this.description = registry.register(this);
    if (initiator) this.defer(() => handlers.onSignal(this.description));
  }

  signal(data: string): void {
    const remote = this.registry.find(data);
    if (!remote || this.remote || this.state !== 'opening') return;
    this.remote = remote;
    if (this.initiator) this.runHandshake(remote);
    else this.defer(() => this.handlers.onSignal(this.description));
  }

  sendUnreliable(bytes: Uint8Array): void {
    const { remote, network } = this;
    if (!remote || !this.canSend) return;
    const packets = this.countMessage(bytes);
    for (let i = 0; i < packets; i++) if (network.drawLoss()) return;
    if (!network.canReach(this.host, remote.host)) return;
    for (let copies = network.drawDuplicate() ? 2 : 1; copies > 0; copies--) {
      const atMs = this.getArrivalMs(remote, bytes.length + packets * PACKET_OVERHEAD_BYTES);
      network.scheduler.schedule(atMs + network.drawReorderDelayMs(), () => remote.receive(bytes, packets));
    }
  }

  sendReliable(bytes: Uint8Array): void {
    const { remote } = this;
    if (!remote || !this.canSend) return;
    const packets = this.countMessage(bytes);
    let resends = 0;
    for (let i = 0; i < packets; i++) {
      const lost = this.countLosses();
      this.host.countSent(lost * (Math.ceil(bytes.length / packets) + PACKET_OVERHEAD_BYTES), lost);
      resends = Math.max(resends, lost);
    }
    this.bufferedBytes += bytes.length;
    this.sendWhenReachable(remote, () =>
      this.scheduleInOrder(remote, bytes.length + packets * PACKET_OVERHEAD_BYTES, resends, () => {
        this.bufferedBytes -= bytes.length;
        remote.receive(bytes, packets);
      }),
    );
  }

  close(): Promise<void> {
    const { remote, network } = this;
    if (remote && this.canSend) {
      this.host.countSent(CLOSE_BYTES, 2);
      // The close notification is sent once, and may be lost.
      if (!network.drawLoss() && network.canReach(this.host, remote.host))
        this.scheduleInOrder(remote, CLOSE_BYTES, 0, () => remote.fail());
    }
    this.markClosed();
    this.isReleased = true;
    return Promise.resolve();
  }

  private get canSend(): boolean {
    return this.state === 'open' && !this.host.hasCrashed;
  }

  private runHandshake(remote: VirtualConnection): void {
    const { network } = this;
    const ends = [this, remote];
    if (
      remote.remote !== this ||
      !network.canLink(this.host, remote.host) ||
      !network.canReachBothWays(this.host, remote.host)
    ) {
      for (const { host } of ends) if (!host.hasCrashed) host.countSent(FAILED_ICE_BYTES, HANDSHAKE_PACKETS);
      return;
    }
    const roundTripMs = this.getRoundTripMs(remote);
    let resends = 0;
    for (let flight = 0; flight < 2 * HANDSHAKE_ROUND_TRIPS; flight++) resends += this.countLosses();
    const bytes = Math.round(HANDSHAKE_BYTES * (1 + resends / HANDSHAKE_PACKETS));
    for (const { host } of ends) host.countSent(bytes, HANDSHAKE_PACKETS + resends);
    const openAtMs =
      network.scheduler.nowMs + HANDSHAKE_ROUND_TRIPS * roundTripMs + resends * (RESEND_MS + roundTripMs);
    network.scheduler.schedule(openAtMs, () => {
      if (!network.canReachBothWays(this.host, remote.host) || ends.some(({ state }) => state !== 'opening'))
        return;
      for (const end of ends) end.open();
    });
  }

  // oxlint-disable-next-line no-unused-private-class-members -- It is called on both ends, not on `this`.
  private open(): void {
    this.state = 'open';
    this.registry.unregister(this.description);
    this.host.traffic.linksOpened++;
    this.host.traffic.linksOpen++;
    this.defer(() => this.handlers.onOpen());
    this.keepAlive();
  }

  private keepAlive(): void {
    const { scheduler } = this.network;
    scheduler.schedule(scheduler.nowMs + KEEPALIVE_MS, () => {
      if (this.state !== 'open' || !this.remote) return;
      if (this.host.hasCrashed) return this.markClosed();
      this.host.countSent((KEEPALIVE_BYTES_PER_SECOND * KEEPALIVE_MS) / 1000, 2);
      const isAnswered =
        this.remote.state === 'open' && this.network.canReachBothWays(this.host, this.remote.host);
      this.cutOffMs = isAnswered ? 0 : this.cutOffMs + KEEPALIVE_MS;
      if (this.cutOffMs >= ICE_TIMEOUT_MS) this.fail();
      else this.keepAlive();
    });
  }

  private receive(bytes: Uint8Array, packets: number): void {
    if (this.state !== 'open' || this.host.hasCrashed) return;
    this.countOverdueAck();
    const unacked = packets + (this.unackedSinceMs === undefined ? 0 : 1);
    const acks = Math.floor(unacked / 2);
    this.host.countSent(acks * BARE_ACK_BYTES, acks);
    this.unackedSinceMs = unacked % 2 === 1 ? this.network.scheduler.nowMs : undefined;
    this.host.run(() => this.isReleased || this.handlers.onMessage(bytes));
  }

  /** Returns the number of packets. */
  private countMessage(bytes: Uint8Array): number {
    this.countOverdueAck();
    this.unackedSinceMs = undefined;
    const packets = countPackets(bytes.length);
    this.host.countSent(bytes.length + packets * PACKET_OVERHEAD_BYTES, packets);
    return packets;
  }

  private countOverdueAck(): void {
    if (this.network.scheduler.nowMs - (this.unackedSinceMs ?? Infinity) < ACK_DELAY_MS) return;
    this.unackedSinceMs = undefined;
    this.host.countSent(BARE_ACK_BYTES);
  }

  private countLosses(): number {
    let losses = 0;
    while (losses < MAX_RESENDS && this.network.drawLoss()) losses++;
    return losses;
  }

  private getLatencyMs(remote: VirtualConnection): number {
    const { options } = this.network;
    if (this.route?.options !== options)
      this.route = { options, latencyMs: this.network.getLatencyMs(this.host, remote.host) };
    return this.route.latencyMs;
  }

  private getRoundTripMs(remote: VirtualConnection): number {
    return this.getLatencyMs(remote) + remote.getLatencyMs(this);
  }

  private getArrivalMs(remote: VirtualConnection, wireBytes: number): number {
    const { network } = this;
    return remote.host.scheduleDownload(
      wireBytes,
      network.scheduler.nowMs + network.addJitter(this.getLatencyMs(remote)),
    );
  }

  /** SCTP buffers what a cut blocks, and retransmits for as long as the connection lasts. */
  private sendWhenReachable(remote: VirtualConnection, send: () => void): void {
    const { network } = this;
    const retry = (): void => {
      if (!this.canSend) this.stalled = [];
      else if (network.canReachBothWays(this.host, remote.host))
        for (const next of this.stalled.splice(0)) next();
      else network.scheduler.schedule(network.scheduler.nowMs + RESEND_MS, retry);
    };
    if (this.stalled.push(send) === 1) retry();
  }

  private scheduleInOrder(
    remote: VirtualConnection,
    wireBytes: number,
    resends: number,
    deliver: () => void,
  ): void {
    const atMs = this.getArrivalMs(remote, wireBytes) + resends * (RESEND_MS + this.getRoundTripMs(remote));
    this.reliableAtMs = Math.max(this.reliableAtMs, atMs);
    this.network.scheduler.schedule(this.reliableAtMs, deliver);
  }

  private fail(): void {
    if (this.state === 'closed') return;
    this.markClosed();
    this.defer(() => this.handlers.onClose());
  }

  private markClosed(): void {
    if (this.state === 'open') this.host.traffic.linksOpen--;
    this.state = 'closed';
    this.registry.unregister(this.description);
  }

  private defer(task: () => void): void {
    const { scheduler } = this.network;
    scheduler.schedule(scheduler.nowMs, () => this.host.run(() => this.isReleased || task()));
  }
}
