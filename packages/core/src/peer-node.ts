/**
 * The composition root of one peer's protocol, on any platform. It trusts its caller: the `sdk` package
 * validates and encodes the arguments.
 */
import { derivePeerId, getDistance, type PeerId, type Position } from '@aoicast/base';
import { Dispatcher } from './dispatcher.ts';
import type { Stats, Status } from './metrics/stats.ts';
import { TrafficMeter } from './metrics/traffic-meter.ts';
import { AoiMulticast } from './multicast/aoi-multicast.ts';
import type { ForwardingPolicy } from './multicast/forwarding-policy.ts';
import { UPDATE_INTERVAL_MS } from './multicast/local-topology.ts';
import type { StatusReport } from './overlay/connectivity.ts';
import { Overlay } from './overlay/overlay.ts';
import type { Listener } from './runtime/listener.ts';
import type { PeerContext } from './runtime/peer-context.ts';
import type { DeadlineTimer, Platform } from './runtime/platform.ts';
import { RelayRateLimiter } from './runtime/relay-rate-limiter.ts';
import type { CommonSettings } from './runtime/settings.ts';
import { SharedClock } from './runtime/shared-clock.ts';
import { BanList } from './security/ban-list.ts';
import { SignatureService } from './security/signature-service.ts';
import type { Service, ServicePort } from './services/service.ts';
import { ServiceHost } from './services/service-host.ts';
import { JUMP_RADII } from './topology/tracking-range.ts';
import type { Link } from './transport/link.ts';
import { RequestManager } from './unicast/request-manager.ts';
import { createPeerLeftError } from './unicast/unicast-transport.ts';
import type { Identity } from './wire/keys.ts';
import { createWorldKey } from './wire/signing-input.ts';

/** Timeouts and visibility are updated at least this often, however low `tickHz` is. */
const MAX_TICK_MS = 100;
/** After a longer pause, queued packets are processed before any peer is timed out. */
const STALL_MS = 1000;
/** Short, but it coalesces the updates of a game that jumps on every frame. */
const JUMP_UPDATE_DELAY_MS = 40;
/** An event timestamped this soon after a local jump may have been sent before it. */
const CLOCK_SKEW_MS = 10;

export interface Settings extends CommonSettings {
  forwarding: ForwardingPolicy;
}

export class PeerNode {
  private position: Position;
  private readonly listener: Listener;
  readonly id: PeerId;
  /** Resolves once the server has admitted this peer. */
  readonly joined: Promise<void>;
  private readonly context: PeerContext;
  private readonly multicast: AoiMulticast;
  private readonly overlay: Overlay;
  private readonly requests: RequestManager;
  private readonly services: ServiceHost;
  private readonly dispatcher: Dispatcher;
  private readonly timer: DeadlineTimer;
  private readonly stopWatchingPage: (() => void) | undefined;
  private status: Status = 'online';
  private statusCause: StatusReport['cause'];
  /** The page is in the back/forward cache, which admits no page with an open connection. */
  private isSuspended = false;
  private leaving: Promise<void> | undefined;
  private isClosed = false;
  private timerAtMs = Infinity;
  private tickAtMs: number;
  private topologyDueMs = 0;
  private hasJumped = false;
  private wasStalled = false;

