/** One socket, from its challenge to its close. Every message gets a response or a rejection. */
import type { Point } from '@aoicast/base';
import type { ClientMessage, JoinMessage, PositionReport } from '@aoicast/core';
import type { ClientSocket, MatchmakerContext } from './context.ts';
import { authenticatePeer, checkWorld, getWorldNotices } from './join-validation.ts';
import { JoinedPeer } from './joined-peer.ts';
import { isInBounds } from './position-quadtree.ts';
import { StrictTokenBucket } from './rate-limiter.ts';
import { createFieldRejection, readMessage } from './read-message.ts';
import { RejectionError } from './rejection-error.ts';
import type { SignalSink } from './world-registry.ts';

/** Beyond these, signals that arrive before the welcome are dropped, and their senders retry. */
const MAX_EARLY_SIGNALS = 32;

type SessionState =
  | { name: 'challenged'; nonce: string }
  | { name: 'identifying' }
  /** Registered, so others may signal it, but without the credentials to verify their signals. */
  | { name: 'welcoming'; joinedPeer: JoinedPeer; earlySignals: string[] }
  | { name: 'joined'; joinedPeer: JoinedPeer }
  | { name: 'closed' };

export class Session implements SignalSink {
  private readonly socket: ClientSocket;
  private readonly context: MatchmakerContext;
  private state: SessionState;
  private readonly messages: StrictTokenBucket;

  constructor(socket: ClientSocket, context: MatchmakerContext) {
    this.socket = socket;
    this.context = context;
    this.messages = new StrictTokenBucket(context.limits.messages);
    const nonce = context.nonce();
    this.state = { name: 'challenged', nonce };
    socket.send({ type: 'challenge', nonce });
  }

  receive(message: unknown): void {
    if (this.isClosed()) return;
    try {
      if (!this.messages.tryConsume(1, this.context.nowMs())) {
        throw new RejectionError('server-busy', 'This socket sent messages faster than the server allows.');
      }
      this.handle(readMessage(message))?.catch((error: unknown) => this.reject(error));
    } catch (error) {
      this.reject(error);
    }
  }

  handleClose(): void {
    const { state } = this;
    this.state = { name: 'closed' };
    if ('joinedPeer' in state) state.joinedPeer.leave();
  }

  /** Any error but a `RejectionError` is internal, and its text goes only to the log. */
  reject(error: unknown): void {
    if (this.isClosed()) return;
    const { code, message, cause } =
      error instanceof RejectionError
        ? error
        : new RejectionError('server-busy', 'The server failed. Try again, or see its log.', {
            cause: error,
          });
    this.context.onEvent?.({ type: 'refused', code, cause });
    this.handleClose();
    this.socket.send({ type: 'refused', code, message });
    this.socket.close();
  }

  deliver(data: string): void {
    const { state } = this;
    if (state.name === 'joined') this.socket.send({ type: 'signal', data });
    if (state.name === 'welcoming' && state.earlySignals.length < MAX_EARLY_SIGNALS) {
      state.earlySignals.push(data);
    }
  }

  handleReplaced(): void {
    this.handleClose();
    this.socket.close();
  }

  private handle(message: ClientMessage): Promise<void> | undefined {
    const { state } = this;
    if (state.name === 'challenged' && message.type === 'join') return this.join(message, state.nonce);
    if (state.name !== 'joined' || message.type === 'join') {
      throw new RejectionError(
        'bad-message',
        `Unexpected "${message.type}". Join once, then wait for the welcome.`,
      );
    }
    if (message.type === 'locate') {
      checkBounds(message, state.joinedPeer.aoiRadius);
      return this.locate(state.joinedPeer, message);
    }
    if (message.type === 'time') {
      this.socket.send({ type: 'time', timeMs: this.getTimeMs() });
    } else if (message.type === 'services') {
      const bootstrapPeers = state.joinedPeer.registerServices(message.names);
      this.socket.send({ type: 'seniors', seniors: bootstrapPeers, timeMs: this.getTimeMs() });
    } else {
      const outcome = state.joinedPeer.relaySignal(message.to, message.data);
      this.context.onEvent?.({ type: 'signal', outcome });
    }
    return undefined;
  }

  private async join(join: JoinMessage, nonce: string): Promise<void> {
    const { socket, context } = this;
    checkBounds(join, join.aoiRadius);
    this.state = { name: 'identifying' };
    const peer = await authenticatePeer(join, nonce, socket, context);
    if (this.isClosed()) return;

    checkWorld(peer, context);
    const joinedPeer = new JoinedPeer(peer, join, this, socket, context);
    const earlySignals: string[] = [];
    this.state = { name: 'welcoming', joinedPeer, earlySignals };
    if (context.cluster) await context.cluster.synchronize();
    if (this.isClosed()) return;
    // Selected before later joiners are registered. Otherwise a burst of them could get only each other.
    const contacts = joinedPeer.findContacts();
    const credentials = await joinedPeer.issueCredentials();
    if (this.isClosed()) return;

    this.state = { name: 'joined', joinedPeer };
    const notices = getWorldNotices(peer.settings, context);
    socket.send({
      type: 'welcome',
      contacts,
      credentials,
      notices,
      timeMs: this.getTimeMs(),
    });
    for (const data of earlySignals) this.deliver(data);
  }

  private async locate(joinedPeer: JoinedPeer, report: PositionReport): Promise<void> {
    joinedPeer.move(report);
    const renewal = joinedPeer.needsCredentials ? { credentials: await joinedPeer.issueCredentials() } : {};
    if (this.isClosed()) return;
    this.socket.send({
      type: 'contacts',
      contacts: joinedPeer.findContacts(),
      ...renewal,
      timeMs: this.getTimeMs(),
    });
  }

  private isClosed(): boolean {
    return this.state.name === 'closed';
  }

  private getTimeMs(): number {
    return Math.round(this.context.nowMs());
  }
}

function checkBounds(point: Point, aoiRadius: number): void {
  if (!isInBounds(point, aoiRadius)) throw createFieldRejection('position');
}
