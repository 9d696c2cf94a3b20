/**
 * Buffers what arrives before the game has attached a handler for it, as when a game loads its scene after
 * joining. Entries keep their order of arrival.
 */
import type { VisiblePeer } from '@aoicast/core';

/** Entries are buffered only for this long after the join. */
export const BUFFERING_PERIOD_MS = 30_000;
export const MAX_BUFFERED_ENTRIES = 10_000;
/** Twice the largest message. */
export const MAX_BUFFERED_BYTES = 32 * 1024 * 1024;

export interface UnhandledEntry {
  kind: 'event' | 'message' | 'request';
  peer: VisiblePeer;
  type: string;
  byteCount: number;
  /** Set for a request, which must be answered before its timeout. */
  expiresAtMs?: number;
  /** `sender` is the peer's current entry in `world.peers`. */
  deliver(sender: VisiblePeer): void;
  /** Called instead of `deliver` when the entry expires or is evicted. */
  discard?(): void;
}

export class UnhandledQueue {
  /** Both sets are in order of arrival. */
  private readonly entries = new Set<UnhandledEntry>();
  private readonly events = new Set<UnhandledEntry>();
  private byteCount = 0;
  private closesAtMs: number | undefined;
  private isOpen = true;

  get isEmpty(): boolean {
    return this.entries.size === 0;
  }

  /** Past a limit, the oldest entries are evicted. Events go first, since their sender got no confirmation. */
  add(entry: UnhandledEntry): void {
    if (!this.isOpen) return entry.discard?.();
    this.entries.add(entry);
    if (entry.kind === 'event') this.events.add(entry);
    this.byteCount += entry.byteCount;
    while (this.entries.size > MAX_BUFFERED_ENTRIES || this.byteCount > MAX_BUFFERED_BYTES) {
      const [oldest = entry] = this.events.size > 0 ? this.events : this.entries;
      this.discard(oldest);
    }
  }

  /** Removes and yields each entry that matches when its turn comes. */
  *extract(predicate: (entry: UnhandledEntry) => boolean): Generator<UnhandledEntry> {
    for (const entry of this.entries) if (predicate(entry)) yield this.remove(entry);
  }

  /** The first call starts the buffering period. */
  evictExpired(nowMs: number): void {
    if (nowMs >= (this.closesAtMs ??= nowMs + BUFFERING_PERIOD_MS)) return this.close();
    if (this.entries.size === this.events.size) return;
    for (const entry of this.entries) if (nowMs >= (entry.expiresAtMs ?? Infinity)) this.discard(entry);
  }

  close(): void {
    this.isOpen = false;
    for (const entry of this.entries) this.discard(entry);
  }

  private discard(entry: UnhandledEntry): void {
    this.remove(entry).discard?.();
  }

  private remove(entry: UnhandledEntry): UnhandledEntry {
    this.entries.delete(entry);
    this.events.delete(entry);
    this.byteCount -= entry.byteCount;
    return entry;
  }
}
