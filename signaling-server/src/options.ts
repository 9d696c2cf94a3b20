/** What `createSignalingServer` takes and returns. This file is public, so it names no dependency's types. */
import type { IncomingHttpHeaders, Server as HttpServer } from 'node:http';
import type { IceServer } from '@aoicast/core';
import type { PinnedWorld } from './matchmaking/context.ts';
import type { MatchmakerLimits } from './matchmaking/limits.ts';

export interface SignalingServerOptions {
  /** 8080 by default; 0 takes any free port. */
  port?: number;
  /** 127.0.0.1 by default. */
  host?: string;
  /** Shares this server in place of listening. It keeps its own routes, and stays open after `close`. */
  httpServer?: HttpServer;
  /** Paths of PEM files. */
  tls?: { certFile: string; keyFile: string };
  /** A directory to serve, less anything whose name starts with a dot. */
  staticDir?: string;
  /** Gives the key that signs tickets. By default `AOICAST_SECRET`, or else a new key at each start. */
  secret?: string;

  /** Pages that may connect, such as `https://game.example`. Any by default. */
  origins?: string[];
  /** Proxies whose `X-Forwarded-For` and `-Host` are trusted: addresses, subnets, `loopback`, `uniquelocal`. */
  trustProxy?: string[];
  jwt?: JwtOptions;
  /** Runs after `jwt`, where both are set. */
  authorize?: Authorize;
  /** Pinned settings, by the world's name. */
  worlds?: Record<string, PinnedWorld>;
  /** Whether worlds that are not pinned may open. They may by default. */
  otherWorlds?: 'allow' | 'refuse';
  limits?: Partial<ServerLimits>;

  /**
   * Where to answer STUN. By default at the HTTP server's address and port number, over UDP. The host `::` is
   * every IPv4 and IPv6 address, and is the default if HTTP listens on `0.0.0.0` or `::`.
   */
  stun?: false | { port?: number; host?: string };
  turn?: TurnOptions;
  /** Given to every admitted peer, besides the above. */
  iceServers?: IceServer[];

  /** A `redis://` or `rediss://` URL. Nodes with the same URL and `secret` act as one server. */
  redis?: string;
  /** Serves Prometheus metrics at `/metrics` on a port of their own, on 127.0.0.1 by default. */
  metrics?: { port: number; host?: string };
  /** By default, warnings and errors go to the console. */
  logger?: Logger;
}

export interface SignalingServer {
  /** What to pass to `joinWorld` on this machine. A shared `httpServer` has to be listening. */
  readonly url: string;
  readonly metricsUrl: string | undefined;
  /** Disconnects everyone, and resolves once all of the server's resources are released. */
  close(): Promise<void>;
}

/** A token needs the claims `world` (a name, or a list of them), `sub` (the user) and `exp`. */
export interface JwtOptions {
  /** For HS256, HS384 and HS512. Give this or `jwks`. */
  secret?: string;
  /** The path or URL of a JSON Web Key Set. */
  jwks?: string;
  issuer?: string;
  audience?: string;
}

export interface JoinRequest {
  world: string;
  token: string | undefined;
  /** As `jwt` verified it. */
  user: string | undefined;
  peerId: string;
  address: string;
  headers: IncomingHttpHeaders;
}

/** `true` admits, `{ user }` admits under that name, and anything else refuses. */
export type Authorize = (request: JoinRequest) => Verdict | Promise<Verdict>;
export type Verdict = boolean | { user: string } | undefined;

export interface TurnOptions {
  urls: string[];
  /** coturn's `static-auth-secret`. */
  secret: string;
  /** An hour by default. Connected peers get new credentials halfway through. */
  ttlSeconds?: number;
}

export interface ServerLimits extends MatchmakerLimits {
  /** On this node. */
  sockets: number;
  /** From one IPv4 address or IPv6 /64. An address's rate limits grow with this one. */
  socketsPerAddress: number;
  /** For a connection to send its request, and again for a socket to be welcomed. */
  joinTimeoutMs: number;
}

/** A pino logger is one. */
export type Logger = Record<'debug' | 'info' | 'warn' | 'error', (fields: object, message: string) => void>;
