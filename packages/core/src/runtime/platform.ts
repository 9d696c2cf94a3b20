/**
 * Everything that the protocol takes from outside. Browsers, Node and the simulator each supply one
 * `Platform`, and run the same code on it.
 *
 * No method here calls a handler before it has returned, and none calls one after `close`.
 */
import type { Identity, Verify } from '../wire/keys.ts';
import type { ClientMessage, IceServer, ServerMessage } from '../wire/signaling.ts';

export interface Platform {
  /** Monotonic, from any origin. */
  nowMs(): number;
  /** Uniform in [0, 1). For jitter, never for secrets. */
  random(): number;
  createTimer(onTimeout: () => void): DeadlineTimer;
  createIdentity(): Promise<Identity>;
  verify: Verify;
  /** One attempt. The protocol does its own reconnecting. */
  connectToServer(handlers: ServerHandlers): ServerSocket;
  /** Never throws: a connection that cannot be made reports `onClose`. The protocol times it out. */
  connectToPeer(options: ConnectionOptions, handlers: ConnectionHandlers): Connection;
  /** Reports an error in the game's own code, such as a handler that threw. */
  reportError(error: unknown): void;
  warn(message: string): void;
  /** Returns a function that stops watching. */
  watchPage?(handlers: PageHandlers): () => void;
  isHidden?(): boolean;
  /** A cause of `server-unreachable` that is particular to this platform, with its remedy. */
  readonly unreachableHint?: string;
}

export interface PageHandlers {
  /** The page is about to unload or, if `mayResume`, to enter the back/forward cache. */
  onHide(mayResume: boolean): void;
  /** The page has been restored from the back/forward cache. */
  onResume(): void;
}

/** A one-shot timer that keeps time in a hidden tab. It may fire late, and slightly early. */
export interface DeadlineTimer {
  /** Replaces the earlier deadline. `atMs` is on the clock of `Platform.nowMs`. */
  set(atMs: number): void;
  close(): void;
}

export interface ServerSocket {
  /** May be called only once a message has arrived, since the server sends first. */
  send(message: ClientMessage): void;
  close(): void;
}

export interface ServerHandlers {
  onMessage(message: ServerMessage): void;
  /** The socket failed to open, or was lost. `reason` ends up in error messages. */
  onClose(reason: string): void;
}

export interface ConnectionOptions {
  initiator: boolean;
  iceServers: IceServer[];
  relayOnly: boolean;
}

/** Two data channels to one peer. Sending never throws; on a dead connection it does nothing. */
export interface Connection {
  /** Takes the output of the other end's `onSignal`, in order. Invalid data is ignored or ends in `onClose`. */
  signal(data: string): void;
  /** Unordered and never retransmitted. */
  sendUnreliable(bytes: Uint8Array): void;
  /** Ordered and retransmitted. At most 64 KiB. */
  sendReliable(bytes: Uint8Array): void;
  /** Accepted for sending on either channel, and not yet on the wire. */
  readonly bufferedBytes: number;
  /** Whether it runs through a TURN relay, where that is known. */
  readonly usesTurn?: boolean;
  /** Waits briefly for reliable data to be sent, and resolves once everything is released. */
  close(): Promise<void>;
}

export interface ConnectionHandlers {
  /** First the offer or answer, with the candidates known by then; after it, any late candidates. */
  onSignal(data: string): void;
  /** Both channels are open. Comes before any message. */
  onOpen(): void;
  /** From either channel. The protocol may keep `bytes`. */
  onMessage(bytes: Uint8Array): void;
  /** The connection failed or the other end closed it. The protocol still calls `close`. */
  onClose(): void;
}
