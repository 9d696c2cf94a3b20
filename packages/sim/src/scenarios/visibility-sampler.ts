/** Compares each player's `peers` with the ground truth, by brute force. */
import { getDistance } from '@aoicast/base';
import type { PlayerPool } from './player-pool.ts';
import { computePercentile } from './statistics.ts';

export const SAMPLE_MS = 250;
const GHOST_RADII = 1.25;
const GHOST_MS = 5000;

export interface VisibilityMetrics {
  /** Ordered pairs truly within the AOI radius, summed over the samples. */
  pairs: number;
  /** Of those, the fraction in which the other is in the observer's `peers`. */
  seen: number;
  /** Of the entries of `peers`, the fraction truly beyond 1.25 radii or gone for over 5 s. */
  ghosts: number;
  /** The distance from `peer.position` to the truth, 99th percentile. */
  error: number;
  /** The most open and opening links that any player had. */
  maxLinks: number;
}

export class VisibilitySampler {
  private readonly pool: PlayerPool;
  /** Younger players are neither expected to see nor to be seen. */
  private readonly minAgeMs: number;
  private pairs = 0;
  private pairsSeen = 0;
  private visibleCount = 0;
  private ghosts = 0;
  private maxLinks = 0;
  private readonly errors: number[] = [];

  constructor(pool: PlayerPool, minAgeMs = 0) {
    this.pool = pool;
    this.minAgeMs = minAgeMs;
  }

  /** Returns the fraction seen in this sample alone, or NaN when it had no pairs. */
  sample(): number {
    const { pool, pairs, pairsSeen } = this;
    const { now } = pool.sim;
    const measuredPlayers = pool.present.filter((player) => now - player.joinedAtMs >= this.minAgeMs);
    pool.forEachPair(measuredPlayers, (observer, other) => {
      this.pairs++;
      if (other.world && observer.world?.peers.has(other.world.id)) this.pairsSeen++;
    });

    for (const { world, position } of measuredPlayers) {
      if (!world) continue;
      const { links, openingLinks } = world.stats();
      this.maxLinks = Math.max(this.maxLinks, links.length + openingLinks.length);
      for (const peer of world.peers.values()) {
        const player = pool.byId.get(peer.id);
        this.visibleCount++;
        if (!player || now - (player.goneAtMs ?? now) > GHOST_MS) this.ghosts++;
        if (!player || player.goneAtMs !== undefined) continue;
        if (getDistance(player.position, position) > GHOST_RADII * pool.options.aoiRadius) this.ghosts++;
        this.errors.push(getDistance(player.position, peer.position));
      }
    }
    return (this.pairsSeen - pairsSeen) / (this.pairs - pairs);
  }

  getMetrics(): VisibilityMetrics {
    return {
      pairs: this.pairs,
      seen: this.pairs > 0 ? this.pairsSeen / this.pairs : 1,
      ghosts: this.visibleCount > 0 ? this.ghosts / this.visibleCount : 0,
      error: computePercentile(this.errors, 0.99),
      maxLinks: this.maxLinks,
    };
  }
}
