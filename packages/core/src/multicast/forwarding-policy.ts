/** Decides which tracked peers are advertised to which neighbour. */
import { getDistance } from '@aoicast/base';
import type { ForwardingMode } from '../runtime/settings.ts';
import { isCompassParent } from '../topology/compass.ts';
import { ADVERTISE_RADII, isInTrackingRange, KEEP_RADII } from '../topology/tracking-range.ts';
import { InboundRoute } from './inbound-route.ts';
import type { LocalTopology } from './local-topology.ts';
import type { TrackedPeer } from './tracked-peer.ts';

export interface ForwardingPolicy extends ForwardingMode {
  /** Whether `neighbour` needs updates of `peer`. `isAdvertised` is the previous result, for hysteresis. */
  isRelevant(
    topology: LocalTopology,
    peer: TrackedPeer,
    neighbour: TrackedPeer,
    isAdvertised: boolean,
  ): boolean;
  /** Whether a new route could be of use. `isFullScan` is set periodically, for the unlikely cases. */
  shouldAdvertise(
    peer: TrackedPeer,
    neighbour: TrackedPeer,
    topology: LocalTopology,
    isFullScan: boolean,
  ): boolean;
}

/** Among peers with this few links, a path between two of them may run this far outside their AOIs. */
const FEW_LINKS = 4;
const DETOUR_RADII = 0.6;
/** Further still where `maxLinks` prevents them from dialling a shorter path. */
const CAPPED_DETOUR_RADII = 1.5;

function isNear(
  topology: LocalTopology,
  peer: TrackedPeer,
  neighbour: TrackedPeer,
  isAdvertised: boolean,
): boolean {
  const detourRadii =
    topology.maxLinks <= FEW_LINKS
      ? CAPPED_DETOUR_RADII
      : topology.linked.length <= FEW_LINKS
        ? DETOUR_RADII
        : 0;
  return isInTrackingRange(
    peer,
    neighbour,
    (isAdvertised ? KEEP_RADII : ADVERTISE_RADII) + detourRadii,
    topology.aoiRadius,
  );
}

/** Advertises every route that a neighbour could use, and lets it choose. This also implements peer discovery. */
export const adaptivePolicy: ForwardingPolicy = {
  isPushBased: false,
  // At the boundary of the local topology, some Voronoi edges are false. Only needed peers count, or they would
  // spread.
  isRelevant: (topology, peer, neighbour, isAdvertised) =>
    isNear(topology, peer, neighbour, isAdvertised) ||
    (peer.isNeeded && topology.areAdjacent(neighbour, peer)),
  shouldAdvertise(peer, neighbour, { localPeer }, isFullScan) {
    const { link } = neighbour;
    if (peer.link || !link) return true;
    const remoteRoute = InboundRoute.get(peer, link);
    // Of two neighbours, the one nearer the peer advertises first. The other then usually need not.
    if (!remoteRoute) return isFullScan || getDistance(peer, localPeer) < getDistance(peer, neighbour);
    return isFullScan && (remoteRoute.isLowPriority || peer.costMs < remoteRoute.costMs);
  },
};

/**
 * Fig. 2 of Genovali and Ricci: each parent picks its children from its own topology. In addition, any two of a
 * peer's neighbours that are Voronoi neighbours are advertised to each other, wherever that peer is.
 */
export const compassPolicy: ForwardingPolicy = {
  isPushBased: true,
  isRelevant(topology, peer, neighbour, isAdvertised) {
    if (peer.site < 0 || neighbour.site < 0) return false;
    if (topology.areAdjacent(neighbour, peer)) return peer.isNeeded && peer.upstreamLink !== neighbour.link;
    return (
      isNear(topology, peer, neighbour, isAdvertised) &&
      isCompassParent(topology.mesh, peer.site, topology.localPeer.site, neighbour.site)
    );
  },
  shouldAdvertise: () => true,
};
