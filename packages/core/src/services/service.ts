/**
 * The interface between a world and the services on it, such as the spatial index. A service is a protocol
 * of its own among the peers that run it. It gets links, time, randomness and keys from its port, and so
 * runs unchanged in browsers, Node and the simulator.
 */
import type { PeerId } from '@aoicast/base';
import type { DropReason } from '../metrics/stats.ts';
import type { Cipher } from '../wire/keys.ts';

export const MAX_SERVICES = 16;
/** For all of a world's services together, whichever end dialled. They come on top of `maxLinks`. */
export const MAX_SERVICE_LINKS = 16;
/** 16 KiB of data, plus a service's own headers. */
export const MAX_SERVICE_MESSAGE_BYTES = 18 * 1024;
/** How long `world.leave()` waits for services to hand over. */
export const HANDOVER_MS = 5000;

/**
 * What a world calls. Nothing is called before `openService` has returned. Exceptions are reported to the
 * console.
 */
export interface Service {
  /** `from` is a neighbour, authenticated by the link. The message is untrusted input. */
  receive(from: PeerId, message: Uint8Array): void;
  /** Ten times a second, or at a higher `tickHz`. After a freeze, time has jumped. */
  tick?(nowMs: number): void;
  /** The peer has become one of `neighbours`. */
  linked?(peerId: PeerId): void;
  /**
   * The peer has left `neighbours`. `'retired'` is a routine close as players move, `'quit'` is final, and
   * after `'lost'` the peer may return.
   */
  unlinked?(peerId: PeerId, reason: 'retired' | 'quit' | 'lost'): void;
  /**
   * Forwards an offer or answer for a service link to `to`, whose service passes it to `takeSignal`. Without
   * this method, when it returns false, or after a failed attempt, the signaling server forwards it.
   */
  carry?(to: PeerId, signal: Uint8Array): boolean;
  /** The player is leaving. Links and ticks go on until this resolves, for up to `HANDOVER_MS`. */
  leave?(): Promise<void>;
  /** The world has been left, and nothing more will be called. */
  closed?(): void;
}

/** A linked peer that runs the same service. */
export interface Neighbour {
  readonly peerId: PeerId;
  readonly rttMs: number;
  /** The link is degraded: about to close, or silent. */
  readonly doubtful: boolean;
  /** Bytes sent to it that are not yet on the wire. Bulk transfers should wait for this to fall. */
  readonly bufferedBytes: number;
}

/** A peer that the server admitted to this world, now or earlier. */
export interface Member {
  readonly id: PeerId;
  readonly user: string | undefined;
  /** Resolves to the message, if this member made `signed` with the same service's `sign`. */
  verify(signed: Uint8Array): Promise<Uint8Array | undefined>;
  /**
   * Shared with that member alone. It does not prevent replays. Each call costs a key agreement, so cache the
   * result.
   */
  cipher(): Cipher | undefined;
}

/** What a service calls. */
export interface ServicePort {
  readonly id: PeerId;
  /** Over game links and service links alike. */
  readonly neighbours: ReadonlyMap<PeerId, Neighbour>;
  /** Monotonic and local. `world.now()` is the shared clock. */
  nowMs(): number;
  /** Uniform in [0, 1). Not for secrets. */
  random(): number;
  /**
   * Returns false if `to` is not a neighbour, or has 8 MiB queued. While the link lasts a message arrives,
   * perhaps twice or out of order. One that is not `reliable` is sent once. A `lazy` one waits to share the
   * link's next packet.
   */
  send(to: PeerId, message: Uint8Array, options?: { reliable?: boolean; lazy?: boolean }): boolean;
  /**
   * Sets the peers to keep service links to, wherever they are, in order of priority. It replaces the previous
   * list. Some pairs can never link, and a peer may be full.
   */
  hold(peerIds: readonly PeerId[]): void;
  takeSignal(signal: Uint8Array): void;
  /** Known peers with no link, near and far. They may not run this service. */
  acquaintances(): PeerId[];
  /**
   * The bootstrap peers: up to four that opened this service first, oldest first, perhaps including the local
   * peer. A link to one finds the others, however far away. The server sends the list about every 30 s, and it
   * is undefined while the server is unreachable. A peer that has crashed may stay in it for a minute.
   */
  seniors(): readonly PeerId[] | undefined;
  /** Requests the bootstrap peers again, at most once a second. */
  refreshSeniors(): void;
  /** Whether discovery is still running, so that having no neighbours does not mean that the world is empty. */
  readonly isArriving: boolean;
  /** The tab is hidden, and may be frozen next. */
  readonly isHidden: boolean;
  /** Upload over the last second, as a fraction of `maxUploadBytesPerSecond`. */
  readonly load: number;
  /** About 135 bytes, for others to pass to `identify`. */
  ticket(): Uint8Array;
  /** Undefined unless the server issued the ticket for this world. */
  identify(ticket: Uint8Array): Promise<Member | undefined>;
  /** Resolves to the message, followed by 64 bytes of signature. */
  sign(message: Uint8Array): Promise<Uint8Array>;
  /** Whether this key made `signed` with the same service's `sign`. It proves no admission: see `identify`. */
  verify(signed: Uint8Array, signingKey: Uint8Array): Promise<boolean>;
  /** Counts a dropped message in `stats().drops`. */
  drop(reason: DropReason): void;
  /** Reports an error in the game's own code. */
  reportError(error: unknown): void;
}
