/** Verifies, stores and forwards other peers' signed states and leave messages. */
import { decodePayload, isPlainObject } from '@aoicast/base';
import type { PeerContext } from '../runtime/peer-context.ts';
import type { Link } from '../transport/link.ts';
import type { ReceivedLeave, ReceivedState } from '../wire/peer-message.ts';
import type { PeerTable } from './peer-table.ts';
import type { RouteAdvertiser } from './route-advertiser.ts';
import { SignedState, type VerifiedTicket } from './signed-state.ts';
import type { TicketRenewalHandler } from './ticket-renewal-handler.ts';
import { HEARTBEAT_INTERVAL_MS, type TrackedPeer } from './tracked-peer.ts';
import { runValidator } from './validate-payload.ts';
import { verifyOrigin } from './verify-origin.ts';
import type { VisibilityTracker } from './visibility-tracker.ts';

export class StateReceiver {
  private readonly context: PeerContext;
  private readonly peers: PeerTable;
  private readonly advertiser: RouteAdvertiser;
  private readonly visibility: VisibilityTracker;
  private readonly renewals: TicketRenewalHandler;

  constructor(
    context: PeerContext,
    peers: PeerTable,
    advertiser: RouteAdvertiser,
    visibility: VisibilityTracker,
    renewals: TicketRenewalHandler,
  ) {
    this.context = context;
    this.peers = peers;
    this.advertiser = advertiser;
    this.visibility = visibility;
    this.renewals = renewals;
  }

  receive(link: Link, message: ReceivedState): void {
    const peer = this.peers.findByShortId(message.origin);
    if (!peer) return;
    const known = peer.signedState;
    if (!known) return this.receiveFirst(peer, link, message);
    const isNewer = message.version > known.version;
    if (message.ticket) this.renewals.receive(peer, link, message.ticket, isNewer);
    if (isNewer)
      verifyOrigin(this.context, peer, link, message, () =>
        this.accept(peer, message, peer.signedState ?? known),
      );
  }

  receiveLeave(link: Link, leave: ReceivedLeave, message: Uint8Array): void {
    const peer = this.peers.get(leave.origin);
    if (!peer || !isCurrentLeave(peer, leave)) return;
    verifyOrigin(this.context, peer, link, leave, () => {
      if (!isCurrentLeave(peer, leave)) return;
      const nowMs = this.context.platform.nowMs();
      peer.leaveEpoch = leave.epoch;
      peer.expiresAtMs = nowMs + HEARTBEAT_INTERVAL_MS;
      peer.events.latest = Math.max(peer.events.latest, leave.eventCount);
      // Sent over every advertised route, not only to children, which are changing parents as the peer's links
      // close.
      for (const to of peer.getDownstreamLinks()) if (to !== link) to.sendMessage(message, 'now');
      this.visibility.updateVisibility(peer, nowMs);
    });
  }

  private receiveFirst(peer: TrackedPeer, { abuseDetector }: Link, message: ReceivedState): void {
    const { signatures, platform, meter } = this.context;
    const { ticket } = message;
    if (abuseDetector.isOriginBlocked(message.origin)) return meter.drop('bad-signature');
    if (!ticket) return;
    signatures.verifyWithTicket(
      'profile',
      message.signed,
      message.origin,
      ticket,
      ({ user }) => this.accept(peer, message, { ticket, ticketSince: message.version, user }),
      () => abuseDetector.blockOrigin(message.origin, platform.nowMs()),
    );
  }

  private accept(peer: TrackedPeer, message: ReceivedState, verifiedTicket: VerifiedTicket): void {
    const { version, observer } = message;
    const nowMs = this.context.platform.nowMs();
    if (version <= (peer.signedState?.version ?? 0)) return;
    // A ticket renewal also makes a new version.
    const isSameState = peer.signedState?.hasState(message.state);
    const hadLeft = peer.hasLeft;
    peer.signedState = new SignedState(message, message.signed, verifiedTicket);
    // Its heartbeats were ignored until now, so the subscription must start again with a full snapshot.
    if (hadLeft && !peer.hasLeft) (peer.candidateParent ?? peer.parent)?.subscribe();
    if (peer.isUnverified) {
      this.peers.identify(peer, message.origin);
      this.advertiser.updatePeerRoutes(peer, false, nowMs);
    }
    peer.stateLateSinceMs = version < peer.snapshot.stateVersion ? nowMs : undefined;
    this.advertiser.forwardState(peer);

    const state = !isSameState && this.context.meter.decode(decodePayload, message.state);
    if (!state) return;
    if (!isPlainObject(state.data)) return this.context.meter.drop('malformed');
    if (observer || !runValidator(this.context, 'state', state.data)) return;
    this.visibility.handleStateChange(peer, state.data, nowMs);
  }
}

/** False for a duplicate, and for a replay from before the peer's latest return. */
function isCurrentLeave({ leaveEpoch, signedState }: TrackedPeer, { epoch }: ReceivedLeave): boolean {
  return epoch > leaveEpoch && epoch >= (signedState?.epoch ?? 0);
}
