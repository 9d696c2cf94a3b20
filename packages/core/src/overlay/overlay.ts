/** The composition root of the overlay: the links, and the components that choose and open them. */
import type { AoicastError, PeerId } from '@aoicast/base';
import type { AoiMulticast } from '../multicast/aoi-multicast.ts';
import type { TrackedPeer } from '../multicast/tracked-peer.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import { Dialer } from '../transport/dialer.ts';
import type { Link } from '../transport/link.ts';
import { LinkSet, type LinkObserver } from '../transport/link-set.ts';
import type { SignalPath } from '../transport/signaller.ts';
import type { PositionReport } from '../wire/signaling.ts';
import { ConnectivityMonitor } from './connectivity.ts';
import { ConvergenceDetector } from './convergence-detector.ts';
import { Discovery } from './discovery.ts';
import { LinkPlanner } from './link-planner.ts';
import { OverlayRouter } from './overlay-router.ts';
import { SignalingClient } from './signaling-client.ts';

export interface OverlayHost extends LinkObserver {
  onAdmitted(): void;
  onRejected(error: AoicastError): void;
  onSignal(signal: Uint8Array): void;
}

/** In AOI radii a second. A peer that is at rest may start to move at any time. */
const MIN_REPORTED_SPEED_RADII = { joining: 0.4, playing: 0.08 };

export class Overlay {
  private readonly context: PeerContext;
  private readonly multicast: AoiMulticast;
  private readonly host: OverlayHost;
  readonly links: LinkSet;
  readonly router: OverlayRouter;
  readonly server: SignalingClient;
  readonly dialer: Dialer;
  readonly planner: LinkPlanner;
  readonly discovery: Discovery;
  readonly convergence: ConvergenceDetector;
  readonly connectivity: ConnectivityMonitor;

  constructor(context: PeerContext, multicast: AoiMulticast, host: OverlayHost) {
    this.context = context;
    this.multicast = multicast;
    this.host = host;
    const { peers, topology } = multicast;
    const now = (): number => context.platform.nowMs();
    this.links = new LinkSet(context, {
      onOpened: (link) => this.handleLinkOpened(link, now()),
      onPacket: (link, bytes) => host.onPacket(link, bytes),
      onClosed: (link) => this.handleLinkClosed(link, now()),
    });
    this.router = new OverlayRouter(context, this.links, peers);
    this.server = new SignalingClient(context, {
      getPositionReport: () => this.getPositionReport(),
      onWelcome: (isFirst) => (isFirst ? host.onAdmitted() : this.discovery.handleReconnect()),
      onJoinFailed: (error) => host.onRejected(error),
      onTicket: (ticket) => {
        multicast.publisher.setTicket(ticket, now());
        multicast.renewals.retryPending();
      },
      onContacts: (contacts) => {
        this.connectivity.handleContacts(contacts);
        this.discovery.handleContacts(contacts, now());
      },
      onSignal: (signal) => host.onSignal(signal),
    });
    this.dialer = new Dialer(context, this.links, context.settings.maxLinks, {
      getTicket: () => this.server.ticket,
      getIceServers: () => this.server.iceServers,
      sendSignal: (to, signal, path) => this.sendSignal(to, signal, path),
      getPeerTicket: (id) => peers.get(id)?.signedState?.ticket,
      isKnownTo: (id) => peers.get(id)?.isVisible === true && !this.convergence.isPending,
      getReferrals: (near, isFull) => this.discovery.getReferrals(near, isFull, now()),
      onReferrals: (dial, referrals) => this.discovery.handleReferrals(dial, referrals, now()),
      onDialEnded: (dial, outcome) => {
        if (outcome === 'connecting') this.connectivity.recordIceFailure(now());
        if (dial.isOutbound) this.discovery.handleDialEnded(dial, outcome);
      },
    });
    this.planner = new LinkPlanner(context, topology, this.links, this.dialer, (peer, isUrgent) =>
      this.dial(peer, isUrgent),
    );
    this.discovery = new Discovery(
      context,
      peers,
      topology,
      this.links,
      this.dialer,
      this.router,
      this.server,
    );
    this.connectivity = new ConnectivityMonitor(this.links, this.dialer.backoff, this.server);
    this.convergence = new ConvergenceDetector(topology, () => multicast.publisher.markArrived());
  }

  /** The position has changed too much for the current neighbours to know the new ones. */
  handleJump(nowMs: number): void {
    this.planner.handleJump();
    this.discovery.handleJump(nowMs);
  }

  tick(nowMs: number): void {
    this.server.tick(nowMs);
    this.links.tick(nowMs);
  }

  updateLinks(nowMs: number): void {
    this.dialer.tick(nowMs);
    this.router.evictExpired(nowMs);
    this.discovery.tick(nowMs);
    const isSearching = this.discovery.isSearching(nowMs);
    this.planner.plan(nowMs, isSearching);
    if (!this.convergence.isPending) return;
    const isDiallingRequired = this.planner.requiredNeighbours.some(
      ({ id, link }) => !link && this.dialer.isLinkedOrDialling(id),
    );
    this.convergence.update(nowMs, isSearching || isDiallingRequired, this.dialer.dials);
  }

  /** Closes every connection. `server.reconnect()` undoes it. */
  suspend(): void {
    void this.close();
    this.connectivity.reset();
  }

  async close(): Promise<void> {
    this.server.close();
    this.dialer.close();
    this.convergence.finish();
    await this.links.closeAll();
  }

  private handleLinkOpened(link: Link, nowMs: number): void {
    this.connectivity.reset();
    this.multicast.handleLinkOpened(link);
    this.planner.handleLinkOpened(link, nowMs);
    this.host.onOpened(link);
  }

  private handleLinkClosed(link: Link, nowMs: number): void {
    this.multicast.handleLinkClosed(link, nowMs);
    this.host.onClosed(link);
    if (link.isDrainingRemotely && link.isDesiredLocally)
      this.dialer.backoff.recordFailure(link.peerId, 'refused', nowMs);
    if (link.isDraining) return;
    this.connectivity.recordLinkLoss();
    this.discovery.handleLinkLoss(nowMs);
  }

  private getPositionReport(): PositionReport {
    const { x, y, speed } = this.multicast.topology.localPeer;
    const minSpeedRadii = this.server.ticket
      ? MIN_REPORTED_SPEED_RADII.playing
      : MIN_REPORTED_SPEED_RADII.joining;
    return {
      x,
      y,
      speed: Number(Math.max(speed, minSpeedRadii * this.context.settings.aoiRadius).toPrecision(2)),
    };
  }

  /** Signals alternate between the overlay and the server, after one was lost. */
  private dial({ id }: TrackedPeer, isUrgent: boolean): boolean {
    const { backoff } = this.dialer;
    const wasLost = backoff.getLastStage(id) === 'signaling' && backoff.getFailureCount(id) % 2 === 0;
    return this.dialer.dial(id, wasLost && this.server.isOnline ? 'server' : 'overlay', isUrgent);
  }

  private sendSignal(to: PeerId, signal: Uint8Array, path: SignalPath): void {
    if (path === 'server') this.server.sendSignal(to, signal);
    else this.router.send(to, 'signal', signal, path === 'overlay' ? undefined : path.via);
  }
}
