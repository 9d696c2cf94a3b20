/** Derives `world.status` and its reason from the links, the dials and the connection to the server. */
import type { ErrorCode } from '@aoicast/base';
import type { Status } from '../metrics/stats.ts';
import type { Backoff } from '../transport/backoff.ts';
import type { LinkSet } from '../transport/link-set.ts';
import type { Contact } from '../wire/signaling.ts';
import type { SignalingClient } from './signaling-client.ts';

export interface StatusReport {
  status: Status;
  /** The game is notified when the status or this changes. `reason` has details that change more often. */
  cause?: ErrorCode | 'ice-failed';
  reason?: string;
}

/** An ICE failure that no later dial has repeated stops counting after this long. */
const ICE_FAILURE_TTL_MS = 60_000;

export class ConnectivityMonitor {
  private readonly links: LinkSet;
  private readonly backoff: Backoff;
  private readonly server: SignalingClient;
  /** Recorded only while there is no link. It is confirmed once the server has shown that other players still exist. */
  private iceFailure: { atMs: number; isConfirmed: boolean } | undefined;
  /** A link has timed out, and neither a new link nor the server has since shown that the network is up. */
  private hasLostLink = false;

  constructor(links: LinkSet, backoff: Backoff, server: SignalingClient) {
    this.links = links;
    this.backoff = backoff;
    this.server = server;
  }

  reset(): void {
    this.iceFailure = undefined;
    this.hasLostLink = false;
  }

  recordIceFailure(nowMs: number): void {
    if (this.links.all.length > 0) return;
    this.iceFailure = { atMs: nowMs, isConfirmed: this.iceFailure?.isConfirmed ?? false };
    if (!this.iceFailure.isConfirmed) this.server.locate();
  }

  recordLinkLoss(): void {
    this.hasLostLink = true;
  }

  /** A contact that no longer answers an offer has crashed, though the server may not know yet. */
  handleContacts(contacts: Contact[]): void {
    this.hasLostLink = false;
    if (contacts.every(({ id }) => this.backoff.getLastStage(id) === 'signaling'))
      this.iceFailure = undefined;
    else if (this.iceFailure) this.iceFailure.isConfirmed = true;
  }

  getStatus(nowMs: number): StatusReport {
    const { failure } = this.server;
    if (failure?.code === 'server-unreachable') {
      const { code: cause, message } = failure;
      if (this.links.all.length > 0 || !this.hasLostLink) {
        const reason = `The signaling server is unreachable (${message}). Existing links stay open, but no new player can join.`;
        return { status: 'serverless', cause, reason };
      }
      const reason = `Every link is lost and the signaling server is unreachable (${message}). Check the network; play resumes when it is back.`;
      return { status: 'isolated', cause, reason };
    }
    if (failure) {
      const reason = `Reconnecting to the signaling server failed with ${failure.code}: ${failure.message}`;
      return { status: 'serverless', cause: failure.code, reason };
    }
    if (this.iceFailure?.isConfirmed && nowMs - this.iceFailure.atMs < ICE_FAILURE_TTL_MS) {
      const reason =
        'Other players answered, but no WebRTC link to them opens. A firewall or NAT blocks the connection: give the ' +
        'server a TURN relay (--turn-url), or pass one in iceServers.';
      return { status: 'isolated', cause: 'ice-failed', reason };
    }
    return { status: 'online' };
  }
}
