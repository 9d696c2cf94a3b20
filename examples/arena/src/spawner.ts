/**
 * Respawns the entities of the sites in the AOI. Spawning twice is harmless, but costs traffic, so the nearest
 * player does it.
 */
import { getDistance, findNearest } from './geometry.ts';
import { type Site, SITES } from './map.ts';
import type { Network } from './network.ts';
import { AOI_RADIUS } from './rules.ts';

/** Long enough to receive an entity that already exists. */
const FIRST_TRY_MS = 1_500;
const RETRY_MS = 8_000;

export class Spawner {
  private readonly network: Network;
  /** By the id of each empty site in sight. */
  private readonly tryAtMs = new Map<string, number>();

  constructor(network: Network) {
    this.network = network;
  }

  update(): void {
    const { world, entities } = this.network;
    for (const site of SITES) {
      const { id, position } = site;
      const ownDistance = getDistance(world.position, position);
      const tryAtMs = this.tryAtMs.get(id);
      if (ownDistance > AOI_RADIUS || entities.nearby.has(id)) this.tryAtMs.delete(id);
      else if (tryAtMs === undefined) this.tryAtMs.set(id, world.now() + FIRST_TRY_MS);
      else if (world.now() >= tryAtMs && !findNearest(world.peers.values(), position, ownDistance))
        void this.spawnAt(site);
    }
  }

  private async spawnAt(site: Site): Promise<void> {
    this.tryAtMs.set(site.id, Infinity);
    await this.network.spawnAt(site);
    this.tryAtMs.set(site.id, this.network.world.now() + RETRY_MS);
  }
}
