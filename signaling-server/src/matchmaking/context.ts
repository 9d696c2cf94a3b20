/** The dependencies of matchmaking. The simulator supplies only the required ones. */
import type { PeerId, RefusalCode } from '@aoicast/base';
import type { IceServer, ServerMessage, Signer, Verify } from '@aoicast/core';
import type { MatchmakerLimits } from './limits.ts';
import type { PeerRegistration, WorldRegistry, WorldSettings } from './world-registry.ts';

export interface MatchmakerOptions {
  /** The world's clock. It never runs backwards. */
  nowMs: () => number;
  random: () => number;
  /** Unguessable, and never the same twice. */
  nonce: () => string;
  signer: Signer;
  verify: Verify;
  limits?: Partial<MatchmakerLimits>;
  pinned?: ReadonlyMap<string, PinnedWorld>;
  /** Rejects every world that is not pinned. */
  onlyPinned?: boolean;
  /** How long the result of `ClientSocket.iceServers` stays valid. Unlimited by default. */
  iceLifetimeMs?: number;
  registry?: WorldRegistry;
  cluster?: Cluster;
  onEvent?: (event: MatchmakerEvent) => void;
}

export interface MatchmakerContext extends MatchmakerOptions {
  limits: MatchmakerLimits;
  registry: WorldRegistry;
}

/** A joiner that names this world with other values is refused. */
export interface PinnedWorld {
  aoiRadius: number;
  /** Of the protocol. The server's own by default. */
  version?: number;
  /** In place of the limit `peersPerWorld`. */
  maxPeers?: number;
}

export interface ClientSocket {
  send(message: ServerMessage): void;
  close(): void;
  /** Resolves to the verified user, if any, or rejects with a `RejectionError`. Without it, anyone may join. */
  admit?(request: { world: string; token: string | undefined; peerId: PeerId }): Promise<string | undefined>;
  iceServers?(peerId: PeerId): IceServer[];
  /** Charges a rate limit that this socket shares with others. */
  tryConsumeSignalBytes?(bytes: number): boolean;
}

/** Publishes this node's peers to the other nodes. */
export interface Cluster {
  publish(settings: WorldSettings, registration: PeerRegistration): void;
  unpublish(settings: WorldSettings, registration: PeerRegistration): void;
  /** Resolves once the registry has all that any node published before the call, or on a timeout or failure. */
  synchronize(): Promise<void>;
}

export type SignalOutcome = 'relayed' | 'unknown-peer' | 'over-budget';

export type MatchmakerEvent =
  | { type: 'joined' | 'left'; peerId: PeerId; world: string; user: string | undefined }
  | { type: 'refused'; code: RefusalCode; cause: unknown }
  | { type: 'signal'; outcome: SignalOutcome };
