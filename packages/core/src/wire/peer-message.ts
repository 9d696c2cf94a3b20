/**
 * The messages that are retransmitted hop by hop and forwarded between peers. They refer to peers by id rather
 * than by alias, so a relay can forward the received bytes unchanged. A message may arrive twice or out of
 * order, so handling it must be idempotent.
 */
import {
  DecodeError,
  FRAMING_BYTES,
  MAX_EVENT_BYTES,
  MAX_NAME_LENGTH,
  MAX_STATE_BYTES,
  Reader,
  Writer,
  type PeerId,
  type Point,
} from '@aoicast/base';
import {
  readDigest,
  readHeartbeatBody,
  writeDigest,
  type PeerDigest,
  type SignedHeartbeat,
} from './consistency.ts';
import { SIGNATURE_BYTES } from './keys.ts';
import { MAX_TICKET_BYTES } from './ticket.ts';

export const MAX_PEER_MESSAGE_BYTES = 20 * 1024;
export const MAX_NACK_NUMBERS = 128;

/**
 * `'paced'` waits for the link's next frame, and `'now'` does not; both are retransmitted until acknowledged.
 * `'paced-once'` and `'once'` are the same, without retransmission.
 */
export type DeliveryMode = 'paced' | 'now' | 'paced-once' | 'once';

export interface StateBody {
  version: number;
  /** Counts the peer's returns from the back/forward cache. It voids the leave messages of earlier epochs. */
  epoch: number;
  observer: boolean;
  state: Uint8Array;
}

export interface EventBody {
  /** For a reliable event its number, from 1. For an unreliable one, that of the last reliable one. */
  number: number;
  /** Numbers the unreliable events, from 1. It is 0 for a reliable one. */
  unreliableNumber: number;
  sentAtMs: number;
  /** Set when the event is not for the whole AOI. */
  circle: (Point & { radius: number }) | undefined;
  type: string;
  payload: Uint8Array;
}

/** What a routed message carries: a signal, a unicast segment, or the response to a position lookup. */
const CONTENTS = ['signal', 'unicast', 'lookup-response'] as const;

export interface RoutedMessage {
  kind: 'routed';
  from: PeerId;
  to: PeerId;
  /** A neighbour of `to`, for when the relays on the route do not track `to` itself. */
  via: PeerId | undefined;
  hopsLeft: number;
  contents: (typeof CONTENTS)[number];
  body: Uint8Array;
}

export interface PositionLookup extends Point {
  kind: 'lookup';
  from: PeerId;
  hopsLeft: number;
}

/** Two peers have different digests of `origin`, to which this is routed. */
export interface MismatchReport {
  kind: 'mismatch';
  origin: PeerId;
  hopsLeft: number;
  atMs: number;
  digests: [PeerDigest, PeerDigest];
}

interface SignedMessage {
  origin: PeerId;
  /** The body, followed by its signature. */
  signed: Uint8Array;
}

type StateMessage = SignedMessage & { kind: 'state'; ticket: Uint8Array | undefined };
type EventMessage = SignedMessage & { kind: 'event' };
type SignedHeartbeatMessage = SignedMessage & { kind: 'signed-heartbeat' };
/** Its signed body holds only the epoch, so it is signed in advance and can be sent as a page unloads. */
type LeaveMessage = SignedMessage & { kind: 'leave'; eventCount: number; mayResume: boolean };
export type ReceivedLeave = LeaveMessage & { epoch: number };
export type Nack = { kind: 'nack'; origin: PeerId; numbers: number[] };

/** For one neighbour only. Without `data`, it announces that the service runs at the sender. */
export type ServiceMessage = { kind: 'service'; name: string; data: Uint8Array | undefined };

export type ReceivedState = StateMessage & StateBody;
export type ReceivedEvent = EventMessage & EventBody;
export type ReceivedSignedHeartbeat = SignedHeartbeatMessage & SignedHeartbeat;
type UnsignedMessage = MismatchReport | Nack | RoutedMessage | PositionLookup | ServiceMessage;
export type PeerMessage =
  ReceivedState | ReceivedEvent | ReceivedSignedHeartbeat | ReceivedLeave | UnsignedMessage;

const KINDS = [
  'state',
  'event',
  'leave',
  'nack',
  'routed',
  'lookup',
  'service',
  'mismatch',
  'signed-heartbeat',
] as const;
const EMPTY = new Uint8Array();

export function encodeStateBody({ version, epoch, observer, state }: StateBody): Uint8Array {
  return new Writer().uint(version).uint(epoch).u8(Number(observer)).raw(state).finish();
}

export function encodeLeaveBody(epoch: number): Uint8Array {
  return new Writer().uint(epoch).finish();
}

export function encodeEventBody(event: EventBody): Uint8Array {
  const { circle } = event;
  const writer = new Writer().uint(event.number).uint(event.unreliableNumber).uint(event.sentAtMs);
  writer.u8(circle ? 1 : 0);
  if (circle) writer.f64(circle.x).f64(circle.y).f64(circle.radius);
  return writer.text(event.type).raw(event.payload).finish();
}

