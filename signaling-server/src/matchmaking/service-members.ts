/**
 * The peers of a world that run one service. The oldest are its bootstrap peers, through which a new one finds
 * the rest.
 */
import type { PeerId } from '@aoicast/base';

const BOOTSTRAP_PEER_COUNT = 4;

export class ServiceMembers {
  private readonly openedAtMs = new Map<PeerId, number>();
  /** Cached, since every peer requests it. */
  private oldest: PeerId[] | undefined;

  get isEmpty(): boolean {
    return this.openedAtMs.size === 0;
  }

  /** The oldest first, in the same order on every node of a cluster. */
  get bootstrapPeers(): PeerId[] {
    if (this.oldest) return this.oldest;
    let oldest: PeerId[] = [];
    for (const id of this.openedAtMs.keys()) oldest = this.insertRanked(oldest, id);
    return (this.oldest = oldest);
  }

  /** Later than every bootstrap peer's, so that two peers in one millisecond are not both ranked first. */
  getNextTimestamp(nowMs: number): number {
    return Math.max(nowMs, ...this.bootstrapPeers.map((id) => (this.openedAtMs.get(id) ?? 0) + 1));
  }

  add(id: PeerId, openedAtMs: number): void {
    this.openedAtMs.set(id, openedAtMs);
    this.oldest &&= this.insertRanked(this.oldest, id);
  }

  remove(id: PeerId): void {
    this.openedAtMs.delete(id);
    if (this.oldest?.includes(id)) this.oldest = undefined;
  }

  private insertRanked(oldest: PeerId[], id: PeerId): PeerId[] {
    const getOpenedAtMs = (id: PeerId): number => this.openedAtMs.get(id) ?? Infinity;
    return [...oldest, id]
      .sort((a, b) => getOpenedAtMs(a) - getOpenedAtMs(b) || (a < b ? -1 : 1))
      .slice(0, BOOTSTRAP_PEER_COUNT);
  }
}
