/** Verifies and forwards signed heartbeats, which override the unsigned ones from relays. */
import type { PeerContext } from '../runtime/peer-context.ts';
import type { Link } from '../transport/link.ts';
import type { ReceivedSignedHeartbeat } from '../wire/peer-message.ts';
import type { EventReceiver } from './event-receiver.ts';
import { isSubscribed } from './outbound-route.ts';
import type { ParentSelector } from './parent-selector.ts';
import type { PeerTable } from './peer-table.ts';
import type { TrackedPeer } from './tracked-peer.ts';
import { verifyOrigin } from './verify-origin.ts';

export class SignedHeartbeatReceiver {
  private readonly context: PeerContext;
  private readonly peers: PeerTable;
  private readonly parentSelector: ParentSelector;
  private readonly events: EventReceiver;

  constructor(context: PeerContext, peers: PeerTable, parentSelector: ParentSelector, events: EventReceiver) {
    this.context = context;
    this.peers = peers;
    this.parentSelector = parentSelector;
    this.events = events;
  }

  receive(link: Link, heartbeat: ReceivedSignedHeartbeat, message: Uint8Array): void {
    const peer = this.peers.get(heartbeat.origin);
    if (!peer || !this.isNew(peer, heartbeat)) return;
    verifyOrigin(this.context, peer, link, heartbeat, () => {
      if (!this.isNew(peer, heartbeat)) return;
      const isFirst = !peer.requiresSignature(heartbeat.heartbeatMs);
      peer.signedHeartbeat = {
        message: message.slice(),
        heartbeatMs: heartbeat.heartbeatMs,
        untilMs: heartbeat.untilMs,
      };
      this.parentSelector.handleSignedHeartbeat(peer, link, heartbeat, isFirst);
      if (isFirst) this.events.correctEventCount(peer, heartbeat.snapshot.eventCount);

      // The first is flooded to every neighbour that tracks the peer, to reach the subtree of the malicious
      // relay.
      const links = isFirst
        ? new Set([...peer.getDownstreamLinks(), ...peer.getUpstreamLinks()])
        : peer.outboundRoutes.filter(isSubscribed).map((route) => route.link);
      for (const to of links) {
        if (to !== link && to !== peer.link) this.context.relayLimiter.trySend(to, message, 'paced', peer);
      }
    });
  }

  private isNew(
    { signedHeartbeat: known, hasLeft }: TrackedPeer,
    { heartbeatMs, untilMs }: ReceivedSignedHeartbeat,
  ): boolean {
    return !hasLeft && heartbeatMs > (known?.heartbeatMs ?? 0) && this.context.clock.getTimeMs() < untilMs;
  }
}
