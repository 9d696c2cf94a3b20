/** The types of `world.status` and `world.stats()`. */
import type { PeerId } from '@aoicast/base';

/**
 * `'serverless'`: links continue, and the server is unreachable or rejects the reconnection. `'isolated'`:
 * other peers exist, and none is reachable.
 */
export type Status = 'online' | 'serverless' | 'isolated' | 'left';

/** The stage at which a dial failed. */
export type DialStage = 'signaling' | 'connecting' | 'refused';

export type DropReason =
  | 'malformed'
  | 'wrong-version'
  | 'late-frame'
  | 'bad-signature'
  | 'bad-ticket'
  | 'bad-heartbeat'
  | 'stale-signal'
  | 'stale-mail'
  | 'no-route'
  | 'over-limit'
  | 'over-budget'
  | 'offender'
  | 'disputed'
  | 'invalid';

export interface LinkStats {
  peerId: PeerId;
  rttMs: number;
  /** Whether it runs through a TURN relay. Undefined where the platform does not report that. */
  usesTurn: boolean | undefined;
}

export interface SiteStats {
  peerId: PeerId;
  x: number;
  y: number;
  /** The neighbour that relays it: the peer itself, over a direct link. */
  via: PeerId | undefined;
  /** One way along that route, from the RTTs of its links. Undefined while the route is degraded. */
  delayMs: number | undefined;
}

export interface Stats {
  /** The open ones. */
  links: LinkStats[];
  /** The links of services, in addition to `links`. */
  serviceLinks: LinkStats[];
  openingLinks: { peerId: PeerId; stage: DialStage }[];
  /** Failed dials since joining, by stage. */
  failedDials: Record<DialStage, number>;
  voronoiNeighbours: PeerId[];
  /** Every tracked peer, beyond the AOI too: the sites of the local Voronoi diagram, without the local peer. */
  sites: SiteStats[];
  /** As set, or else the distance to the farthest of the nearest peers. */
  iaoiRadius: number;
  /** Over the last second or so, with packet headers estimated. */
  bytesSentPerSecond: number;
  bytesReceivedPerSecond: number;
  /** Since joining. */
  drops: Partial<Record<DropReason, number>>;
}
