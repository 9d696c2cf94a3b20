/**
 * The packets on a link. A *frame* is numbered and acknowledged, and carries records. An *unsequenced packet*
 * is neither, and carries the messages that would not fit in a frame.
 *
 * A record refers to a peer by an *alias*: a small number, chosen by the end that advertises the route to it.
 */
import { DecodeError, Reader, type Writer } from '@aoicast/base';
import { readDigest, writeDigest, type PeerDigest } from './consistency.ts';
import { MAX_PEER_MESSAGE_BYTES, readPeerMessage, type PeerMessage } from './peer-message.ts';
import { readSnapshot, writeSnapshot, type PeerSnapshot } from './peer-snapshot.ts';
import { readShortId, writeShortId, type ShortId } from './short-id.ts';
import { PROTOCOL_VERSION } from './signaling.ts';
import { readDelta, writeDelta, type SnapshotDelta } from './snapshot-delta.ts';

/** The number of tracked peers, and so of aliases, is below this. */
export const MAX_TRACKED_PEERS = 4096;
/** The alias under which a peer advertises itself. */
export const SELF_ALIAS = 0;
export const MAX_HOPS = 64;
export const MAX_COST_MS = 8000;
export const MAX_PACKET_BYTES = 64 * 1024;
export const COST_STEP_MS = 4;
const ACK_DELAY_STEP_MS = 4;
const MAX_ACK_DELAY_STEPS = 127;
/** Usually nothing has been lost, and then the bits are omitted. */
const HAS_ACK_BITS = 128;
const ALL_ACKED = 0xffff;

export interface FrameHeader {
  /** The low 16 bits of the frame's number. Numbers start at 1. */
  number: number;
  /** The newest frame received from the other end. */
  ack: number;
  /** Bit i is set if frame `ack - 1 - i` was received too. */
  ackBits: number;
  /** How long ago frame `ack` arrived. Past half a second it reads as `Infinity`. */
  ackDelayMs: number;
  /** The receiver should acknowledge it soon. */
  isAckEliciting: boolean;
  /** The link is in the sender's desired set. */
  isDesired: boolean;
  /** The sender is about to close this link. */
  isDraining: boolean;
  /** The sender is over its upload budget, and should be avoided as a relay. */
  isOverloaded: boolean;
}

export interface RouteMetric {
  /** The estimated delay from the peer to the advertiser. */
  costMs: number;
  /** 0 when the advertiser is the peer itself. */
  hops: number;
  /** The advertiser keeps this route only because it is subscribed to. */
  isLowPriority: boolean;
}

/** A peer is alive at `worldMs`, and its snapshot number `revision` is still current. */
export interface Heartbeat {
  worldMs: number;
  /** Modulo 256. */
  revision: number;
  /** At most one of these two, and only if the receiver lacks the revision. */
  snapshot: PeerSnapshot | undefined;
  delta: SnapshotDelta | undefined;
}

/** Each part is present only if it has changed. The first record of a route has the short id and the metric. */
export interface RouteUpdateRecord {
  kind: 'route-update';
  alias: number;
  shortId: ShortId | undefined;
  metric: RouteMetric | undefined;
  heartbeat: Heartbeat | undefined;
}

/** Subscribes to a route, and states what the subscriber already has. */
export interface SubscribeRecord {
  kind: 'subscribe';
  alias: number;
  stateVersion: number;
  revision: number | undefined;
}

/** Sent to a neighbour that advertises the peer, for the consistency check. */
export interface DigestRecord {
  kind: 'digest';
  alias: number;
  digest: PeerDigest;
}

export type LinkRecord =
  | RouteUpdateRecord
  | { kind: 'withdraw'; alias: number }
  | SubscribeRecord
  | DigestRecord
  | { kind: 'unsubscribe'; alias: number }
  | { kind: 'message'; message: PeerMessage; bytes: Uint8Array };

export interface Packet {
  /** Undefined for an unsequenced packet. */
  header: FrameHeader | undefined;
  records: LinkRecord[];
}