  constructor(
    platform: Platform,
    identity: Identity,
    settings: Settings,
    position: Position,
    state: Uint8Array,
    listener: Listener,
  ) {
    this.position = position;
    this.listener = listener;
    const nowMs = (this.tickAtMs = platform.nowMs());
    const id = (this.id = derivePeerId(identity.signingKey));
    const worldKey = createWorldKey(settings.world, settings.aoiRadius);
    const meter = new TrafficMeter(settings.maxUploadBytesPerSecond, nowMs);
    const signatures = new SignatureService(platform, identity, worldKey, meter);
    const clock = new SharedClock(() => platform.nowMs());
    const wakeAt = (atMs: number): void => this.wakeAt(atMs);
    const context = (this.context = {
      id,
      worldKey,
      settings,
      platform,
      identity,
      clock,
      signatures,
      meter,
      relayLimiter: new RelayRateLimiter(settings.maxUploadBytesPerSecond, meter, nowMs),
      banList: new BanList(),
      wakeAt,
    });

    this.multicast = new AoiMulticast(context, settings.forwarding, position, state, {
      ...listener,
      leave: (peerId, reason) => {
        if (reason !== 'range') this.requests.fail(createPeerLeftError(peerId), peerId);
        listener.leave(peerId, reason);
      },
    });
    const joining = Promise.withResolvers<void>();
    this.joined = joining.promise;
    this.overlay = new Overlay(context, this.multicast, {
      onAdmitted: () => {
        this.multicast.events.setArrivalTime(clock.getTimeMs(nowMs));
        void this.overlay.convergence.start(platform.nowMs());
        joining.resolve();
      },
      onRejected: joining.reject,
      onOpened: (link) => this.services.handleLinkOpened(link),
      onPacket: (link, bytes) => this.handlePacket(link, bytes),
      onClosed: (link) => this.services.handleLinkClosed(link),
      onSignal: (signal) => this.dispatcher.handleSignal(signal, 'server'),
    });
    this.requests = new RequestManager(
      context,
      this.multicast.peers,
      this.overlay.router,
      this.multicast.visibility,
      listener,
    );
    this.services = new ServiceHost(context, this.overlay, this.multicast.peers, (link, bytes) =>
      this.handlePacket(link, bytes),
    );
    // A new neighbour is waiting for route advertisements.
    this.dispatcher = new Dispatcher(
      context,
      this.multicast,
      this.overlay,
      this.requests.transport,
      this.services,
      () => this.scheduleTopologyUpdate(platform.nowMs()),
    );

    this.stopWatchingPage = platform.watchPage?.({
      onHide: (mayResume) => {
        this.sendLeaveMessage(mayResume);
        if (mayResume) this.suspend();
        else void this.leave();
      },
      onResume: () => this.resume(),
    });
    this.timer = platform.createTimer(() => this.handleTimeout());
    this.wakeAt(nowMs);
  }

  getTimeMs(): number {
    return this.context.clock.getMonotonicTimeMs();
  }

  move(position: Position): void {
    if (this.isJumpTo(position)) void this.jump(position, false);
    else this.multicast.publisher.move((this.position = position), this.context.platform.nowMs());
  }

  teleport(position: Position): Promise<void> {
    return this.jump(position, true);
  }

  setState(state: Uint8Array): void {
    this.multicast.publisher.setState(state, this.context.platform.nowMs());
  }

  emit(type: string, payload: Uint8Array, reliable: boolean, radius: number | undefined): void {
    this.multicast.publisher.emit(type, payload, reliable, radius);
  }

  send(to: PeerId, type: string, payload: Uint8Array): Promise<void> {
    return this.requests.send(to, type, payload);
  }

  request(to: PeerId, type: string, payload: Uint8Array, timeoutMs: number): Promise<unknown> {
    return this.requests.request(to, type, payload, timeoutMs);
  }

  openService<Opened extends Service>(name: string, create: (port: ServicePort) => Opened): Opened {
    return this.services.open(name, create);
  }

  getStats(): Stats {
    const { meter } = this.context;
    const { links, dialer, planner } = this.overlay;
    const { voronoi, sites } = this.multicast.topology;
    return {
      links: links.all.map((link) => link.getStats()),
      serviceLinks: this.services.serviceLinks.links.all.map((link) => link.getStats()),
      openingLinks: dialer.dials.map(({ peerId, stage }) => ({ peerId, stage })),
      failedDials: { ...dialer.failures },
      voronoiNeighbours: voronoi.map(({ id }) => id),
      sites: sites.slice(1).map((peer) => peer.getStats()),
      iaoiRadius: planner.iaoiRadius,
      bytesSentPerSecond: meter.sentPerSecond,
      bytesReceivedPerSecond: meter.receivedPerSecond,
      drops: { ...meter.drops },
    };
  }

  leave(): Promise<void> {
    if (this.leaving) return this.leaving;
    // The game's handlers may call this again, or emit, so they run before the shutdown starts.
    this.leaving = Promise.resolve().then(() => this.shutDown());
    this.setStatus({ status: 'left' });
    return this.leaving;
  }

  private async shutDown(): Promise<void> {
    const { signatures, platform } = this.context;
    this.stopWatchingPage?.();
    this.isSuspended = false;
    await this.requests.close();
    this.dispatcher.isLeaving = true;
    // The game's last events are still being signed.
    this.multicast.publisher.publishState(platform.nowMs());
    await signatures.waitUntilIdle();
    if (!this.services.isEmpty) {
      // Other players get `leave` without waiting for the handover.
      this.sendLeaveMessage();
      for (const link of this.overlay.links.all) link.setDraining(platform.nowMs());
      await this.services.handOver();
    }
    this.isClosed = true;
    this.timer.close();
    signatures.close();
    this.sendLeaveMessage();
    await Promise.all([this.services.close(), this.overlay.close()]);
  }

  private suspend(): void {
    this.isSuspended = true;
    void this.services.serviceLinks.close();
    this.overlay.suspend();
  }

