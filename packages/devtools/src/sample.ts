/** A world's state at one instant, as the overlay shows it. */
import type { Stats, Status } from '@aoicast/core';
import { entitiesOf, type EntitiesStats } from '@aoicast/entities';
import type { WatchedWorld } from './types.ts';

export interface Sample extends Stats {
  status: Status;
  visibleCount: number;
  relayedCount: number;
  /** Over the visible peers whose route is not degraded. */
  medianDelayMs: number;
  worstDelayMs: number;
  entities: EntitiesStats | undefined;
  entitiesNearby: number | undefined;
}

export function takeSample(world: WatchedWorld): Sample {
  const stats = world.stats();
  const visibleSites = stats.sites.filter(({ peerId }) => world.peers.has(peerId));
  const delays = visibleSites.flatMap(({ delayMs }) => delayMs ?? []).sort((a, b) => a - b);
  return {
    ...stats,
    status: world.status,
    visibleCount: world.peers.size,
    relayedCount: [...world.peers.values()].filter(({ hops }) => hops > 1).length,
    medianDelayMs: delays[delays.length >> 1] ?? 0,
    worstDelayMs: delays.at(-1) ?? 0,
    entities: entitiesOf(world)?.stats(),
    entitiesNearby: entitiesOf(world)?.nearby.size,
  };
}
