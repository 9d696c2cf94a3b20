/** The table of tracked peers. It assigns their aliases, and evicts a peer once nothing refers to it. */
import type { PeerId } from '@aoicast/base';
import type { Link } from '../transport/link.ts';
import { MAX_TRACKED_PEERS, SELF_ALIAS } from '../wire/packet.ts';
import { computeShortId, type ShortId } from '../wire/short-id.ts';
import { TrackedPeer } from './tracked-peer.ts';

/**
 * An entry is kept this long after it expires. That outlasts stale heartbeats, which could otherwise revive it,
 * and records under its alias, which could be attributed to the alias's next owner.
 */
const RETENTION_MS = 3000;

export class PeerTable {
  readonly localPeer: TrackedPeer;
  /** The open links, by index. */
  readonly links: (Link | undefined)[] = [];
  /** All but the local peer, unverified ones included. */
  others: TrackedPeer[] = [];
  private readonly byId = new Map<PeerId, TrackedPeer>();
  private readonly byShortId = new Map<ShortId, TrackedPeer>();
  private readonly byAlias: (TrackedPeer | undefined)[];

  constructor(id: PeerId) {
    this.localPeer = new TrackedPeer(computeShortId(id, id), SELF_ALIAS, this.links);
    this.localPeer.identify(id);
    this.byAlias = [this.localPeer];
  }

  /** Never an unverified peer. */
  get(id: PeerId): TrackedPeer | undefined {
    return this.byId.get(id);
  }

  /** The peer with this id, or the unverified peer with its short id. */
  findByShortId(id: PeerId): TrackedPeer | undefined {
    const peer = this.byShortId.get(computeShortId(id, this.localPeer.id));
    return peer?.isUnverified || peer?.id === id ? peer : undefined;
  }

  /** The local peer included. */
  getByAlias(alias: number): TrackedPeer | undefined {
    return this.byAlias[alias];
  }

  /** Adds an unverified peer if the short id is new. Undefined when the table is full. */
  getOrAdd(shortId: ShortId, advertiser: Link): TrackedPeer | undefined {
    const known = this.byShortId.get(shortId);
    if (known) return known;
    const freeAlias = this.byAlias.indexOf(undefined);
    const alias = freeAlias < 0 ? this.byAlias.length : freeAlias;
    if (alias >= MAX_TRACKED_PEERS) return undefined;
    const peer = new TrackedPeer(shortId, alias, this.links);
    peer.firstAdvertiser = advertiser.abuseDetector;
    advertiser.abuseDetector.unverifiedCount++;
    this.byAlias[alias] = peer;
    this.byShortId.set(shortId, peer);
    this.others.push(peer);
    return peer;
  }

  /** Called once a ticket has proved the id of an unverified peer. */
  identify(peer: TrackedPeer, id: PeerId): void {
    if (!peer.isUnverified || this.byAlias[peer.alias] !== peer) return;
    peer.identify(id);
    this.byId.set(id, peer);
  }

  evictExpired(nowMs: number): void {
    this.others = this.others.filter((peer) => {
      if (nowMs < peer.expiresAtMs + RETENTION_MS || peer.link || peer.isVisible) return true;
      if (peer.getUpstreamLinks().length > 0 || peer.getDownstreamLinks().length > 0) return true;
      if (peer.firstAdvertiser) peer.firstAdvertiser.unverifiedCount--;
      this.byId.delete(peer.id);
      this.byShortId.delete(peer.shortId);
      this.byAlias[peer.alias] = undefined;
      return false;
    });
  }
}