export function encodePeerMessage(
  message: StateMessage | EventMessage | SignedHeartbeatMessage | LeaveMessage | UnsignedMessage,
): Uint8Array {
  const writer = new Writer().u8(KINDS.indexOf(message.kind));
  switch (message.kind) {
    case 'state':
      writer
        .id(message.origin)
        .sized(message.ticket ?? EMPTY)
        .raw(message.signed);
      break;
    case 'event':
    case 'signed-heartbeat':
      writer.id(message.origin).raw(message.signed);
      break;
    case 'leave':
      writer.id(message.origin).uint(message.eventCount).u8(Number(message.mayResume)).raw(message.signed);
      break;
    case 'nack':
      writer.id(message.origin).uint(message.numbers.length);
      for (const number of message.numbers) writer.uint(number);
      break;
    case 'routed':
      writer
        .id(message.from)
        .id(message.to)
        .u8(message.via ? 1 : 0);
      if (message.via) writer.id(message.via);
      writer.u8(message.hopsLeft).u8(CONTENTS.indexOf(message.contents)).raw(message.body);
      break;
    case 'lookup':
      writer.id(message.from).u8(message.hopsLeft).f64(message.x).f64(message.y);
      break;
    case 'mismatch':
      writer.id(message.origin).u8(message.hopsLeft).uint(message.atMs);
      for (const digest of message.digests) writeDigest(writer, digest);
      break;
    case 'service':
      writer.text(message.name);
      if (message.data) writer.sized(message.data);
  }
  return writer.finish();
}

export function readPeerMessage(bytes: Uint8Array): PeerMessage {
  const reader = new Reader(bytes);
  const kind = reader.oneOf(KINDS);
  if (kind === 'service') {
    const name = reader.text(MAX_NAME_LENGTH);
    return { kind, name, data: reader.isAtEnd ? undefined : reader.sized(MAX_PEER_MESSAGE_BYTES) };
  }
  const origin = reader.id();
  switch (kind) {
    case 'state':
      return readState(reader, origin);
    case 'event':
      return readEvent(reader, origin);
    case 'leave':
      return readLeave(reader, origin);
    case 'nack':
      return {
        kind,
        origin,
        numbers: Array.from({ length: reader.uint(MAX_NACK_NUMBERS) }, () => reader.uint()),
      };
    case 'routed':
      return {
        kind,
        from: origin,
        to: reader.id(),
        via: reader.u8() ? reader.id() : undefined,
        hopsLeft: reader.u8(),
        contents: reader.oneOf(CONTENTS),
        body: reader.rest(),
      };
    case 'lookup':
      return { kind, from: origin, hopsLeft: reader.u8(), x: reader.f64(), y: reader.f64() };
    case 'mismatch':
      return {
        kind,
        origin,
        hopsLeft: reader.u8(),
        atMs: reader.uint(),
        digests: [readDigest(reader), readDigest(reader)],
      };
    case 'signed-heartbeat': {
      const signed = reader.rest();
      return { kind, origin, signed, ...readHeartbeatBody(signed) };
    }
  }
}

function readState(reader: Reader, origin: PeerId): ReceivedState {
  const ticket = reader.sized(MAX_TICKET_BYTES);
  return {
    kind: 'state',
    origin,
    ticket: ticket.length > 0 ? ticket : undefined,
    signed: reader.bytes.subarray(reader.offset),
    version: reader.uint(),
    epoch: reader.uint(),
    observer: reader.u8() !== 0,
    state: readSignedPayload(reader, MAX_STATE_BYTES),
  };
}

function readLeave(reader: Reader, origin: PeerId): ReceivedLeave {
  const eventCount = reader.uint();
  const mayResume = reader.u8() !== 0;
  const bodyOffset = reader.offset;
  const epoch = reader.uint();
  reader.raw(SIGNATURE_BYTES);
  return {
    kind: 'leave',
    origin,
    eventCount,
    mayResume,
    epoch,
    signed: reader.bytes.subarray(bodyOffset, reader.offset),
  };
}

function readEvent(reader: Reader, origin: PeerId): ReceivedEvent {
  return {
    kind: 'event',
    origin,
    signed: reader.bytes.subarray(reader.offset),
    number: reader.uint(),
    unreliableNumber: reader.uint(),
    sentAtMs: reader.uint(),
    circle: reader.u8() ? { x: reader.f64(), y: reader.f64(), radius: reader.f64() } : undefined,
    type: reader.text(MAX_NAME_LENGTH),
    payload: readSignedPayload(reader, MAX_EVENT_BYTES),
  };
}

function readSignedPayload(reader: Reader, maxBytes: number): Uint8Array {
  const payload = reader.rest(SIGNATURE_BYTES);
  if (payload.length > maxBytes + FRAMING_BYTES) throw new DecodeError('payload too large');
  return payload;
}
