/** The connection to the signaling server: joins, synchronises the clock, and reconnects with jitter. */
import { AoicastError, type PeerId } from '@aoicast/base';
import type { PeerContext } from '../runtime/peer-context.ts';
import type { ServerSocket } from '../runtime/platform.ts';
import { resolveToken } from '../runtime/token.ts';
import { readServerMessage } from '../wire/server-message.ts';
import {
  PROTOCOL_VERSION,
  type ClientMessage,
  type Contact,
  type Credentials,
  type IceServer,
  type PositionReport,
  type ServerMessage,
} from '../wire/signaling.ts';
import { buildJoinSigningInput } from '../wire/signing-input.ts';

export interface SignalingClientHost {
  getPositionReport(): PositionReport;
  /** Called on every join, before `onContacts`. */
  onWelcome(isFirst: boolean): void;
  /** Only the first join can fail. After it, the client retries indefinitely. */
  onJoinFailed(error: AoicastError): void;
  onTicket(ticket: Uint8Array): void;
  onContacts(contacts: Contact[]): void;
  onSignal(signal: Uint8Array): void;
}

type State =
  | { name: 'waiting'; untilMs: number }
  | { name: 'joining'; socket: ServerSocket; sinceMs: number; isAwaitingToken?: boolean }
  | { name: 'online'; socket: ServerSocket; sinceMs: number };

const JOIN_TIMEOUT_MS = 10_000;
const RESPONSE_TIMEOUT_MS = 5000;
const MIN_RETRY_MS = 1000;
const MAX_RETRY_MS = 4000;
const LOCATE_INTERVAL_MS = 30_000;
const MIN_LOCATE_GAP_MS = 1000;
/** The best of this many samples sets the clock, so that one delayed packet does not. */
const CLOCK_SAMPLE_COUNT = 4;
/** The neighbour's clock may be the wrong one, and stay so. */
const MIN_RESYNC_INTERVAL_MS = 15_000;
/** After an outage, other peers get this long to renew their tickets before expiry is enforced again. */
const RENEWAL_GRACE_MS = 60_000;

export class SignalingClient {
  private readonly context: PeerContext;
  private readonly host: SignalingClientHost;
  ticket: Uint8Array | undefined;
  iceServers: IceServer[] = [];
  /** From the server's latest response. */
  contacts: Contact[] = [];
  /** By the name of each local service. Undefined until the response on the current connection. */
  readonly bootstrapPeers = new Map<string, PeerId[] | undefined>();
  /** Why the last connection failed, until the next one is welcomed. */
  failure: AoicastError | undefined;
  private state: State = { name: 'waiting', untilMs: -Infinity };
  private failureCount = 0;
  /** When the pending request was sent. */
  private requestedAtMs: number | undefined;
  private remainingClockSamples = 0;
  private resyncedAtMs = -Infinity;
  private locatedAtMs = -Infinity;
  private locateByMs = Infinity;
  private locating: 'no' | 'due' | 'asked' = 'no';
  private areBootstrapPeersDue = false;

  constructor(context: PeerContext, host: SignalingClientHost) {
    this.context = context;
    this.host = host;
  }

  get isOnline(): boolean {
    return this.state.name === 'online';
  }

  get isLocating(): boolean {
    return this.isOnline && this.locating !== 'no';
  }

  /** Reports the position and requests contacts, as soon as the rate limit allows. */
  locate(): void {
    this.locating = 'due';
    this.sendNextRequest(this.context.platform.nowMs());
  }

  /** Registers the service, and requests its bootstrap peers. */
  requestBootstrapPeers(service: string): void {
    this.bootstrapPeers.set(service, this.bootstrapPeers.get(service));
    this.areBootstrapPeersDue = true;
  }

  sendSignal(to: PeerId, signal: Uint8Array): void {
    if (this.state.name === 'online') this.state.socket.send({ type: 'signal', to, data: signal.toBase64() });
  }

