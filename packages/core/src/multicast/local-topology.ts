/** The Delaunay triangulation of the tracked peers, and the neighbour lists that are derived from it. */
import { isInTrackingRange, KEEP_RADII } from '../topology/tracking-range.ts';
import { Triangulation } from '../topology/triangulation.ts';
import type { Link } from '../transport/link.ts';
import type { PeerTable } from './peer-table.ts';
import type { TrackedPeer } from './tracked-peer.ts';

/** A peer that has been silent for this long is no longer a site, so that it does not hide those behind it. */
const MAX_SITE_AGE_MS = 2200;

/** The topology is updated whenever the fastest neighbour covers this fraction of the AOI radius, within bounds. */
const UPDATE_DISTANCE_RADII = 0.05;
export const UPDATE_INTERVAL_MS = { min: 200, max: 500 };

export class LocalTopology {
  private readonly peers: PeerTable;
  readonly aoiRadius: number;
  readonly maxLinks: number;
  readonly localPeer: TrackedPeer;
  /** The local peer first. `TrackedPeer.site` is an index into this. */
  sites: TrackedPeer[];
  mesh: Triangulation;
  voronoi: TrackedPeer[] = [];
  /** The time until the next update is due. */
  updateIntervalMs = UPDATE_INTERVAL_MS.min;
  /** The tracked peers that have a direct link. */
  linked: TrackedPeer[] = [];
  private byLinkIndex: (TrackedPeer | undefined)[] = [];
  private adjacency: (number[] | undefined)[] = [];

  constructor(peers: PeerTable, aoiRadius: number, maxLinks: number) {
    this.peers = peers;
    this.aoiRadius = aoiRadius;
    this.maxLinks = maxLinks;
    this.localPeer = peers.localPeer;
    this.localPeer.site = 0;
    this.sites = [this.localPeer];
    this.mesh = new Triangulation(this.sites, aoiRadius);
  }

  /** The peers' positions must be up to date. */
  update(nowMs: number): void {
    const { localPeer } = this;
    this.sites = [localPeer];
    this.linked = [];
    this.byLinkIndex = [];
    this.adjacency = [];
    for (const peer of this.peers.others) {
      const isAlive = peer.isAlive(nowMs);
      const isFresh = isAlive && !peer.isUnverified && nowMs - peer.receivedAtMs < MAX_SITE_AGE_MS;
      const isSite = isFresh && (peer.upstreamLink ?? peer.isNeeded);
      peer.site = isSite ? this.sites.push(peer) - 1 : -1;
      peer.isNeeded =
        isAlive &&
        (peer.link !== undefined ||
          peer.isVisible ||
          isInTrackingRange(localPeer, peer, KEEP_RADII, this.aoiRadius));
      if (!isAlive || !peer.link) continue;
      this.linked.push(peer);
      this.byLinkIndex[peer.link.index] = peer;
    }
    this.mesh = new Triangulation(this.sites, this.aoiRadius);
    this.voronoi = this.mesh.getNeighbours(0).flatMap((site) => this.sites[site] ?? []);
    for (const peer of this.voronoi) peer.isNeeded = true;

    const speed = Math.max(...[localPeer, ...this.voronoi].map((peer) => peer.speed));
    this.updateIntervalMs = Math.round(
      Math.max(
        UPDATE_INTERVAL_MS.min,
        Math.min(UPDATE_INTERVAL_MS.max, (1000 * UPDATE_DISTANCE_RADII * this.aoiRadius) / speed),
      ),
    );
  }

  areAdjacent(a: TrackedPeer, b: TrackedPeer): boolean {
    return a.site >= 0 && (this.adjacency[a.site] ??= this.mesh.getNeighbours(a.site)).includes(b.site);
  }

  getNeighbour(link: Link): TrackedPeer | undefined {
    const peer = this.byLinkIndex[link.index];
    return peer?.link === link ? peer : undefined;
  }
}
