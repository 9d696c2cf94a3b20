/** The STUN and TURN servers that an admitted peer is given, including the built-in STUN responder. */
import { createHmac } from 'node:crypto';
import type { AddressInfo } from 'node:net';
import type { PeerId } from '@aoicast/base';
import type { IceServer } from '@aoicast/core';
import { MAX_TRACKED_ADDRESSES } from '../admission/connection-gate.ts';
import { getNetworkKey, isLoopback } from '../http/client-address.ts';
import { KeyedRateLimiter } from '../matchmaking/rate-limiter.ts';
import type { TurnOptions } from '../options.ts';
import { DEFAULT_TURN_TTL_SECONDS, LOOPBACK, type Settings } from '../settings.ts';
import type { StunOutcome, Telemetry } from '../telemetry.ts';
import { KeepAliveDetector } from './keep-alive-detector.ts';
import { isWildcard, openStunListener, type StunListener } from './stun-listener.ts';

export class IceServers {
  private readonly settings: Settings;
  private readonly telemetry: Telemetry;
  private readonly nowMs: () => number;
  private stun: StunListener | undefined;
  private opening: Promise<void> | undefined;
  private readonly responseLimiter: KeyedRateLimiter;
  private readonly keepAlives = new KeepAliveDetector();

  constructor(settings: Settings, telemetry: Telemetry, nowMs: () => number) {
    this.settings = settings;
    this.telemetry = telemetry;
    this.nowMs = nowMs;
    // A player sends one request for each link that it opens, and may send one about every 10 s for each of up
    // to 40.
    const socketsPerAddress = settings.limits.socketsPerAddress;
    this.responseLimiter = new KeyedRateLimiter(
      { burst: 100 + 50 * socketsPerAddress, perSecond: 10 + 5 * socketsPerAddress },
      MAX_TRACKED_ADDRESSES,
    );
  }

  get lifetimeMs(): number | undefined {
    const { turn } = this.settings;
    return turn && 1000 * (turn.ttlSeconds ?? DEFAULT_TURN_TTL_SECONDS);
  }

  /** `http` is what the HTTP server's `address()` gives. */
  startStun(http: AddressInfo | string | null): Promise<void> {
    return (this.opening ??= this.listen(typeof http === 'object' ? http : null));
  }

  /** `hostname` is the name by which that peer reached the server: the only one that is known to work for it. */
  getServersForPeer(peerId: PeerId, hostname: string | undefined): IceServer[] {
    const { turn, iceServers = [] } = this.settings;
    return [
      ...this.getOwnStunServers(hostname),
      ...iceServers,
      ...(turn ? [this.createTurnCredentials(peerId, turn)] : []),
    ];
  }

  async close(): Promise<void> {
    await this.opening?.catch(() => {});
    const listener = this.stun;
    this.stun = undefined;
    await listener?.close();
  }

  private async listen(http: AddressInfo | null): Promise<void> {
    const { stun = {} } = this.settings;
    if (stun === false) return;
    const port = stun.port ?? http?.port;
    if (port === undefined) return;

    const httpHost = http?.address ?? LOOPBACK;
    // A player that reached HTTP over IPv4 needs STUN over IPv6 too, to learn its IPv6 address.
    const host = stun.host ?? (isWildcard(httpHost) ? '::' : httpHost);
    const evaluateRequest = (address: string, port: number) => {
      const outcome = this.evaluateRequest(address, port);
      this.telemetry.recordEvent({ type: 'stun', outcome });
      return outcome;
    };
    const options = {
      host,
      port,
      evaluateRequest,
      warn: (message: string) => this.telemetry.warnOnce(message),
    };
    this.stun = await openStunListener(options).catch((error: unknown) => {
      // A port that the system chose for TCP may be in use for UDP, and no firewall rule depends on it.
      if (this.settings.port !== 0 || stun.port !== undefined) throw error;
      return openStunListener({ ...options, port: 0 });
    });
    this.settings.logger.info({ host, port: this.stun.port }, 'answering STUN over UDP');
  }

  private evaluateRequest(address: string, port: number): StunOutcome {
    const nowMs = this.nowMs();
    if (!this.responseLimiter.tryConsume(getNetworkKey(address), 1, nowMs)) return 'over-budget';
    return this.keepAlives.isKeepAlive(`${address} ${port}`, nowMs) ? 'keep-alive' : 'answered';
  }

  private getOwnStunServers(hostname: string | undefined): IceServer[] {
    if (!this.stun || !hostname) return [];
    const { address, port } = this.stun;
    if (!isLoopback(address) || isLoopback(hostname)) return [{ urls: `stun:${hostname}:${port}` }];
    this.telemetry.warnOnce(
      'STUN listens on loopback, so players behind a NAT may fail to link. Set --stun-host :: (stun.host)',
    );
    return [];
  }

  /** coturn's `use-auth-secret` scheme. coturn compares the expiry with the wall clock, not with `nowMs`. */
  private createTurnCredentials(peerId: PeerId, { urls, secret }: TurnOptions): IceServer {
    const username = `${Math.ceil((Date.now() + this.lifetimeMs!) / 1000)}:${peerId}`;
    return { urls, username, credential: createHmac('sha1', secret).update(username).digest('base64') };
  }
}
