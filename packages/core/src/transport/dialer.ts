/** Opens links: sends and answers signed offers, times them out, and backs off from peers that fail. */
import { TokenBucket, type PeerId, type Point } from '@aoicast/base';
import type { DialStage } from '../metrics/stats.ts';
import { HANDSHAKE_BYTES } from '../metrics/traffic-meter.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import type { Connection } from '../runtime/platform.ts';
import { MAX_SIGNALS_PER_DIAL, type Signal } from '../wire/signal.ts';
import type { IceServer } from '../wire/signaling.ts';
import { Backoff } from './backoff.ts';
import type { Link } from './link.ts';
import type { LinkSet } from './link-set.ts';
import { OfferReplayFilter } from './offer-replay-filter.ts';
import { MAX_SIGNAL_AGE_MS, Signaller, type SignallerHost, type SignalPath } from './signaller.ts';

export interface DialerHost extends SignallerHost {
  getIceServers(): IceServer[];

  /**
   * The peers to refer a dialler at `near` to: instead of the local peer if it is full, and otherwise in
   * addition.
   */
  getReferrals?(near: Point, isFull: boolean): PeerId[];
  onReferrals?(dial: Dial, referrals: PeerId[]): void;
  onDialEnded?(dial: Dial, outcome: 'opened' | DialStage): void;
}

export interface Dial {
  readonly peerId: PeerId;
  readonly isOutbound: boolean;
  readonly dialledAtMs: number;
  readonly path: SignalPath;
  readonly isUrgent: boolean;
  readonly withTurn: boolean;
  /** The dialler's position, if it is dialling a contact from the server rather than a tracked peer. */
  readonly near: Point | undefined;
  stage: 'signaling' | 'connecting';
  /** When the stage began. */
  sinceMs: number;
}

interface Attempt extends Dial {
  connection: Connection;
  signalsSent: number;
  /** Bit i is set once signal i has been applied. */
  receivedSignalBits: number;
  /** The local offer or answer, kept for retransmission. */
  description?: string;
  retransmitCount: number;
}

const STAGE_TIMEOUT_MS = { signaling: 4000, connecting: 6000 };
/** A route through neighbours can break under a signal. A retransmission is cheaper than a new dial. */
const RETRANSMIT_INTERVAL_MS = 1000;
const MAX_RETRANSMITS = 3;
const GLARE_WINDOW_MS = 300;

/** One bucket each for outbound and inbound dials, however urgent. A join or a teleport takes about ten. */
const DIAL_RATE = { perSecond: 5, burst: 50 };

export class Dialer {
  private readonly context: PeerContext;
  private readonly links: LinkSet;
  private readonly maxLinks: number;
  private readonly host: DialerHost;
  readonly failures: Record<DialStage, number> = { signaling: 0, connecting: 0, refused: 0 };
  readonly backoff: Backoff;
  private readonly attempts = new Map<PeerId, Attempt>();
  private readonly replayFilter: OfferReplayFilter;
  private readonly signaller: Signaller;
  private readonly dialBuckets: Record<'outbound' | 'inbound', TokenBucket>;
  private hasLinkedWithoutTurn = false;

  constructor(context: PeerContext, links: LinkSet, maxLinks: number, host: DialerHost) {
    this.context = context;
    this.links = links;
    this.maxLinks = maxLinks;
    this.host = host;
    this.backoff = new Backoff(() => context.platform.random());
    this.replayFilter = new OfferReplayFilter(context);
    this.signaller = new Signaller(context, links.areServiceLinks, host);
    const burst = context.settings.dialsPerSecond === Infinity ? Infinity : DIAL_RATE.burst;
    const perSecond = Math.max(DIAL_RATE.perSecond, context.settings.dialsPerSecond);
    this.dialBuckets = {
      outbound: new TokenBucket(perSecond, burst),
      inbound: new TokenBucket(perSecond, burst),
    };
  }

  get dials(): Dial[] {
    return [...this.attempts.values()];
  }

  /** How many more links may be opened. The last one or two slots are reserved for urgent dials. */
  getFreeCapacity(isUrgent: boolean): number {
    const { maxLinks } = this;
    const reserve = isUrgent || maxLinks < 3 ? 0 : maxLinks < 12 ? 1 : 2;
    return maxLinks - reserve - this.links.all.length - this.attempts.size;
  }