const VERSION_SHIFT = 5;
const IS_FRAME = 1;
const ACK_ELICITING = 2;
const DESIRED = 4;
const DRAINING = 8;
const OVERLOADED = 16;

// The tag of a route update is the sum of its parts.
const HAS_SHORT_ID = 1;
const HAS_METRIC = 2;
const LOW_PRIORITY = 4;
const HEARTBEAT = 8;
const HEARTBEAT_WITH_SNAPSHOT = 16;
const HEARTBEAT_WITH_DELTA = 24;
const ANY_HEARTBEAT = 24;
const WITHDRAW = 32;
const SUBSCRIBE = 33;
const UNSUBSCRIBE = 34;
const MESSAGE = 35;
const DIGEST = 36;

export function writeFrameHeader(writer: Writer, header: FrameHeader): void {
  const flags =
    (header.isAckEliciting ? ACK_ELICITING : 0) |
    (header.isDesired ? DESIRED : 0) |
    (header.isDraining ? DRAINING : 0) |
    (header.isOverloaded ? OVERLOADED : 0);
  writer
    .u8((PROTOCOL_VERSION << VERSION_SHIFT) | IS_FRAME | flags)
    .u16(header.number)
    .u16(header.ack);
  const delay = Math.min(MAX_ACK_DELAY_STEPS, Math.round(header.ackDelayMs / ACK_DELAY_STEP_MS));
  if (header.ackBits === ALL_ACKED) writer.u8(delay);
  else writer.u8(delay | HAS_ACK_BITS).u16(header.ackBits);
}

export function writeUnsequencedHeader(writer: Writer): void {
  writer.u8(PROTOCOL_VERSION << VERSION_SHIFT);
}

export function writeRecord(writer: Writer, record: Exclude<LinkRecord, { kind: 'message' }>): void {
  if (record.kind === 'route-update') writeRouteUpdate(writer, record);
  else if (record.kind === 'subscribe') writeSubscription(writer, record);
  else if (record.kind === 'digest') writeDigest(writer.u8(DIGEST).uint(record.alias), record.digest);
  else writer.u8(record.kind === 'withdraw' ? WITHDRAW : UNSUBSCRIBE).uint(record.alias);
}

export function writeMessageRecord(writer: Writer, message: Uint8Array): void {
  writer.u8(MESSAGE).sized(message);
}

function writeSubscription(writer: Writer, { alias, stateVersion, revision }: SubscribeRecord): void {
  writer
    .u8(SUBSCRIBE)
    .uint(alias)
    .uint(stateVersion)
    .uint(revision === undefined ? 0 : revision + 1);
}

function writeRouteUpdate(writer: Writer, { alias, shortId, metric, heartbeat }: RouteUpdateRecord): void {
  const metricTag = metric ? HAS_METRIC | (metric.isLowPriority ? LOW_PRIORITY : 0) : 0;
  const heartbeatTag = !heartbeat
    ? 0
    : heartbeat.snapshot
      ? HEARTBEAT_WITH_SNAPSHOT
      : heartbeat.delta
        ? HEARTBEAT_WITH_DELTA
        : HEARTBEAT;
  writer.u8((shortId === undefined ? 0 : HAS_SHORT_ID) | metricTag | heartbeatTag).uint(alias);
  if (shortId !== undefined) writeShortId(writer, shortId);
  if (metric) writer.uint(Math.round(metric.costMs / COST_STEP_MS)).u8(Math.min(MAX_HOPS, metric.hops));
  if (heartbeat) writer.u16(heartbeat.worldMs).u8(heartbeat.revision);
  if (heartbeat?.snapshot) writeSnapshot(writer, heartbeat.snapshot, heartbeat.worldMs);
  else if (heartbeat?.delta) writeDelta(writer, heartbeat.delta);
}

/** The number nearest to `near` that has these low 16 bits. */
export function unwrap16(low: number, near: number): number {
  return near + (((low - near) << 16) >> 16);
}