  tick(nowMs: number): void {
    const { state } = this;
    if (state.name === 'waiting') return nowMs >= state.untilMs ? this.connect(nowMs) : undefined;
    const sinceMs = state.name === 'joining' ? state.sinceMs : (this.requestedAtMs ?? nowMs);
    // A server that has just restarted admits every peer at once, and reconnecting would add to its queue.
    const isQueued = state.name === 'joining' && this.requestedAtMs !== undefined;
    const timeoutMs =
      isQueued || this.isAwaitingToken || !this.ticket ? JOIN_TIMEOUT_MS : RESPONSE_TIMEOUT_MS;
    if (nowMs - sinceMs > timeoutMs)
      return this.handleFailure(
        new AoicastError('server-unreachable', `no response in ${timeoutMs / 1000} s`),
      );
    if (this.locating === 'no' && nowMs > this.locateByMs) this.locating = 'due';
    if (this.context.clock.needsResync && nowMs - this.resyncedAtMs > MIN_RESYNC_INTERVAL_MS) {
      this.resyncedAtMs = nowMs;
      this.remainingClockSamples = CLOCK_SAMPLE_COUNT;
    }
    this.sendNextRequest(nowMs);
  }

  close(): void {
    if (this.state.name !== 'waiting') this.state.socket.close();
    this.state = { name: 'waiting', untilMs: Infinity };
    this.requestedAtMs = undefined;
  }

  /** Undoes `close`. */
  reconnect(): void {
    this.state = { name: 'waiting', untilMs: -Infinity };
  }

  private get isAwaitingToken(): boolean {
    return this.state.name === 'joining' && this.state.isAwaitingToken === true;
  }

  private connect(nowMs: number): void {
    const socket = this.context.platform.connectToServer({
      onMessage: (input) => {
        const message = this.context.meter.decode(readServerMessage, input);
        if (message) this.receive(socket, message);
      },
      onClose: (reason) => this.handleFailure(new AoicastError('server-unreachable', reason)),
    });
    this.state = { name: 'joining', socket, sinceMs: nowMs };
  }

  private handleFailure(error: AoicastError): void {
    // Either end's join timeout would otherwise blame the server for a token function that hangs.
    const isTokenLate = this.isAwaitingToken && ['server-unreachable', 'server-busy'].includes(error.code);
    const failure = isTokenLate
      ? new AoicastError(
          'unauthorized',
          `The token function had not returned when the join ended (${error.message}).`,
        )
      : error;
    this.close();
    this.failure = failure;
    for (const service of this.bootstrapPeers.keys()) this.bootstrapPeers.set(service, undefined);
    const { platform } = this.context;
    if (!this.ticket) {
      const isUnreachable = failure.code === 'server-unreachable';
      return this.host.onJoinFailed(
        isUnreachable ? createUnreachableError(failure.message, platform.unreachableHint) : failure,
      );
    }
    const waitMs = Math.min(MAX_RETRY_MS, MIN_RETRY_MS * 2 ** ++this.failureCount);
    this.state = { name: 'waiting', untilMs: platform.nowMs() + waitMs * (0.25 + 0.75 * platform.random()) };
  }

