import type { IceServer } from '../wire/signaling.ts';
import type { TokenOption } from './token.ts';

/** A peer's options, validated and with their defaults filled in. */
export interface CommonSettings {
  world: string;
  aoiRadius: number;
  /** Undefined means the nearest few, however far that reaches inside the AOI. */
  iaoiRadius: number | undefined;
  maxLinks: number;
  /** Links that neither end desires stay open while there are at most this many links. */
  lingerLinks: number;
  dialsPerSecond: number;
  forwarding: ForwardingMode;
  /** False sends the full motion state on every tick, for the benchmarks' baseline. */
  usesDeadReckoning: boolean;
  tickMs: number;
  maxUploadBytesPerSecond: number;
  observer: boolean;
  validate: ((type: string, data: unknown) => boolean) | undefined;
  token: TokenOption;
  iceServers: IceServer[] | undefined;
  relayOnly: boolean;
}

/** The part of a `ForwardingPolicy` that components outside the multicast depend on. */
export interface ForwardingMode {
  /** Every advertised route counts as subscribed, from its advertisement until its withdrawal. */
  readonly isPushBased: boolean;
}