  isLinkedOrDialling(peerId: PeerId): boolean {
    return this.attempts.has(peerId) || this.links.get(peerId) !== undefined;
  }

  /** Returns false if there is no capacity, the peer is already linked or dialled, or it is in backoff. */
  dial(peerId: PeerId, path: SignalPath, isUrgent: boolean, near?: Point): boolean {
    const { id, platform, clock } = this.context;
    const nowMs = platform.nowMs();
    if (peerId === id || this.getFreeCapacity(isUrgent) <= 0 || this.isLinkedOrDialling(peerId)) return false;
    if (this.backoff.isWaiting(peerId, nowMs) || this.context.banList.has(peerId, nowMs)) return false;
    if (!this.dialBuckets.outbound.tryConsume(1, nowMs)) return false;
    // With no link, there is no neighbour to relay through while a first attempt fails.
    const withTurn =
      this.needsTurn || this.links.all.length === 0 || this.backoff.getFailureCount(peerId) > 0;
    const dialledAtMs = clock.getTimeMs(nowMs);
    this.start({
      peerId,
      isOutbound: true,
      dialledAtMs,
      path,
      isUrgent,
      withTurn,
      near,
      stage: 'signaling',
      sinceMs: nowMs,
    });
    return true;
  }

  receive(signed: Uint8Array, path: SignalPath): void {
    this.signaller.receive(signed, (signal) => {
      if (signal.fromDialler && signal.index === 0) this.handleOffer(signal.from, signal, path);
      else this.applySignal(signal.from, signal);
    });
  }

  tick(nowMs: number): void {
    for (const attempt of this.attempts.values()) {
      const waitedMs = nowMs - attempt.sinceMs;
      if (waitedMs > STAGE_TIMEOUT_MS[attempt.stage]) this.fail(attempt, attempt.stage);
      else if (
        attempt.stage === 'signaling' &&
        waitedMs > RETRANSMIT_INTERVAL_MS * (attempt.retransmitCount + 1)
      )
        this.retransmit(attempt);
    }
    const oldestMs = this.context.clock.getTimeMs(nowMs) - MAX_SIGNAL_AGE_MS;
    // These seemed recent only because the clock stopped while the machine slept.
    for (const attempt of this.attempts.values())
      if (attempt.dialledAtMs < oldestMs - MAX_SIGNAL_AGE_MS) this.abandon(attempt);
    this.replayFilter.evictExpired(oldestMs);
    this.backoff.evictExpired(nowMs);
  }

  close(): void {
    for (const attempt of this.attempts.values()) this.abandon(attempt);
  }

  /** Even a link that ends up direct holds a TURN allocation, so TURN waits until it seems needed. */
  private get needsTurn(): boolean {
    return this.context.settings.relayOnly || (!this.hasLinkedWithoutTurn && this.failures.connecting > 0);
  }

  private handleOffer(peerId: PeerId, offer: Signal, path: SignalPath): void {
    const { dialledAtMs, isUrgent, near } = offer;
    const link = this.links.get(peerId);
    const existing = this.attempts.get(peerId);
    if (existing?.dialledAtMs === dialledAtMs && !existing.isOutbound) return this.retransmit(existing);
    if (!this.replayFilter.tryAccept(peerId, dialledAtMs)) return;
    // Glare: when both ends dial at once, the lower id's offer wins. The other may arrive even after that link
    // opens.
    const hasPriority = this.context.id < peerId;
    const localDialledAtMs = existing?.isOutbound ? existing.dialledAtMs : link?.dialledAtMs;
    if (
      hasPriority &&
      localDialledAtMs !== undefined &&
      dialledAtMs - localDialledAtMs < STAGE_TIMEOUT_MS.signaling / 2
    ) {
      // The local offer should have arrived by then, so it may be lost. The path of the remote offer works.
      if (existing?.description && dialledAtMs - localDialledAtMs > GLARE_WINDOW_MS)
        this.send(existing, 0, existing.description, path);
      return;
    }

    // A peer that dials has lost any earlier link or attempt.
    if (link) this.links.close(link);
    if (existing) this.abandon(existing);
    const withTurn = offer.withTurn || this.needsTurn;
    const sinceMs = this.context.platform.nowMs();
    const dial: Dial = {
      peerId,
      isOutbound: false,
      dialledAtMs,
      path,
      isUrgent,
      withTurn,
      near,
      stage: 'connecting',
      sinceMs,
    };
    const hasCapacity = this.getFreeCapacity(isUrgent || existing?.isUrgent === true) > 0;
    if (!hasCapacity || !this.dialBuckets.inbound.tryConsume(1, sinceMs)) return this.send(dial, 0, '');
    this.start(dial);
    this.applySignal(peerId, offer);
  }