  private receive(socket: ServerSocket, message: ServerMessage): void {
    const { platform, clock, signatures, settings } = this.context;
    const nowMs = platform.nowMs();
    if (message.type === 'challenge') return void this.join(socket, message.nonce);
    if (message.type === 'signal') return this.host.onSignal(Uint8Array.fromBase64(message.data));
    if (message.type === 'refused') {
      const isTokenStale =
        message.code === 'unauthorized' && this.ticket && typeof settings.token === 'string';
      const remedy = isTokenStale
        ? ' Pass `token` as a function, so that each reconnection gets a fresh one.'
        : '';
      return this.handleFailure(new AoicastError(message.code, message.message + remedy));
    }
    if (this.requestedAtMs === undefined || this.state.name === 'waiting') return;

    clock.addSample(message.timeMs, this.requestedAtMs);
    this.requestedAtMs = undefined;
    if (message.type === 'welcome') {
      const isFirst = !this.ticket;
      this.state = { name: 'online', socket, sinceMs: nowMs };
      this.failureCount = 0;
      this.failure = undefined;
      this.remainingClockSamples = CLOCK_SAMPLE_COUNT;
      this.locating = 'no';

      if (isFirst) for (const notice of message.notices) platform.warn(notice);
      this.applyCredentials(message.credentials);
      this.host.onWelcome(isFirst);
    } else if (message.type === 'contacts') {
      if (this.locating === 'asked') this.locating = 'no';
      if (message.credentials) this.applyCredentials(message.credentials);
    } else if (message.type === 'seniors') {
      [...this.bootstrapPeers.keys()].forEach((service, i) =>
        this.bootstrapPeers.set(service, message.seniors[i]),
      );
    }
    const hasGraceEnded = !signatures.expiryCutoffMs || nowMs - this.state.sinceMs > RENEWAL_GRACE_MS;
    if (hasGraceEnded) signatures.expiryCutoffMs = message.timeMs - RENEWAL_GRACE_MS;
    if ('contacts' in message) {
      this.areBootstrapPeersDue = this.bootstrapPeers.size > 0;
      // Jittered each time, so that peers that joined together do not report together.
      this.locateByMs = nowMs + LOCATE_INTERVAL_MS * (0.5 + platform.random());
      this.host.onContacts((this.contacts = message.contacts));
    }
    this.sendNextRequest(nowMs);
  }

  private async join(socket: ServerSocket, nonce: string): Promise<void> {
    const { identity, settings, worldKey } = this.context;
    const proof = await identity.sign(buildJoinSigningInput(worldKey, nonce, identity.encryptionKey));
    const { state } = this;
    if (state.name !== 'joining' || state.socket !== socket) return;
    state.isAwaitingToken = true;
    const token = await resolveToken(settings.token).catch((error: AoicastError) => error);
    state.isAwaitingToken = false;
    if (this.state !== state) return;
    if (token instanceof AoicastError) return this.handleFailure(token);
    this.sendRequest(socket, {
      type: 'join',
      version: PROTOCOL_VERSION,
      world: settings.world,
      aoiRadius: settings.aoiRadius,
      signingKey: identity.signingKey.toBase64(),
      encryptionKey: identity.encryptionKey.toBase64(),
      proof: proof.toBase64(),
      token,
      ticket: this.ticket?.toBase64(),
      ...this.host.getPositionReport(),
    });
  }

  private applyCredentials({ ticket, serverKey, iceServers }: Credentials): void {
    this.iceServers = iceServers;
    this.context.signatures.trustServerKey(Uint8Array.fromBase64(serverKey));
    this.ticket = Uint8Array.fromBase64(ticket);
    this.host.onTicket(this.ticket);
  }

  private sendNextRequest(nowMs: number): void {
    if (this.state.name !== 'online' || this.requestedAtMs !== undefined) return;
    if (this.locating === 'due' && nowMs - this.locatedAtMs >= MIN_LOCATE_GAP_MS) {
      this.locating = 'asked';
      this.locatedAtMs = nowMs;
      this.sendRequest(this.state.socket, { type: 'locate', ...this.host.getPositionReport() });
    } else if (this.areBootstrapPeersDue) {
      this.areBootstrapPeersDue = false;
      this.sendRequest(this.state.socket, { type: 'services', names: [...this.bootstrapPeers.keys()] });
    } else if (this.remainingClockSamples > 0) {
      this.remainingClockSamples--;
      this.sendRequest(this.state.socket, { type: 'time' });
    }
  }

  private sendRequest(socket: ServerSocket, request: ClientMessage): void {
    this.requestedAtMs = this.context.platform.nowMs();
    socket.send(request);
  }
}

function createUnreachableError(reason: string, hint: string | undefined): AoicastError {
  return new AoicastError(
    'server-unreachable',
    `Cannot reach the signaling server (${reason}). ${hint ? `${hint} Otherwise check` : 'Check'} the \`server\` option, and that the server is ` +
      'running: `npx --no-install aoicast serve` starts one.',
  );
}
