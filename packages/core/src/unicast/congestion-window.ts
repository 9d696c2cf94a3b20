/**
 * A delay-based congestion window for one peer: the bytes recently acknowledged in one minimum RTT plus
 * `TARGET_QUEUE_MS`. On a slow path only that margin queues ahead of heartbeats. On a fast path nothing queues,
 * and the window grows with each round trip.
 */
import { CHUNK_BYTES } from '../wire/unicast.ts';

const INITIAL_BYTES = 3 * CHUNK_BYTES;
/** Also the most that one transfer makes a relay buffer. */
const MAX_BYTES = 256 * 1024;
const TARGET_QUEUE_MS = 200;
/** Less than a router commonly buffers. Overflowing that stalls SCTP, and so the whole link, for seconds. */
const MAX_QUEUE_BYTES = 6 * CHUNK_BYTES;
/** A standing queue hides the minimum RTT, so it is probed again, at growing intervals (as in BBR). */
const FIRST_PROBE_MS = 2000;
/** Each hop already retransmits what it loses, so end-to-end retransmissions are only for a broken route. */
const RETRANSMIT_TIMEOUT_MS = { min: 500, max: 2000 };

export class CongestionWindow {
  bytes = INITIAL_BYTES;
  /** How long to wait for an ack before the first retransmission. */
  retransmitTimeoutMs = RETRANSMIT_TIMEOUT_MS.min;
  private minRttMs = Infinity;
  /** Acknowledged bytes, with exponential decay. */
  private recentBytes = INITIAL_BYTES;
  private ackedAtMs: number | undefined;
  private startedAtMs: number | undefined;
  /** From this long after the start, the queue is drained, and one chunk is sent alone. */
  private probeAfterMs = FIRST_PROBE_MS;

  handleAck(bytes: number, sentAtMs: number, nowMs: number): void {
    const rttMs = nowMs - sentAtMs;
    const gapMs = nowMs - (this.ackedAtMs ?? sentAtMs);
    this.ackedAtMs = nowMs;
    this.minRttMs = Math.min(this.minRttMs, rttMs);
    this.retransmitTimeoutMs = Math.min(RETRANSMIT_TIMEOUT_MS.max, RETRANSMIT_TIMEOUT_MS.min + rttMs);
    this.recentBytes = bytes + this.recentBytes * Math.exp(-gapMs / (this.minRttMs + TARGET_QUEUE_MS));

    const probeAtMs = (this.startedAtMs ??= sentAtMs) + this.probeAfterMs;
    const isProbing = nowMs >= probeAtMs && sentAtMs < probeAtMs;
    if (sentAtMs >= probeAtMs) this.probeAfterMs = 4 * (nowMs - this.startedAtMs);
    const bandwidthDelayBytes = (this.recentBytes * this.minRttMs) / (this.minRttMs + TARGET_QUEUE_MS);
    const targetBytes = Math.min(MAX_BYTES, this.recentBytes, bandwidthDelayBytes + MAX_QUEUE_BYTES);
    this.bytes = isProbing ? CHUNK_BYTES : Math.max(CHUNK_BYTES, targetBytes);
  }
}
