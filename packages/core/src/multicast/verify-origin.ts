import type { PeerContext } from '../runtime/peer-context.ts';
import type { Link } from '../transport/link.ts';
import type { TrackedPeer } from './tracked-peer.ts';

/** The domain strings are part of the wire format. */
const SIGNATURE_DOMAINS = {
  state: 'profile',
  event: 'event',
  leave: 'goodbye',
  'signed-heartbeat': 'seal',
} as const;

interface OriginSignedMessage {
  kind: keyof typeof SIGNATURE_DOMAINS;
  signed: Uint8Array;
}

/** Calls `onVerified` if `peer` is the message's origin. A direct link to it needs no signature check. */
export function verifyOrigin(
  { signatures, meter, platform }: PeerContext,
  peer: TrackedPeer,
  { peerId, abuseDetector }: Link,
  { kind, signed }: OriginSignedMessage,
  onVerified: () => void,
): void {
  if (!peer.signedState) return;
  if (abuseDetector.isOriginBlocked(peer.id)) return meter.drop('bad-signature');
  const key = peerId === peer.id ? undefined : peer.getTicket().signingKey;
  signatures.verifyOrdered(SIGNATURE_DOMAINS[kind], signed, key, onVerified, () =>
    abuseDetector.blockOrigin(peer.id, platform.nowMs()),
  );
}
