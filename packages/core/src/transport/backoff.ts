/** Exponential backoff for the peers that could not be dialled. */
import type { PeerId } from '@aoicast/base';
import type { DialStage } from '../metrics/stats.ts';

/** A lost signal is transient, a refusal lasts a while, and a pair that fails ICE usually always does. */
const FIRST_WAIT_MS: Record<DialStage, number> = { signaling: 1000, refused: 4000, connecting: 3000 };
const MAX_WAIT_MS = 40_000;
/** A record is evicted this long after its wait ends. */
const RETENTION_MS = 30_000;
/** Past this, the record with the oldest failure is evicted. */
const MAX_PEERS = 1024;

export class Backoff {
  private readonly random: () => number;
  private readonly records = new Map<PeerId, { failureCount: number; stage: DialStage; untilMs: number }>();

  constructor(random: () => number) {
    this.random = random;
  }

  getFailureCount(peerId: PeerId): number {
    return this.records.get(peerId)?.failureCount ?? 0;
  }

  getLastStage(peerId: PeerId): DialStage | undefined {
    return this.records.get(peerId)?.stage;
  }

  isWaiting(peerId: PeerId, nowMs: number): boolean {
    return nowMs < (this.records.get(peerId)?.untilMs ?? -Infinity);
  }

  recordFailure(peerId: PeerId, stage: DialStage, nowMs: number): void {
    const failureCount = this.getFailureCount(peerId);
    const waitMs =
      Math.min(MAX_WAIT_MS, FIRST_WAIT_MS[stage] * 2 ** failureCount) * (0.75 + this.random() / 2);
    this.records.delete(peerId);
    this.records.set(peerId, { failureCount: failureCount + 1, stage, untilMs: nowMs + waitMs });
  }

  /** The failures still count toward the next wait. */
  endWait(peerId: PeerId, nowMs: number): void {
    const record = this.records.get(peerId);
    if (record) record.untilMs = nowMs;
  }

  evictExpired(nowMs: number): void {
    for (const [peerId, { untilMs }] of this.records) {
      if (this.records.size > MAX_PEERS || nowMs > untilMs + RETENTION_MS) this.records.delete(peerId);
    }
  }
}
