/** Decides which sockets may open, by their origin and by the per-address and total limits. */
import type { Duplex } from 'node:stream';
import { OpenSockets } from '../http/open-sockets.ts';
import { KeyedRateLimiter } from '../matchmaking/rate-limiter.ts';
import { RejectionError } from '../matchmaking/rejection-error.ts';
import { isAllowableOrigin, OPAQUE_ORIGIN_REMEDY } from '../origin.ts';
import type { Settings } from '../settings.ts';

export const MAX_TRACKED_ADDRESSES = 65_536;
/** Of client-supplied text, in a rejection and so in the log. */
const MAX_QUOTED_LENGTH = 200;

export class ConnectionGate {
  private readonly settings: Settings;
  private readonly nowMs: () => number;
  private readonly openSockets = new OpenSockets();
  private readonly pendingSockets = new OpenSockets();
  private readonly rejectedSockets = new OpenSockets();
  private readonly origins: Set<string> | undefined;
  private readonly connectionLimiter: KeyedRateLimiter;
  private readonly signalLimiter: KeyedRateLimiter;
  /** Sending a rejection takes a whole handshake, which is too costly under a flood. */
  private readonly rejectionLimiter = new KeyedRateLimiter(
    { burst: 100, perSecond: 5 },
    MAX_TRACKED_ADDRESSES,
  );

  constructor(settings: Settings, nowMs: () => number) {
    this.settings = settings;
    this.nowMs = nowMs;
    const socketsPerAddress = settings.limits.socketsPerAddress;
    this.origins = settings.origins && new Set(settings.origins.map(normalizeOrigin));
    this.connectionLimiter = new KeyedRateLimiter(
      { burst: 20 + 4 * socketsPerAddress, perSecond: 1 + socketsPerAddress / 10 },
      MAX_TRACKED_ADDRESSES,
    );
    this.signalLimiter = new KeyedRateLimiter(
      {
        burst: settings.limits.signalBytes.burst + 40_000 * socketsPerAddress,
        perSecond: 16_000 + 400 * socketsPerAddress,
      },
      MAX_TRACKED_ADDRESSES,
    );
  }

  get socketCount(): number {
    return this.openSockets.size;
  }

  /** A `RejectionError` is to be sent to the client. On `'flood'`, the socket is to be closed without one. */
  accept(socket: Duplex, network: string, origin: string | undefined): 'accepted' | RejectionError | 'flood' {
    const rejection = this.checkLimits(network, origin);
    if (!rejection) {
      this.openSockets.add(network, socket);
      this.pendingSockets.add(network, socket);
      return 'accepted';
    }
    const hasCapacity = this.rejectedSockets.size < this.settings.limits.sockets;
    if (!hasCapacity || !this.rejectionLimiter.tryConsume(network, 1, this.nowMs())) return 'flood';
    this.rejectedSockets.add(network, socket);
    return rejection;
  }

  markJoined(socket: Duplex, network: string): void {
    this.pendingSockets.delete(network, socket);
  }

  tryConsumeSignalBytes(network: string, bytes: number): boolean {
    return this.signalLimiter.tryConsume(network, bytes, this.nowMs());
  }

  async drain(): Promise<void> {
    await Promise.all([this.openSockets.drain(), this.rejectedSockets.drain()]);
  }

  private checkLimits(network: string, origin: string | undefined): RejectionError | undefined {
    const { sockets, socketsPerAddress } = this.settings.limits;
    // Only browsers send an origin, and only theirs can be trusted.
    if (origin !== undefined && this.origins?.has(origin) === false) {
      const quoted = JSON.stringify(origin.slice(0, MAX_QUOTED_LENGTH));
      const remedy = isAllowableOrigin(origin)
        ? 'Add it to --origin.'
        : `It is that of a sandboxed iframe or a local file, and cannot be allowed. ${OPAQUE_ORIGIN_REMEDY}`;
      return new RejectionError('unauthorized', `The server does not allow the origin ${quoted}. ${remedy}`);
    }
    if (!this.connectionLimiter.tryConsume(network, 1, this.nowMs())) {
      return new RejectionError(
        'server-busy',
        'Too many connections have come from your address. Try again shortly.',
      );
    }
    if (
      this.openSockets.getByAddress(network).size >= socketsPerAddress &&
      !this.evictOldestPending(network)
    ) {
      return new RejectionError(
        'server-busy',
        `Your address has its limit of ${socketsPerAddress} players here.`,
      );
    }
    if (this.openSockets.size >= sockets)
      return new RejectionError('server-busy', 'The server is full. Try again later.');
    return undefined;
  }

  /** Sockets that never join must not lock out the players that share their address. */
  private evictOldestPending(network: string): boolean {
    const [oldest] = this.pendingSockets.getByAddress(network);
    if (!oldest) return false;
    this.pendingSockets.delete(network, oldest);
    this.openSockets.delete(network, oldest);
    oldest.destroy();
    return true;
  }
}

/** `URL.origin` is "null" for the schemes of packaged apps, such as capacitor://localhost. */
function normalizeOrigin(origin: string): string {
  const { protocol, host } = new URL(origin);
  return `${protocol}//${host}`;
}
