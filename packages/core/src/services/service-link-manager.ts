/**
 * The links that services keep to peers anywhere in the world. They are separate connections that carry no
 * heartbeats, so an idle one costs little more than WebRTC's keep-alives.
 */
import type { PeerId } from '@aoicast/base';
import type { Overlay } from '../overlay/overlay.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import { Dialer } from '../transport/dialer.ts';
import type { Link } from '../transport/link.ts';
import { LinkSet, type LinkObserver } from '../transport/link-set.ts';
import type { SignalPath } from '../transport/signaller.ts';
import { MAX_SERVICE_LINKS } from './service.ts';

/** The first few peers that each service requests may take the slots that a nearly full peer reserves. */
const URGENT_RANKS = 3;
/** Services often request a peer again soon after dropping it. */
const LINGER_MS = 10_000;
const DRAIN_MS = 1000;

export class ServiceLinkManager {
  private readonly overlay: Overlay;
  /** Returns whether a service has forwarded the signal. */
  private readonly forwardSignal: (to: PeerId, signal: Uint8Array) => boolean;
  readonly links: LinkSet;
  readonly dialer: Dialer;

  constructor(
    context: PeerContext,
    overlay: Overlay,
    observer: LinkObserver,
    forwardSignal: (to: PeerId, signal: Uint8Array) => boolean,
  ) {
    this.overlay = overlay;
    this.forwardSignal = forwardSignal;
    const { server } = overlay;
    this.links = new LinkSet(context, observer, true);
    this.dialer = new Dialer(context, this.links, MAX_SERVICE_LINKS, {
      getTicket: () => server.ticket,
      getIceServers: () => server.iceServers,
      sendSignal: (to, signal, path) => this.sendSignal(to, signal, path),
    });
  }

  /** `requestedPeers` has one list for each service. */
  plan(requestedPeers: (readonly PeerId[])[], nowMs: number): void {
    this.dialer.tick(nowMs);
    const rankByPeer = new Map<PeerId, number>();
    for (const peerIds of requestedPeers) {
      peerIds.forEach((peerId, rank) =>
        rankByPeer.set(peerId, Math.min(rank, rankByPeer.get(peerId) ?? rank)),
      );
    }
    for (const [peerId, rank] of [...rankByPeer].sort((a, b) => a[1] - b[1])) this.dial(peerId, rank);

    // The slots reserved for urgent links are in use, so a link that only the other end desires must close.
    let isOverCapacity =
      this.dialer.getFreeCapacity(false) < 0 && !this.links.all.some((link) => link.isDraining);
    for (const link of [...this.links.all].reverse()) {
      link.isDesiredLocally = rankByPeer.has(link.peerId);
      if (link.isDesiredLocally || link.isDesiredRemotely) link.keepUntilMs = nowMs + LINGER_MS;
      const mustClose = isOverCapacity && !link.isDesiredLocally && nowMs - link.openedAtMs > DRAIN_MS;
      if (mustClose || link.drainingSinceMs !== undefined || nowMs > link.keepUntilMs)
        this.drain(link, nowMs);
      isOverCapacity &&= !mustClose;
    }
  }

  close(): Promise<void> {
    this.dialer.close();
    return this.links.closeAll();
  }

  private dial(peerId: PeerId, rank: number): void {
    const gameLink = this.overlay.links.get(peerId);
    if (gameLink && (gameLink.hasQuit || !gameLink.isDraining)) return;
    const { backoff } = this.dialer;
    const wasLost = backoff.getLastStage(peerId) === 'signaling' && backoff.getFailureCount(peerId) % 2 === 1;
    this.dialer.dial(
      peerId,
      wasLost && this.overlay.server.isOnline ? 'server' : 'overlay',
      rank < URGENT_RANKS,
    );
  }

  private drain(link: Link, nowMs: number): void {
    if (link.drainingSinceMs === undefined) link.setDraining(nowMs);
    else if (nowMs - link.drainingSinceMs >= DRAIN_MS) this.links.close(link);
  }

  private sendSignal(to: PeerId, signal: Uint8Array, path: SignalPath): void {
    const { links, router, server } = this.overlay;
    const isLinked = links.get(to) !== undefined;
    if (path !== 'server' && !isLinked && this.forwardSignal(to, signal)) return;
    if (server.isOnline && !isLinked) server.sendSignal(to, signal);
    else router.send(to, 'signal', signal);
  }
}