/** Decodes all of a packet or none of it. `worldMs` need only be within half a minute of the sender's. */
export function readPacket(bytes: Uint8Array, worldMs: number): Packet {
  if (bytes.length > MAX_PACKET_BYTES) throw new DecodeError('packet too large');
  const reader = new Reader(bytes);
  const first = reader.u8();
  if (first >> VERSION_SHIFT !== PROTOCOL_VERSION)
    throw new DecodeError('other protocol version', 'wrong-version');
  const header = first & IS_FRAME ? readFrameHeader(reader, first) : undefined;

  const records: LinkRecord[] = [];
  while (!reader.isAtEnd) {
    const record = readRecord(reader, worldMs);
    if (!header && record.kind !== 'message')
      throw new DecodeError('record in an unsequenced packet is not a message');
    records.push(record);
  }
  return { header, records };
}

function readFrameHeader(reader: Reader, flags: number): FrameHeader {
  const number = reader.u16();
  const ack = reader.u16();
  const delay = reader.u8();
  const steps = delay & MAX_ACK_DELAY_STEPS;
  return {
    number,
    ack,
    ackBits: delay & HAS_ACK_BITS ? reader.u16() : ALL_ACKED,
    ackDelayMs: steps < MAX_ACK_DELAY_STEPS ? steps * ACK_DELAY_STEP_MS : Infinity,
    isAckEliciting: (flags & ACK_ELICITING) !== 0,
    isDesired: (flags & DESIRED) !== 0,
    isDraining: (flags & DRAINING) !== 0,
    isOverloaded: (flags & OVERLOADED) !== 0,
  };
}

function readRecord(reader: Reader, worldMs: number): LinkRecord {
  const tag = reader.u8();
  if (tag === MESSAGE) {
    const bytes = reader.sized(MAX_PEER_MESSAGE_BYTES);
    return { kind: 'message', message: readPeerMessage(bytes), bytes };
  }
  const alias = reader.uint(MAX_TRACKED_PEERS - 1);
  if (tag === WITHDRAW) return { kind: 'withdraw', alias };
  if (tag === SUBSCRIBE) return readSubscription(reader, alias);
  if (tag === UNSUBSCRIBE) return { kind: 'unsubscribe', alias };
  if (tag === DIGEST) return { kind: 'digest', alias, digest: readDigest(reader) };
  if (tag > WITHDRAW) throw new DecodeError('unknown record');

  const shortId = tag & HAS_SHORT_ID ? readShortId(reader) : undefined;
  const metric = tag & HAS_METRIC ? readMetric(reader, tag) : undefined;
  const heartbeat = tag & ANY_HEARTBEAT ? readHeartbeat(reader, tag & ANY_HEARTBEAT, worldMs) : undefined;
  if (shortId !== undefined && !metric) throw new DecodeError('first route update has no metric');
  return { kind: 'route-update', alias, shortId, metric, heartbeat };
}

function readSubscription(reader: Reader, alias: number): SubscribeRecord {
  const stateVersion = reader.uint();
  const revisionPlusOne = reader.uint(256);
  return {
    kind: 'subscribe',
    alias,
    stateVersion,
    revision: revisionPlusOne > 0 ? revisionPlusOne - 1 : undefined,
  };
}

function readMetric(reader: Reader, tag: number): RouteMetric {
  const costMs = reader.uint(MAX_COST_MS / COST_STEP_MS) * COST_STEP_MS;
  return { costMs, hops: reader.uint(MAX_HOPS), isLowPriority: (tag & LOW_PRIORITY) !== 0 };
}

function readHeartbeat(reader: Reader, form: number, nearMs: number): Heartbeat {
  const worldMs = unwrap16(reader.u16(), nearMs);
  const revision = reader.u8();
  const snapshot = form === HEARTBEAT_WITH_SNAPSHOT ? readSnapshot(reader, worldMs) : undefined;
  return {
    worldMs,
    revision,
    snapshot,
    delta: form === HEARTBEAT_WITH_DELTA ? readDelta(reader) : undefined,
  };
}