  /** Rejoins under the same id, as after a jump: events from before this moment are not delivered. */
  private resume(): void {
    if (!this.isSuspended) return;
    this.isSuspended = false;
    const { platform, clock } = this.context;
    const nowMs = platform.nowMs();
    this.multicast.publisher.startEpoch(nowMs);
    this.multicast.events.setArrivalTime(clock.getTimeMs(nowMs));
    this.overlay.server.reconnect();
    this.hasJumped = true;
    void this.jump(this.position, false);
  }

  private get links(): readonly Link[] {
    const { all } = this.overlay.links;
    return this.services.isEmpty ? all : [...all, ...this.services.serviceLinks.links.all];
  }

  private sendLeaveMessage(mayResume = false): void {
    const message = this.multicast.publisher.encodeLeaveMessage(mayResume);
    if (message) for (const link of this.links) link.sendLast(message);
  }

  private isJumpTo(position: Position): boolean {
    return getDistance(position, this.position) > JUMP_RADII * this.context.settings.aoiRadius;
  }

  private jump(position: Position, snap: boolean): Promise<void> {
    const nowMs = this.context.platform.nowMs();
    if (this.isJumpTo(position)) {
      this.hasJumped = true;
      this.multicast.events.setArrivalTime(this.context.clock.getTimeMs(nowMs) + CLOCK_SKEW_MS);
    }
    this.multicast.publisher.jump((this.position = position), snap, nowMs);
    this.scheduleTopologyUpdate(nowMs + JUMP_UPDATE_DELAY_MS);
    return this.overlay.convergence.start(nowMs);
  }

  private scheduleTopologyUpdate(atMs: number): void {
    this.topologyDueMs = this.tickAtMs = Math.min(this.tickAtMs, atMs);
    this.wakeAt(this.tickAtMs);
  }

  private wakeAt(atMs: number): void {
    if (atMs >= this.timerAtMs || this.isClosed) return;
    this.timerAtMs = atMs;
    this.timer.set(atMs);
  }

  private handleTimeout(): void {
    const nowMs = this.context.platform.nowMs();
    // Suppresses `wakeAt`, which the work below calls many times.
    this.timerAtMs = -Infinity;
    try {
      if (nowMs >= this.tickAtMs) this.tick(nowMs);
      for (const link of this.links) link.flush(nowMs);
    } finally {
      this.timerAtMs = Infinity;
      this.wakeAt(this.links.reduce((atMs, link) => Math.min(atMs, link.dueMs), this.tickAtMs));
    }
  }

  private tick(nowMs: number): void {
    const tickMs = Math.min(MAX_TICK_MS, this.context.settings.tickMs);
    const lateMs = nowMs - this.tickAtMs;
    this.tickAtMs = nowMs + tickMs - (lateMs < tickMs ? lateMs : 0);
    // Under heavy timer throttling every tick is late, so only every other one is skipped.
    this.wasStalled = lateMs > STALL_MS && !this.wasStalled;
    if (this.wasStalled || this.isSuspended) return;

    this.context.meter.tick(nowMs);
    this.context.relayLimiter.tick(nowMs);
    this.overlay.tick(nowMs);
    this.services.tick(nowMs);
    if (!this.overlay.server.ticket || this.dispatcher.isLeaving) return;
    this.multicast.tick(nowMs);
    this.requests.tick(nowMs);
    this.listener.tick(nowMs);
    if (this.hasJumped) this.overlay.handleJump(nowMs);
    this.hasJumped = false;
    if (nowMs >= this.topologyDueMs) {
      this.multicast.updateTopology(nowMs);
      this.overlay.updateLinks(nowMs);
      // A push-based tree grows by one level with each topology update.
      const needsFastUpdates =
        this.overlay.convergence.isPending || this.context.settings.forwarding.isPushBased;
      const updateIntervalMs = needsFastUpdates
        ? UPDATE_INTERVAL_MS.min
        : this.multicast.topology.updateIntervalMs;
      this.topologyDueMs = nowMs + updateIntervalMs - tickMs / 2;
    }
    this.setStatus(this.overlay.connectivity.getStatus(nowMs));
  }

  private setStatus({ status, cause, reason }: StatusReport): void {
    if ((status === this.status && cause === this.statusCause) || this.status === 'left') return;
    this.status = status;
    this.statusCause = cause;
    this.listener.status(status, reason);
  }

  private handlePacket(link: Link, bytes: Uint8Array): void {
    const nowMs = this.context.platform.nowMs();
    this.dispatcher.receive(link, bytes, nowMs);
    // Incoming packets drive the peer while its timers are throttled.
    if (nowMs >= this.timerAtMs && !this.isClosed) this.handleTimeout();
  }
}
