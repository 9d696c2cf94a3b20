/** Token buckets that take the time as an argument. */
import { TokenBucket } from '@aoicast/base';

export interface Rate {
  /** The bucket's capacity. */
  burst: number;
  perSecond: number;
}

/** A token bucket that never goes negative. */
export class StrictTokenBucket extends TokenBucket {
  constructor({ perSecond, burst }: Rate) {
    super(perSecond, burst);
  }

  /** Consumes nothing, and returns false, if `cost` exceeds the available tokens. */
  override tryConsume(cost: number, nowMs: number): boolean {
    return cost === 0 || (cost <= this.getAvailable(nowMs) && super.tryConsume(cost, nowMs));
  }
}

/** A bucket for each key. Full buckets are evicted, and so is the least recently used beyond `maxKeys`. */
export class KeyedRateLimiter {
  private readonly rate: Rate;
  private readonly maxKeys: number;
  private readonly buckets = new Map<string, StrictTokenBucket>();

  constructor(rate: Rate, maxKeys: number) {
    this.rate = rate;
    this.maxKeys = maxKeys;
  }

  get size(): number {
    return this.buckets.size;
  }

  tryConsume(key: string, cost: number, nowMs: number): boolean {
    const bucket = this.buckets.get(key) ?? new StrictTokenBucket(this.rate);
    this.buckets.delete(key);
    for (const [oldKey, old] of this.buckets) {
      if (this.buckets.size < this.maxKeys && old.getAvailable(nowMs) < old.capacity) break;
      this.buckets.delete(oldKey);
    }
    this.buckets.set(key, bucket);
    return bucket.tryConsume(cost, nowMs);
  }
}
