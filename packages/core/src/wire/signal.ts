/**
 * One step in setting up a link. Signals pass through the server or through other peers, so each is
 * signed; the session description inside holds the DTLS fingerprint, which ties the link to the key.
 */
import {
  DecodeError,
  derivePeerId,
  MAX_SIGNAL_BYTES,
  Reader,
  Writer,
  type PeerId,
  type Point,
} from '@aoicast/base';
import { SIGNATURE_BYTES } from './keys.ts';
import { readSdp, writeSdp } from './sdp-codec.ts';
import { MAX_TICKET_BYTES, readTicket } from './ticket.ts';

export const MAX_SIGNALS_PER_DIAL = 16;
export const MAX_REFERRALS = 4;

export interface Signal {
  from: PeerId;
  /** Left out where the receiver has it. */
  ticket: Uint8Array | undefined;
  to: PeerId;
  /** When the dial started, on the shared clock. It identifies the attempt. */
  dialledAtMs: number;
  /** 0 for the offer or the answer, and counting up for late candidates. */
  index: number;
  fromDialler: boolean;
  /** The link may take one of the slots that a nearly full peer reserves. */
  isUrgent: boolean;
  withTurn: boolean;
  /** The link is a service link, separate from any game link between the two peers. */
  forServices: boolean;
  /** In an offer to a contact: the dialler's position, so that it can be referred to a nearer peer. */
  near: Point | undefined;
  /** In an answer or a refusal: other peers to dial. */
  referrals: PeerId[];
  /** For the platform. Empty in a refusal. */
  data: string;
}

const FROM_DIALLER = 1;
const URGENT = 2;
const WITH_TURN = 4;
const HAS_NEAR = 8;
const FOR_SERVICES = 16;
const HAS_TICKET = 32;

export function isForServices([flags = 0]: Uint8Array): boolean {
  return (flags & FOR_SERVICES) !== 0;
}

export function encodeSignal(signal: Signal): Uint8Array {
  const { near, referrals } = signal;
  const flags =
    (signal.fromDialler ? FROM_DIALLER : 0) |
    (signal.isUrgent ? URGENT : 0) |
    (signal.withTurn ? WITH_TURN : 0) |
    (signal.forServices ? FOR_SERVICES : 0) |
    (signal.ticket ? HAS_TICKET : 0) |
    (near ? HAS_NEAR : 0);
  const writer = new Writer(1024).u8(flags);
  if (signal.ticket) writer.sized(signal.ticket);
  else writer.id(signal.from);
  writer.id(signal.to).uint(signal.dialledAtMs).uint(signal.index);
  if (near) writer.f64(near.x).f64(near.y);
  writer.uint(referrals.length);
  for (const id of referrals) writer.id(id);
  writeSdp(writer, signal.data);
  return writer.finish();
}

export function readSignal(signed: Uint8Array): Signal {
  if (signed.length > MAX_SIGNAL_BYTES) throw new DecodeError('signal too large');
  const reader = new Reader(signed.subarray(0, -SIGNATURE_BYTES));
  const flags = reader.u8();
  const ticket = flags & HAS_TICKET ? reader.sized(MAX_TICKET_BYTES) : undefined;
  return {
    from: ticket ? derivePeerId(readTicket(ticket).signingKey) : reader.id(),
    ticket,
    to: reader.id(),
    dialledAtMs: reader.uint(),
    index: reader.uint(MAX_SIGNALS_PER_DIAL - 1),
    fromDialler: (flags & FROM_DIALLER) !== 0,
    isUrgent: (flags & URGENT) !== 0,
    withTurn: (flags & WITH_TURN) !== 0,
    forServices: isForServices(signed),
    near: flags & HAS_NEAR ? { x: reader.f64(), y: reader.f64() } : undefined,
    referrals: Array.from({ length: reader.uint(MAX_REFERRALS) }, () => reader.id()),
    data: readSdp(reader, MAX_SIGNAL_BYTES),
  };
}
