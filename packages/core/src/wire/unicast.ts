/**
 * The plaintext of unicast between two peers. A *message* is one `send`, request or response. It is split into
 * *chunks*, numbered on from those of the previous message, and the receiver returns cumulative *acks*. A
 * *segment* is one chunk or ack, and is the unit of encryption.
 */
import { MAX_NAME_LENGTH, Reader, Writer } from '@aoicast/base';
import { concatBytes } from '@noble/hashes/utils.js';

export const CHUNK_BYTES = 16 * 1024;

export interface Chunk {
  kind: 'chunk';
  number: number;
  /** The first chunk of the oldest message that the sender has not abandoned. */
  base: number;
  isLast: boolean;
  data: Uint8Array;
}

export interface ChunkAck {
  kind: 'ack';
  /** Every chunk before this one has arrived. */
  next: number;
}

export interface UnicastSegment {
  /** Both directions use one key, so this prevents a relay from reflecting a segment to its sender. */
  fromLowerId: boolean;
  sentAtMs: number;
  body: Chunk | ChunkAck;
}

const SEGMENT_KINDS = ['chunk', 'ack'] as const;

export function encodeSegment({ fromLowerId, sentAtMs, body }: UnicastSegment): Uint8Array {
  const writer = new Writer().u8(Number(fromLowerId)).uint(sentAtMs).u8(SEGMENT_KINDS.indexOf(body.kind));
  if (body.kind === 'ack') return writer.uint(body.next).finish();
  writer.uint(body.number).uint(body.number - body.base);
  return concatBytes(writer.u8(Number(body.isLast)).finish(), body.data);
}

export function readSegment(bytes: Uint8Array): UnicastSegment {
  const reader = new Reader(bytes);
  const fromLowerId = reader.u8() !== 0;
  const sentAtMs = reader.uint();
  const kind = reader.oneOf(SEGMENT_KINDS);
  const number = reader.uint();
  if (kind === 'ack') return { fromLowerId, sentAtMs, body: { kind, next: number } };
  const base = number - reader.uint(number);
  return {
    fromLowerId,
    sentAtMs,
    body: { kind, number, base, isLast: reader.u8() !== 0, data: reader.rest() },
  };
}

const UNICAST_KINDS = ['message', 'request', 'response', 'no-handler', 'request-failed'] as const;

export interface UnicastMessage {
  kind: (typeof UNICAST_KINDS)[number];
  /** Pairs a response or a failure with its request. */
  requestId: number;
  /** How long a request may wait for the game to attach its handler. 0 for the other kinds. */
  maxWaitMs: number;
  sentAtMs: number;
  type: string;
  payload: Uint8Array;
}

export function encodeUnicastMessage({
  kind,
  requestId,
  maxWaitMs,
  sentAtMs,
  type,
  payload,
}: UnicastMessage): Uint8Array {
  const header = new Writer().u8(UNICAST_KINDS.indexOf(kind)).uint(requestId).uint(maxWaitMs);
  header.uint(sentAtMs).text(type);
  return concatBytes(header.finish(), payload);
}

export function readUnicastMessage(bytes: Uint8Array): UnicastMessage {
  const reader = new Reader(bytes);
  return {
    kind: reader.oneOf(UNICAST_KINDS),
    requestId: reader.uint(),
    maxWaitMs: reader.uint(),
    sentAtMs: reader.uint(),
    type: reader.text(MAX_NAME_LENGTH),
    payload: reader.rest(),
  };
}
