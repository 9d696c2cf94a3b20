/**
 * The messages between a peer and the signaling server: JSON, each in one socket.io `message` event. Bytes are
 * sent as base64, since socket.io spends an extra frame on every binary attachment.
 */
import type { PeerId, RefusalCode } from '@aoicast/base';

/** Covers both this file and the frames between peers. Part of a world's identity. */
export const PROTOCOL_VERSION = 3;

/** Differs from socket.io's default, so that the server can share a port with an application's own. */
export const SOCKET_PATH = '/aoicast/socket';

export interface IceServer {
  urls: string | string[];
  username?: string;
  credential?: string;
}

/** A peer's position, and its speed in units a second, which bounds the position's error over time. */
export interface PositionReport {
  x: number;
  y: number;
  speed: number;
}

export interface Contact {
  id: PeerId;
  /** Its greatest possible distance from the requester now, had it kept its speed. */
  within: number;
}

export interface JoinMessage extends PositionReport {
  type: 'join';
  version: number;
  world: string;
  aoiRadius: number;
  signingKey: string;
  encryptionKey: string;
  /** The signature of `buildJoinSigningInput`, which proves that the joiner holds the key of its id. */
  proof: string;
  token?: string;
  /** The latest ticket, on a reconnection. While valid, it replaces a token that has since expired. */
  ticket?: string;
}

/** What a peer presents to other peers, and needs in order to connect to them. */
export interface Credentials {
  ticket: string;
  serverKey: string;
  iceServers: IceServer[];
}

export type ClientMessage =
  | JoinMessage
  /** Sent about every 30 s, and every few seconds during discovery. */
  | ({ type: 'locate' } & PositionReport)
  /** Sent a few times after joining. */
  | { type: 'time' }
  /** Sent after each position report, only by a peer that runs services. */
  | { type: 'services'; names: string[] }
  | { type: 'signal'; to: PeerId; data: string };

/** Every message but `signal` gets exactly one response, and a peer has at most one request pending. */
export type ServerMessage =
  | { type: 'challenge'; nonce: string }
  | { type: 'welcome'; timeMs: number; contacts: Contact[]; credentials: Credentials; notices: string[] }
  /** The server closes the socket after this. */
  | { type: 'refused'; code: RefusalCode; message: string }
  /** Contacts come nearest first, except for the last, which is drawn at random from the whole world. */
  | { type: 'contacts'; timeMs: number; contacts: Contact[]; credentials?: Credentials }
  | { type: 'time'; timeMs: number }
  /** The bootstrap peers: for each name, the first few peers that opened the service, oldest first. */
  | { type: 'seniors'; timeMs: number; seniors: PeerId[][] }
  | { type: 'signal'; data: string };
