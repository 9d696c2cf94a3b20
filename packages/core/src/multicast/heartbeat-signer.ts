/**
 * The origin's part in the consistency check: it compares mismatch reports with its history, and signs its
 * heartbeats if one is false.
 */
import { extrapolatePosition, getDistance3d, getSpeed } from '@aoicast/base';
import type { PeerContext } from '../runtime/peer-context.ts';
import {
  DIGEST_STEP_RADII,
  encodeHeartbeatBody,
  SIGNING_PERIOD_MS,
  type PeerDigest,
} from '../wire/consistency.ts';
import { encodePeerMessage, type MismatchReport } from '../wire/peer-message.ts';
import type { PeerSnapshot } from '../wire/peer-snapshot.ts';
import type { TrackedPeer } from './tracked-peer.ts';

/** A digest that matches only a snapshot replaced longer ago than this comes from withheld heartbeats. */
const HISTORY_MS = 3000;
/** Allows for rounding, and for the verifier's estimate of when the digest was computed. */
const TOLERANCE = { radii: 0.02, seconds: 0.3 };
/** Bounds the traffic that a false mismatch report can cause. */
const MIN_SIGNING_INTERVAL_MS = 250;

export class HeartbeatSigner {
  private readonly context: PeerContext;
  private readonly localPeer: TrackedPeer;
  /** On the shared clock, like `signingUntilMs`. */
  private history: { snapshot: PeerSnapshot; untilMs: number }[] = [];
  private signingUntilMs = 0;
  private signedHeartbeatMs = 0;
  private signedAtMs = -Infinity;

  constructor(context: PeerContext, localPeer: TrackedPeer) {
    this.context = context;
    this.localPeer = localPeer;
  }

  /** Called just before the local snapshot is replaced. */
  recordSnapshot(nowMs: number): void {
    this.history.push({ snapshot: this.localPeer.snapshot, untilMs: this.context.clock.getTimeMs(nowMs) });
  }

  handleMismatch({ atMs, digests }: MismatchReport, nowMs: number): void {
    const worldMs = this.context.clock.getTimeMs(nowMs);
    if (worldMs < this.signingUntilMs || Math.abs(worldMs - atMs) > HISTORY_MS / 2) return;
    if (digests.every((digest) => this.matchesRecentSnapshot(digest, atMs))) return;
    this.context.meter.drop('disputed');
    this.signingUntilMs = worldMs + SIGNING_PERIOD_MS;
    this.signedHeartbeatMs = 0;
    this.tick(nowMs);
  }

  tick(nowMs: number): void {
    const { localPeer, signingUntilMs: untilMs } = this;
    const { heartbeatMs, revision, snapshot } = localPeer;
    const oldestMs = this.context.clock.getTimeMs(nowMs) - HISTORY_MS;
    while ((this.history[0]?.untilMs ?? Infinity) < oldestMs) this.history.shift();
    if (
      heartbeatMs >= untilMs ||
      heartbeatMs === this.signedHeartbeatMs ||
      nowMs - this.signedAtMs < MIN_SIGNING_INTERVAL_MS
    )
      return;
    // After a freeze or a clock step, signing starts with the next heartbeat.
    if (untilMs - heartbeatMs > 2 * SIGNING_PERIOD_MS) return;
    this.signedHeartbeatMs = heartbeatMs;
    this.signedAtMs = nowMs;
    this.context.signatures.sign(
      'seal',
      encodeHeartbeatBody({ heartbeatMs, untilMs, revision, snapshot }),
      (signed) => {
        const message = encodePeerMessage({ kind: 'signed-heartbeat', origin: localPeer.id, signed });
        localPeer.signedHeartbeat = { message, heartbeatMs, untilMs };
        for (const link of localPeer.getDownstreamLinks()) link.sendMessage(message, 'paced');
      },
    );
  }

  private matchesRecentSnapshot(digest: PeerDigest, atMs: number): boolean {
    const { localPeer } = this;
    const { aoiRadius } = this.context.settings;
    const snapshots = [...this.history.map(({ snapshot }) => snapshot), localPeer.snapshot];
    const [oldest = localPeer.snapshot] = snapshots;
    const maxCount =
      Math.max(localPeer.events.latest, localPeer.snapshot.eventCount) + localPeer.snapshot.stateVersion;
    if (digest.count < oldest.eventCount + oldest.stateVersion || digest.count > maxCount) return false;
    const step = DIGEST_STEP_RADII * aoiRadius;
    const position = { x: digest.x * step, y: digest.y * step, z: digest.z * step };
    return snapshots.some(
      ({ motion }) =>
        getDistance3d(extrapolatePosition(motion, atMs), position) <=
        TOLERANCE.radii * aoiRadius + TOLERANCE.seconds * getSpeed(motion),
    );
  }
}
