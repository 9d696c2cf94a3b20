/**
 * A token bucket on the caller's clock. It starts full. Any positive balance pays for one request of any size,
 * so the balance can go negative.
 */
export class TokenBucket {
  private readonly perSecond: number;
  readonly capacity: number;
  private tokens: number;
  private refilledAtMs = -Infinity;

  constructor(perSecond: number, capacity: number) {
    this.perSecond = perSecond;
    this.capacity = capacity;
    this.tokens = capacity;
  }

  getAvailable(nowMs: number): number {
    if (nowMs > this.refilledAtMs) {
      this.tokens = Math.min(
        this.capacity,
        this.tokens + (this.perSecond * (nowMs - this.refilledAtMs)) / 1000,
      );
      this.refilledAtMs = nowMs;
    }
    return this.tokens;
  }

  /** Returns false, and consumes nothing, if the balance is not positive. */
  tryConsume(amount: number, nowMs: number): boolean {
    if (this.getAvailable(nowMs) <= 0) return false;
    this.tokens -= amount;
    return true;
  }
}
