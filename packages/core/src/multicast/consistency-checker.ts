/**
 * Detects a relay that falsifies a third peer's heartbeats. Signing every heartbeat would triple its size, so
 * heartbeats are signed only after a mismatch:
 * - Every two seconds, a peer sends a digest of each relayed peer to a verifier: another neighbour that
 * advertises a route to it, a different one each time.
 * - A verifier whose own digest differs sends both to the origin as a mismatch report, over every route it has.
 * - Only the origin can tell whether a digest is merely stale. If one is false, it starts to sign its
 * heartbeats.
 *
 * No relay has to be identified as the cause. A malicious relay cannot forge a signed heartbeat, and one that
 * withholds them is replaced like any stalled parent.
 */
import { extrapolatePosition, getDistance3d, getSpeed, type Writer } from '@aoicast/base';
import type { PeerContext } from '../runtime/peer-context.ts';
import type { Link, Retransmittable } from '../transport/link.ts';
import { DIGEST_STEP_RADII, type PeerDigest } from '../wire/consistency.ts';
import { writeRecord, type DigestRecord } from '../wire/packet.ts';
import { encodePeerMessage, type MismatchReport } from '../wire/peer-message.ts';
import type { HeartbeatSigner } from './heartbeat-signer.ts';
import { InboundRoute } from './inbound-route.ts';
import { LAZY_DELAY_MS } from './outbound-route.ts';
import type { PeerTable } from './peer-table.ts';
import type { TrackedPeer } from './tracked-peer.ts';

const CHECK_INTERVAL_MS = 2000;
/** Spreads the tracked peers over the interval. */
const PHASE_STEP_MS = 765;
/** Two honest digests usually agree to within `radii`, plus the distance that the peer covers in `seconds`. */
const TOLERANCE = { radii: 0.04, seconds: 0.5, count: 4 };
const MAX_MISMATCH_HOPS = 16;
/** Keeps a digest of falsified values within the range of the wire format. */
const MAX_DIGEST_VALUE = 2 ** 50;

export class ConsistencyChecker {
  private readonly context: PeerContext;
  private readonly peers: PeerTable;
  private readonly heartbeatSigner: HeartbeatSigner;
  private updatedAtMs = 0;

  constructor(context: PeerContext, peers: PeerTable, heartbeatSigner: HeartbeatSigner) {
    this.context = context;
    this.peers = peers;
    this.heartbeatSigner = heartbeatSigner;
  }

  sendDigests(nowMs: number): void {
    for (const peer of this.peers.others) {
      const phaseMs = peer.alias * PHASE_STEP_MS;
      const round = Math.floor((nowMs + phaseMs) / CHECK_INTERVAL_MS);
      if (round * CHECK_INTERVAL_MS <= this.updatedAtMs + phaseMs) continue;
      peer.settledCount = peer.lastCheckedCount;
      peer.lastCheckedCount = getUpdateCount(peer);
      if (peer.parent?.isDirect !== false || !this.isCheckable(peer, nowMs)) continue;
      const verifierLinks = peer.getAlternateLinks();
      const verifierLink = verifierLinks[round % verifierLinks.length];
      const route = verifierLink && InboundRoute.get(peer, verifierLink);
      route?.link.queueLowPriority(this.createDigestRecord(peer, route), 2 * LAZY_DELAY_MS);
    }
    this.updatedAtMs = nowMs;
  }

  handleDigest(link: Link, { alias, digest: remote }: DigestRecord, nowMs: number): void {
    const { clock, settings, relayLimiter } = this.context;
    const peer = this.peers.getByAlias(alias);
    if (peer?.outboundRoutes[link.index] === undefined) return;
    const atMs = clock.getTimeMs(nowMs - link.rttMs / 2);
    if (peer.signedHeartbeat && peer.requiresSignature(atMs))
      return void relayLimiter.trySend(link, peer.signedHeartbeat.message, 'paced', peer, link);
    if (!this.isCheckable(peer, nowMs)) return;

    const local = this.computeDigest(peer, atMs);
    const toleranceRadii =
      TOLERANCE.radii + (TOLERANCE.seconds * getSpeed(peer.snapshot.motion)) / settings.aoiRadius;
    const isConsistent =
      getDistance3d(local, remote) * DIGEST_STEP_RADII <= toleranceRadii &&
      remote.count >= peer.settledCount &&
      remote.count <= local.count + TOLERANCE.count;
    if (isConsistent || !link.abuseDetector.tryAcceptControlMessage(nowMs)) return;
    // The malicious relay may also be on the local route to the origin.
    const message = encodePeerMessage({
      kind: 'mismatch',
      origin: peer.id,
      hopsLeft: MAX_MISMATCH_HOPS,
      atMs,
      digests: [local, remote],
    });
    const upstreamLinks = peer.link ? [peer.link] : [link, ...peer.getUpstreamLinks()];
    for (const upstreamLink of new Set(upstreamLinks))
      relayLimiter.trySend(upstreamLink, message, 'paced', link);
  }

  handleMismatch(link: Link, mismatch: MismatchReport, nowMs: number): void {
    if (mismatch.origin === this.context.id) return this.heartbeatSigner.handleMismatch(mismatch, nowMs);
    const upstreamLink = mismatch.hopsLeft > 0 && this.peers.get(mismatch.origin)?.upstreamLink;
    if (!upstreamLink || upstreamLink === link) return;
    this.context.relayLimiter.trySend(
      upstreamLink,
      encodePeerMessage({ ...mismatch, hopsLeft: mismatch.hopsLeft - 1 }),
      'paced',
      link,
    );
  }

  /** A peer that is known to be stale, or already signs its heartbeats, is not checked. */
  private isCheckable(peer: TrackedPeer, nowMs: number): boolean {
    return (
      peer.signedState !== undefined && peer.isReachable(nowMs) && !peer.requiresSignature(peer.heartbeatMs)
    );
  }

  /** The digest is computed in `write`, at send time, not when the record is queued. */
  private createDigestRecord(peer: TrackedPeer, { link, alias }: InboundRoute): Retransmittable {
    const write = (writer: Writer): boolean => {
      const digest = this.computeDigest(peer, this.context.clock.getTimeMs());
      if (InboundRoute.get(peer, link)?.alias === alias)
        writeRecord(writer, { kind: 'digest', alias, digest });
      return false;
    };
    const record: Retransmittable = {
      isQueued: false,
      write,
      onLost: () => link.queueLowPriority(record, LAZY_DELAY_MS),
    };
    return record;
  }

  private computeDigest(peer: TrackedPeer, worldMs: number): PeerDigest {
    const step = DIGEST_STEP_RADII * this.context.settings.aoiRadius;
    const quantize = (value: number): number =>
      Math.max(-MAX_DIGEST_VALUE, Math.min(MAX_DIGEST_VALUE, Math.round(value / step)));
    const { x, y, z = 0 } = extrapolatePosition(peer.snapshot.motion, worldMs);
    return { x: quantize(x), y: quantize(y), z: quantize(z), count: getUpdateCount(peer) };
  }
}

function getUpdateCount({ events, snapshot, signedState }: TrackedPeer): number {
  return Math.min(
    MAX_DIGEST_VALUE,
    Math.max(events.latest, events.next - 1, snapshot.eventCount) + (signedState?.version ?? 0),
  );
}
