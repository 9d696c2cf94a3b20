/**
 * Routes messages to peers with no direct link. The multicast tree of a tracked peer leads back to it, and a
 * response to any other peer follows the reverse path of its request.
 */
import type { PeerId } from '@aoicast/base';
import type { PeerTable } from '../multicast/peer-table.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import type { Link } from '../transport/link.ts';
import type { LinkSet } from '../transport/link-set.ts';
import { encodePeerMessage, type RoutedMessage } from '../wire/peer-message.ts';

export const MAX_ROUTE_HOPS = 255;
const REVERSE_PATH_TTL_MS = 15_000;
/** A reverse path this fresh is more reliable than the tree, which the next relay may not be part of. */
const FRESH_REVERSE_PATH_MS = 1500;
/** Past this, the oldest reverse path is evicted. */
const MAX_REVERSE_PATHS = 512;

export class OverlayRouter {
  private readonly context: PeerContext;
  private readonly links: LinkSet;
  private readonly peers: PeerTable;
  /** Holds ids, since a reference to a closed link would retain all its buffers. */
  private readonly reversePaths = new Map<PeerId, { neighbour: PeerId; atMs: number }>();

  constructor(context: PeerContext, links: LinkSet, peers: PeerTable) {
    this.context = context;
    this.links = links;
    this.peers = peers;
  }

  send(to: PeerId, contents: RoutedMessage['contents'], body: Uint8Array, via?: PeerId): void {
    const from = this.context.id;
    this.forward({ kind: 'routed', from, to, via, hopsLeft: MAX_ROUTE_HOPS, contents, body });
  }

  /** Forwards another peer's message. Returns false if it is dropped. */
  relay(link: Link, routed: RoutedMessage): boolean {
    return this.forward({ ...routed, hopsLeft: routed.hopsLeft - 1 }, link);
  }

  recordReversePath(from: PeerId, link: Link): void {
    this.reversePaths.delete(from);
    this.reversePaths.set(from, { neighbour: link.peerId, atMs: this.context.platform.nowMs() });
    this.evictExpired(-Infinity);
  }

  evictExpired(nowMs: number): void {
    for (const [id, { atMs }] of this.reversePaths) {
      if (this.reversePaths.size <= MAX_REVERSE_PATHS && nowMs - atMs < REVERSE_PATH_TTL_MS) return;
      this.reversePaths.delete(id);
    }
  }

  private forward(routed: RoutedMessage, inboundLink?: Link): boolean {
    const { to, via } = routed;
    const link =
      via && !this.links.get(to) ? this.findNextHop(via, inboundLink) : this.findNextHop(to, inboundLink);
    if (!link || routed.hopsLeft <= 0) {
      this.context.meter.drop('no-route');
      return false;
    }
    const message = encodePeerMessage(routed);
    if (routed.contents === 'unicast') this.context.meter.recordExempt(message.length);
    const delivery = routed.contents === 'signal' ? 'paced' : 'now';
    if (inboundLink) return this.context.relayLimiter.trySend(link, message, delivery, inboundLink);
    link.sendMessage(message, delivery);
    return true;
  }

  private findNextHop(id: PeerId, except?: Link): Link | undefined {
    const reversePath = this.reversePaths.get(id);
    const reverseLink = reversePath && this.links.get(reversePath.neighbour);
    const isFresh = reversePath && this.context.platform.nowMs() - reversePath.atMs < FRESH_REVERSE_PATH_MS;
    const peer = this.peers.get(id);
    const direct = this.links.get(id);
    const candidates = [
      direct?.isDegraded ? undefined : direct,
      isFresh ? reverseLink : undefined,
      peer?.upstreamLink,
      direct,
      reverseLink,
    ];
    return candidates.find((link) => link && link !== except && this.links.get(link.peerId) === link);
  }
}
