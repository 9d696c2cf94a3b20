/** The protocols that a scenario can run: aoicast, and the baselines that it is measured against. */
import { getDistance } from '@aoicast/base';
import { adaptivePolicy, type ForwardingPolicy, type Settings } from '@aoicast/core';
import type { Scenario } from './scenario.ts';

/** About as far as aoicast's peers track each other when walking. */
const TRACKING_RADII = 1.15;
/** For this long, a new neighbour gets routes to every peer in its range. */
const NEW_LINK_MS = 2500;

/**
 * Where every pair is linked, relaying serves only for discovery. So as not to inflate the baseline, a peer
 * advertises only to its Voronoi neighbours, and on an established link only the peers beyond their AOI.
 */
const discoveryOnlyPolicy: ForwardingPolicy = {
  isPushBased: false,
  shouldAdvertise: (peer, neighbour, topology) =>
    topology.voronoi.includes(neighbour) &&
    (getDistance(peer, topology.localPeer) < getDistance(peer, neighbour) ||
      topology.areAdjacent(neighbour, peer)),
  isRelevant(topology, peer, neighbour, isAdvertised) {
    const { link } = neighbour;
    const isNew = link !== undefined && link.receivedAtMs - link.openedAtMs < NEW_LINK_MS;
    const isBeyond = getDistance(peer, neighbour) > topology.aoiRadius;
    return (isNew || isBeyond) && adaptivePolicy.isRelevant(topology, peer, neighbour, isAdvertised);
  },
};

/** A link to every peer in range, as in VON, with every limit lifted. */
function createDirectVariant(scenario: Scenario, usesDeadReckoning: boolean): Scenario {
  const settings: Partial<Settings> = {
    iaoiRadius: TRACKING_RADII * scenario.options.aoiRadius,
    maxLinks: Infinity,
    lingerLinks: 0,
    dialsPerSecond: Infinity,
    maxUploadBytesPerSecond: Infinity,
    forwarding: discoveryOnlyPolicy,
    usesDeadReckoning,
  };
  return { ...scenario, settings };
}

export const VARIANTS = {
  aoicast: (scenario) => scenario,
  /** With a heartbeat on each link, every tick. */
  direct: (scenario) => createDirectVariant(scenario, false),
  /** With dead reckoning, which separates the overlay's part of the gain from the codec's. */
  'direct-quiet': (scenario) => createDirectVariant(scenario, true),
  voronoi: (scenario) => ({ ...scenario, options: { ...scenario.options, iaoiRadius: 0 } }),
  compass: (scenario) => ({ ...scenario, options: { ...scenario.options, forwarding: 'compass' } }),
} satisfies Record<string, (scenario: Scenario) => Scenario>;
