/** Writes this node's peers to its hash in Redis, and broadcasts each change to the other nodes. */
import type { Redis } from 'ioredis';
import { SEQUENCE_FIELD, type Batch, type Change } from './records.ts';

/** A dead node's hash outlives it by this long. */
const HASH_TTL_MS = 10_000;

export class Publisher {
  private readonly node: string;
  private readonly key: string;
  private readonly redis: Redis;
  private readonly broadcast: (batch: Batch) => void;
  private sequence = 0;
  /** All of them, since Redis may come back empty. */
  private readonly records = new Map<string, string>();
  private readonly unsent = new Map<string, string | null>();
  private flushing: NodeJS.Immediate | undefined;
  private needsRewrite = true;

  constructor(node: string, key: string, redis: Redis, broadcast: (batch: Batch) => void) {
    this.node = node;
    this.key = key;
    this.redis = redis;
    this.broadcast = broadcast;
  }

  set(field: string, record: string | null): void {
    if (record === null) this.records.delete(field);
    else this.records.set(field, record);
    this.unsent.set(field, record);
    this.flushing ??= setImmediate(() => this.flush());
  }

  flush(): void {
    clearImmediate(this.flushing);
    this.flushing = undefined;
    const changes = [...this.unsent];
    this.unsent.clear();
    if (this.redis.status !== 'ready') this.needsRewrite = true;
    else if (this.needsRewrite) this.rewrite();
    else if (changes.length > 0) this.publish(this.redis.multi(), changes, changes);
  }

  /** Also detects a Redis that has restarted, been flushed or failed over to an older copy. */
  sendHeartbeat(): void {
    this.flush();
    const { node, sequence } = this;
    this.redis.pexpire(this.key, HASH_TTL_MS).catch(() => {});
    this.redis.hget(this.key, SEQUENCE_FIELD).then(
      (stored) => {
        if (Number(stored) === sequence) return;
        this.needsRewrite = true;
        this.flush();
      },
      () => (this.needsRewrite = true),
    );
    this.broadcast({ node, sequence, changes: [] });
  }

  /** A new sequence number with no changes makes the other nodes read the hash. */
  private rewrite(): void {
    this.needsRewrite = false;
    this.publish(this.redis.multi().del(this.key), [...this.records], []);
  }

  private publish(
    transaction: ReturnType<Redis['multi']>,
    stored: Change[],
    broadcastChanges: Change[],
  ): void {
    const sequence = ++this.sequence;
    const present = new Map([[SEQUENCE_FIELD, String(sequence)]]);
    for (const [field, record] of stored) {
      if (record === null) transaction.hdel(this.key, field);
      else present.set(field, record);
    }
    // The length reveals a hash that had expired, and has now been partly written again.
    const expected = this.records.size + 1;
    transaction.hset(this.key, present).pexpire(this.key, HASH_TTL_MS).hlen(this.key);
    transaction.exec().then(
      (results) => (this.needsRewrite ||= results?.at(-1)?.[1] !== expected),
      () => (this.needsRewrite = true),
    );
    this.broadcast({ node: this.node, sequence, changes: broadcastChanges });
  }
}
