import type { PeerId } from '@aoicast/base';
import type { EntityContext } from '../entity-context.ts';

/** A peer that failed to store a backup may have left, be full, or not run entities. */
const EXCLUSION_MS = 30_000;

/** Selects the backup peers for all locally owned entities. */
export class BackupSelector {
  private readonly context: EntityContext;
  private readonly excludedUntilMs = new Map<PeerId, number>();

  constructor(context: EntityContext) {
    this.context = context;
  }

  /**
   * The neighbours with the lowest round-trip time, since a call waits for the slowest. Empty if there are too
   * few.
   */
  selectBackups(): PeerId[] {
    const { port, getReplicaCount, getTimeMs } = this.context;
    for (const [peerId, untilMs] of this.excludedUntilMs)
      if (getTimeMs() > untilMs) this.excludedUntilMs.delete(peerId);
    const usable = [...port.neighbours.values()].filter(
      ({ peerId, doubtful }) => !doubtful && !this.isExcluded(peerId),
    );
    const backupCount = getReplicaCount() - 1;
    if (usable.length < backupCount) return [];
    return usable
      .sort((a, b) => a.rttMs - b.rttMs)
      .slice(0, backupCount)
      .map(({ peerId }) => peerId);
  }

  isExcluded(peerId: PeerId): boolean {
    return this.excludedUntilMs.has(peerId);
  }

  excludePeer(peerId: PeerId): void {
    this.excludedUntilMs.set(peerId, this.context.getTimeMs() + EXCLUSION_MS);
  }
}