  private applySignal(peerId: PeerId, { dialledAtMs, fromDialler, index, referrals, data }: Signal): void {
    const attempt = this.attempts.get(peerId);
    const isCurrent = attempt?.dialledAtMs === dialledAtMs && attempt.isOutbound !== fromDialler;
    // A candidate cannot be applied before its session description.
    if (
      !isCurrent ||
      attempt.receivedSignalBits & (1 << index) ||
      (index > 0 && attempt.receivedSignalBits === 0)
    ) {
      return this.context.meter.drop('stale-signal');
    }
    attempt.receivedSignalBits |= 1 << index;
    if (attempt.isOutbound && index === 0) this.host.onReferrals?.(attempt, referrals);
    if (data === '') return this.fail(attempt, 'refused');
    if (index === 0) {
      attempt.stage = 'connecting';
      attempt.sinceMs = this.context.platform.nowMs();
      this.context.meter.recordSent(HANDSHAKE_BYTES);
    }
    attempt.connection.signal(data);
  }

  private start(dial: Dial): void {
    const { platform, settings } = this.context;
    const servers = settings.iceServers ?? this.host.getIceServers();
    const iceServers = dial.withTurn ? servers : servers.flatMap(removeTurnUrls);
    let link: Link | undefined;
    const connection = platform.connectToPeer(
      { initiator: dial.isOutbound, iceServers, relayOnly: settings.relayOnly },
      {
        onSignal: (data) => {
          if (link || attempt.signalsSent >= MAX_SIGNALS_PER_DIAL) return;
          const index = attempt.signalsSent++;
          attempt.description ??= data;
          this.send(dial, index, data, dial.path, index === 0);
        },
        onOpen: () => {
          this.attempts.delete(dial.peerId);
          // These handlers live as long as the link.
          attempt.description = undefined;
          this.hasLinkedWithoutTurn ||= !dial.withTurn;
          link = this.links.open(dial.peerId, connection, dial.dialledAtMs);
          link.isFromNewPeer = !dial.isOutbound && dial.near !== undefined;
          this.host.onDialEnded?.(attempt, 'opened');
        },
        onMessage: (bytes) => link && this.links.observer.onPacket(link, bytes),
        onClose: () => (link ? this.links.close(link) : this.fail(attempt, attempt.stage)),
      },
    );
    const attempt: Attempt = {
      ...dial,
      connection,
      signalsSent: 0,
      receivedSignalBits: 0,
      retransmitCount: 0,
    };
    this.attempts.set(dial.peerId, attempt);
  }

  private send(dial: Dial, index: number, data: string, path = dial.path, willRetransmit = false): void {
    const { peerId: to, isOutbound: fromDialler, dialledAtMs, isUrgent, withTurn } = dial;
    const near = index === 0 ? dial.near : undefined;
    const referrals = (near && !fromDialler && this.host.getReferrals?.(near, data === '')) || [];
    const signal = { to, dialledAtMs, index, fromDialler, isUrgent, withTurn, referrals, data };
    this.signaller.send({ ...signal, near: fromDialler ? near : undefined }, path, willRetransmit && !near);
  }

  private retransmit(attempt: Attempt): void {
    const { description, path } = attempt;
    if (description && path !== 'server' && attempt.retransmitCount++ < MAX_RETRANSMITS)
      this.send(attempt, 0, description);
  }

  private fail(attempt: Attempt, stage: DialStage): void {
    this.abandon(attempt);
    this.failures[stage]++;
    this.backoff.recordFailure(attempt.peerId, stage, this.context.platform.nowMs());
    this.host.onDialEnded?.(attempt, stage);
  }

  private abandon(attempt: Attempt): void {
    this.attempts.delete(attempt.peerId);
    this.links.release(attempt.connection);
  }
}

function removeTurnUrls(server: IceServer): IceServer[] {
  const urls = [server.urls].flat().filter((url) => !url.startsWith('turn'));
  return urls.length > 0 ? [{ urls }] : [];
}
