/**
 * Paces what all services together send to one neighbour, which would ban a flooding peer. Small messages have
 * their own queue, so that a bulk transfer does not delay a service's heartbeats.
 */
import { TokenBucket } from '@aoicast/base';
import type { Link } from '../transport/link.ts';
import type { DeliveryMode } from '../wire/peer-message.ts';

const SMALL_BYTES = 1024;
/** What a message costs its receiver beyond its length. */
const MESSAGE_OVERHEAD_BYTES = 128;
/** For each queue. Both together stay a third below what `AbuseDetector` allows. */
const QUEUE_RATE = { perSecond: 360_000, burst: 3_000_000 };
const MAX_QUEUED_BYTES = 8 * 2 ** 20;

export class ServicePacer {
  queuedBytes = 0;
  private readonly queues = [0, 1].map(() => ({
    bucket: new TokenBucket(QUEUE_RATE.perSecond, QUEUE_RATE.burst),
    queue: new Set<[Uint8Array, DeliveryMode]>(),
  }));

  /** Returns false if the queues are full. */
  add(message: Uint8Array, delivery: DeliveryMode): boolean {
    if (this.queuedBytes > MAX_QUEUED_BYTES) return false;
    this.queuedBytes += message.length;
    this.queues[Number(message.length > SMALL_BYTES)]?.queue.add([message, delivery]);
    return true;
  }

  flush(link: Link, nowMs: number): void {
    for (const { bucket, queue } of this.queues) {
      for (const queued of queue) {
        const [message] = queued;
        if (!bucket.tryConsume(message.length + MESSAGE_OVERHEAD_BYTES, nowMs)) break;
        queue.delete(queued);
        this.queuedBytes -= message.length;
        link.sendMessage(...queued);
      }
    }
  }
}
