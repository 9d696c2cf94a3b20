/** One peer's reliable events: a reorder buffer, and a cache for retransmissions. */
import { MAX_NACK_NUMBERS, type EventBody } from '../wire/peer-message.ts';

/** Events are cached this long, for neighbours that missed them. */
export const EVENT_CACHE_MS = 10_000;
/** A sender may emit this much in `EVENT_CACHE_MS`. */
export const MAX_RECENT_EVENTS = 10_000;
export const MAX_RECENT_EVENT_BYTES = 4 * 1024 * 1024;

export interface CachedEvent {
  message: Uint8Array;
  body: EventBody;
  arrivedAtMs: number;
}

export class EventBuffer {
  /** The sequence number of the next event to deliver to the game. */
  next = 1;
  /** The highest number that is known to exist. */
  latest = 0;
  lastUnreliable = 0;
  /** The sequence number of the last event delivered to the game. */
  lastDelivered = 0;
  /** Events up to this one precede the peer's `enter`. They are requested, but their loss is not a gap. */
  lastOptional = 0;
  /** When the peer entered, on the shared clock. Cleared once the first event has been delivered. */
  enteredAtMs: number | undefined;
  /** Since when `next` has been missing. */
  stalledAtMs: number | undefined;
  nackedAtMs = 0;
  nackCount = 0;
  /**
   * When a neighbour's NACK was last forwarded. Separate from `nackedAtMs`, so that it does not delay local
   * NACKs.
   */
  nackForwardedAtMs = 0;
  cachedBytes = 0;
  /** In order of arrival. Allocated lazily, since most peers never need one. */
  private cache: Map<number, CachedEvent> | undefined;
  /**
   * Events from before the local subscription that a neighbour has requested, with the time of the first
   * request.
   */
  private pendingNacks: Map<number, number> | undefined;

  get cachedCount(): number {
    return this.cache?.size ?? 0;
  }

  get isComplete(): boolean {
    return this.next > this.latest;
  }

  /** Skips every event up to and including `number`. */
  startAfter(number: number): void {
    if (number < this.next) return;
    this.next = number + 1;
    this.stalledAtMs = undefined;
    this.nackCount = 0;
  }

  /** Moves `next` back over the cached events that are undelivered, and over up to `maxMissing` others. */
  rewind(maxMissing: number): void {
    this.lastOptional = this.next - 1;
    while (this.next - 1 > this.lastDelivered && (this.cache?.has(this.next - 1) || maxMissing-- > 0))
      this.next--;
  }

  /** Expects no event past `count` except those received. Returns whether events past that had been skipped. */
  truncate(count: number): boolean {
    this.latest = Math.max(count, this.lastDelivered);
    for (const number of this.cache?.keys() ?? []) this.latest = Math.max(this.latest, number);
    if (this.next <= this.latest + 1) return false;
    this.next = this.latest + 1;
    this.lastOptional = Math.min(this.lastOptional, this.latest);
    return true;
  }

  isNew(number: number): boolean {
    return (number >= this.next || this.pendingNacks?.has(number) === true) && !this.cache?.has(number);
  }

  /** Records that a neighbour lacks an event that was skipped here. Returns the ms since its first request. */
  recordNack(number: number, nowMs: number): number {
    if (number >= this.next || this.cache?.has(number)) return 0;
    const pendingNacks = (this.pendingNacks ??= new Map<number, number>());
    if (!pendingNacks.has(number) && pendingNacks.size < 2 * MAX_NACK_NUMBERS)
      pendingNacks.set(number, nowMs);
    return nowMs - (pendingNacks.get(number) ?? nowMs);
  }

  get(number: number): CachedEvent | undefined {
    return this.cache?.get(number);
  }

  /** Returns false when the cache is full, which is at twice what an honest sender can fill. */
  add(event: CachedEvent): boolean {
    this.latest = Math.max(this.latest, event.body.number);
    if (this.cachedCount >= 2 * MAX_RECENT_EVENTS || this.cachedBytes > 2 * MAX_RECENT_EVENT_BYTES)
      return false;
    (this.cache ??= new Map()).set(event.body.number, event);
    this.cachedBytes += event.message.length;
    return true;
  }

  /** The first few sequence numbers to request. */
  getMissing(): number[] {
    const numbers: number[] = [];
    for (let number = this.next; number <= this.latest && numbers.length < MAX_NACK_NUMBERS; number++) {
      if (!this.cache?.has(number)) numbers.push(number);
    }
    return numbers;
  }

  /** The lowest sequence number that is buffered and undelivered. */
  getFirstBuffered(): number | undefined {
    let first = Infinity;
    for (const number of this.cache?.keys() ?? []) if (number >= this.next) first = Math.min(first, number);
    return first < Infinity ? first : undefined;
  }

  evictExpired(nowMs: number): void {
    this.pendingNacks?.forEach(
      (sinceMs, number, all) => nowMs - sinceMs > EVENT_CACHE_MS && all.delete(number),
    );
    if (this.pendingNacks?.size === 0) this.pendingNacks = undefined;
    if (!this.cache) return;
    for (const [number, event] of this.cache) {
      if (nowMs - event.arrivedAtMs < EVENT_CACHE_MS) return;
      if (number >= this.next) continue;
      this.cache.delete(number);
      this.cachedBytes -= event.message.length;
    }
    if (this.cache.size === 0) this.cache = undefined;
  }
}
