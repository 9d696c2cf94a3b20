/**
 * Renewed tickets of known peers. A ticket is verified apart from the state that carries it: it may come late,
 * or under a server key that is not yet known, and neither may delay the peer's state and events.
 */
import type { PeerContext } from '../runtime/peer-context.ts';
import type { Link } from '../transport/link.ts';
import { readTicket } from '../wire/ticket.ts';
import type { PeerTable } from './peer-table.ts';
import type { RouteAdvertiser } from './route-advertiser.ts';
import { SignedState } from './signed-state.ts';
import type { TrackedPeer } from './tracked-peer.ts';

export class TicketRenewalHandler {
  private readonly context: PeerContext;
  private readonly peers: PeerTable;
  private readonly advertiser: RouteAdvertiser;

  constructor(context: PeerContext, peers: PeerTable, advertiser: RouteAdvertiser) {
    this.context = context;
    this.peers = peers;
    this.advertiser = advertiser;
  }

  /** `hasNewState` is true if a new state is being verified too, which will carry the ticket to the children. */
  receive(peer: TrackedPeer, link: Link, ticket: Uint8Array, hasNewState: boolean): void {
    const { meter, platform } = this.context;
    const expiresAtMs = meter.decode(readTicket, ticket)?.expiresAtMs ?? 0;
    if (expiresAtMs <= peer.getTicket().expiresAtMs) return;
    if (!link.abuseDetector.tryAcceptControlMessage(platform.nowMs())) return meter.drop('over-limit');
    peer.unverifiedTicket = ticket.slice();
    this.verifyTicket(peer, hasNewState);
  }

  /** Called when the server has sent its key. */
  retryPending(): void {
    for (const peer of this.peers.others) this.verifyTicket(peer, false);
  }

  private verifyTicket(peer: TrackedPeer, hasNewState: boolean): void {
    const ticket = peer.unverifiedTicket;
    if (!ticket) return;
    this.context.signatures.verifyTicket(peer.id, ticket, ({ user, expiresAtMs }) => {
      const { signedState } = peer;
      if (peer.unverifiedTicket === ticket) peer.unverifiedTicket = undefined;
      if (!signedState || expiresAtMs <= peer.getTicket().expiresAtMs) return;
      peer.signedState = new SignedState(signedState, signedState.signed, {
        ticket,
        ticketSince: signedState.version + 1,
        user,
      });
      if (!hasNewState) this.advertiser.forwardTicket(peer);
    });
  }
}
