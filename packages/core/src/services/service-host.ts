/** Runs the services that a game has opened: maintains their neighbours, and delivers their messages. */
import { AoicastError, type PeerId } from '@aoicast/base';
import type { PeerTable } from '../multicast/peer-table.ts';
import type { Overlay } from '../overlay/overlay.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import type { Link } from '../transport/link.ts';
import type { ServiceMessage } from '../wire/peer-message.ts';
import { Port, type PortHost } from './port.ts';
import { HANDOVER_MS, MAX_SERVICES, type Service, type ServicePort } from './service.ts';
import { ServiceLinkManager } from './service-link-manager.ts';

const PLAN_INTERVAL_MS = 250;

export class ServiceHost {
  private readonly context: PeerContext;
  private readonly overlay: Overlay;
  readonly serviceLinks: ServiceLinkManager;
  private readonly running = new Map<string, { port: Port; service: Service }>();
  private readonly host: PortHost;
  private planAtMs = 0;
  private handover: { untilMs: number; end(): void } | undefined;

  constructor(
    context: PeerContext,
    overlay: Overlay,
    peers: PeerTable,
    onPacket: (link: Link, bytes: Uint8Array) => void,
  ) {
    this.context = context;
    this.overlay = overlay;
    this.serviceLinks = new ServiceLinkManager(
      context,
      overlay,
      {
        onOpened: (link) => this.handleLinkOpened(link),
        onPacket,
        onClosed: (link) => this.handleLinkClosed(link),
      },
      (to, signal) =>
        [...this.running.values()].some(({ service }) => this.callGuarded(() => service.carry?.(to, signal))),
    );
    this.host = {
      overlay,
      peers,
      pacers: new Map(),
      getLink: (peerId) => this.getLink(peerId),
      handleSignal: (signal) => this.serviceLinks.dialer.receive(signal, 'overlay'),
    };
  }

  get isEmpty(): boolean {
    return this.running.size === 0;
  }

  open<Opened extends Service>(name: string, create: (port: ServicePort) => Opened): Opened {
    if (this.running.has(name) || this.running.size >= MAX_SERVICES) {
      throw new AoicastError(
        'bad-option',
        `Cannot open the service '${name}': a world has up to ${MAX_SERVICES}, each opened once.`,
      );
    }
    const port = new Port(this.context, name, this.host);
    const service = create(port);
    this.running.set(name, { port, service });
    port.refreshSeniors();
    for (const link of [...this.overlay.links.all, ...this.serviceLinks.links.all])
      port.announceService(link);
    return service;
  }

  /** For game links and service links alike. */
  handleLinkOpened(link: Link): void {
    for (const { port } of this.running.values()) port.announceService(link);
  }

  handleLinkClosed({ peerId, hasQuit, mayResume, isDraining }: Link): void {
    if (this.getLink(peerId)) return;
    this.host.pacers.delete(peerId);
    // A peer that may resume still holds its leases, so a service must wait for those as after an outage.
    const reason = mayResume ? 'lost' : hasQuit ? 'quit' : isDraining ? 'retired' : 'lost';
    for (const { port, service } of this.running.values()) {
      if (port.neighbours.delete(peerId)) this.callGuarded(() => service.unlinked?.(peerId, reason));
    }
  }

  receive(link: Link, { name, data }: ServiceMessage): void {
    const running = this.running.get(name);
    if (!running) return;
    const { port, service } = running;
    if (port.addNeighbour(link)) this.callGuarded(() => service.linked?.(link.peerId));
    if (data) this.callGuarded(() => service.receive(link.peerId, data));
  }

  tick(nowMs: number): void {
    if (this.isEmpty) return;
    this.serviceLinks.links.tick(nowMs);
    for (const [peerId, pacer] of this.host.pacers) {
      const link = pacer.queuedBytes > 0 && this.getLink(peerId);
      if (link) pacer.flush(link, nowMs);
    }
    for (const { service } of this.running.values()) this.callGuarded(() => service.tick?.(nowMs));
    if (nowMs >= (this.handover?.untilMs ?? Infinity)) this.handover?.end();
    if (nowMs < this.planAtMs) return;
    this.planAtMs = nowMs + PLAN_INTERVAL_MS;
    this.serviceLinks.plan(
      [...this.running.values()].map(({ port }) => port.requestedPeers),
      nowMs,
    );
  }

  /** In reverse order of opening, since a service may depend on earlier ones. */
  handOver(): Promise<void> {
    const leaveInOrder = async (): Promise<void> => {
      for (const { service } of [...this.running.values()].reverse()) {
        await this.callGuarded(() => service.leave?.())?.catch((error) =>
          this.context.platform.reportError(error),
        );
      }
    };
    return new Promise((end) => {
      this.handover = { untilMs: this.context.platform.nowMs() + HANDOVER_MS, end };
      void leaveInOrder().then(end);
    });
  }

  close(): Promise<void> {
    const running = [...this.running.values()].reverse();
    this.running.clear();
    for (const { port, service } of running) {
      port.neighbours.clear();
      this.callGuarded(() => service.closed?.());
    }
    return this.serviceLinks.close();
  }

  /** A game link is preferred, since a message there can share a packet with heartbeats. */
  private getLink(peerId: PeerId): Link | undefined {
    const gameLink = this.overlay.links.get(peerId);
    return gameLink && !gameLink.isDegraded ? gameLink : (this.serviceLinks.links.get(peerId) ?? gameLink);
  }

  private callGuarded<Result>(call: () => Result): Result | undefined {
    try {
      return call();
    } catch (error) {
      this.context.platform.reportError(error);
      return undefined;
    }
  }
}
