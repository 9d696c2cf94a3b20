/** Signs and sends the signals that set up links, and verifies that received ones come from an admitted peer. */
import type { PeerId } from '@aoicast/base';
import type { PeerContext } from '../runtime/peer-context.ts';
import { encodeSignal, readSignal, type Signal } from '../wire/signal.ts';

/** Through the server, along the recipient's multicast tree, or through one of its neighbours. */
export type SignalPath = 'server' | 'overlay' | { via: PeerId };

export interface SignallerHost {
  getTicket(): Uint8Array | undefined;
  sendSignal(to: PeerId, signal: Uint8Array, path: SignalPath): void;
  /** From the peer's signed state, if that is stored. */
  getPeerTicket?(peerId: PeerId): Uint8Array | undefined;
  /** Whether the peer most likely has the local ticket. */
  isKnownTo?(peerId: PeerId): boolean;
}

export const MAX_SIGNAL_AGE_MS = 10_000;

export class Signaller {
  private readonly context: PeerContext;
  private readonly forServices: boolean;
  private readonly host: SignallerHost;

  constructor(context: PeerContext, forServices: boolean, host: SignallerHost) {
    this.context = context;
    this.forServices = forServices;
    this.host = host;
  }

  /** With `willRetransmit`, the ticket, which is a quarter of the signal, can be omitted from the first attempt. */
  send(
    signal: Omit<Signal, 'from' | 'ticket' | 'forServices'>,
    path: SignalPath,
    willRetransmit: boolean,
  ): void {
    const { id: from, signatures } = this.context;
    const ticket = this.host.getTicket();
    if (!ticket) return;
    const isKnown = willRetransmit && path === 'overlay' && this.host.isKnownTo?.(signal.to);
    const body = encodeSignal({
      ...signal,
      from,
      ticket: isKnown ? undefined : ticket,
      forServices: this.forServices,
    });
    signatures.sign('signal', body, (signed) => this.host.sendSignal(signal.to, signed, path));
  }

  receive(signed: Uint8Array, onVerified: (signal: Signal) => void): void {
    const { id, meter, signatures, clock, banList, platform } = this.context;
    const signal = meter.decode(readSignal, signed);
    if (!signal) return;
    const { from, to, forServices, dialledAtMs } = signal;
    const isRecent = Math.abs(clock.getTimeMs() - dialledAtMs) < MAX_SIGNAL_AGE_MS;
    if (to !== id || from === id || forServices !== this.forServices || !isRecent)
      return meter.drop('stale-signal');
    if (banList.has(from, platform.nowMs())) return meter.drop('offender');
    const ticket = signal.ticket ?? this.host.getPeerTicket?.(from);
    if (!ticket) return meter.drop('no-route');
    signatures.verifyWithTicket('signal', signed, from, ticket, () => onVerified(signal));
  }
}
