/**
 * An open connection to one neighbour: it paces frames, acknowledges them, and detects their loss.
 *
 * Control records share the unreliable channel with heartbeats, since a packet's headers cost more than its
 * payload. A frame that arrives after a newer one is dropped, so each end sees the other's changes in order.
 * When a frame is lost, each of its items is written again with its current value.
 */
import { TokenBucket, Writer, type PeerId } from '@aoicast/base';
import type { LinkStats } from '../metrics/stats.ts';
import { PACKET_OVERHEAD_BYTES } from '../metrics/traffic-meter.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import type { Connection } from '../runtime/platform.ts';
import type { MessageSink, QuotaAccount } from '../runtime/relay-rate-limiter.ts';
import {
  MAX_PACKET_BYTES,
  unwrap16,
  writeFrameHeader,
  writeMessageRecord,
  writeUnsequencedHeader,
  type FrameHeader,
} from '../wire/packet.ts';
import { MAX_PEER_MESSAGE_BYTES, type DeliveryMode } from '../wire/peer-message.ts';
import { AbuseDetector } from './abuse-detector.ts';

/** State of which the neighbour must learn the latest value. */
export interface Retransmittable {
  isQueued: boolean;
  /** Returns whether what it wrote is ack-eliciting. */
  write(writer: Writer, frame: number): boolean;
  onLost(frame: number): void;
  onAcked?(frame: number): void;
}

/** A frame takes no more items past this, so that it fits one packet: fragments multiply loss. */
const FRAME_BYTES = 1050;
/** Messages that together exceed this are sent in unsequenced packets. */
const MAX_FRAME_MESSAGE_BYTES = 950;
/** Even unpaced messages share a frame when they are this close together. */
const MIN_GAP_MS = 12;
/** A link's first frames are not paced by the tick, since a new peer sees nobody until they have been exchanged. */
const OPENING_FRAMES = 6;
const ACK_DELAY_MS = 190;
const ACK_BITS = 16;
const MAX_IN_FLIGHT = 64;
/** The mean delay that a relay adds by waiting for its next frame. */
export const RELAY_DELAY_MS = 25;

// A healthy link is never idle for as long as the first of these, since it carries the neighbour's heartbeats.
const PROBE_AFTER_MS = 1100;
const DEGRADED_AFTER_MS = 1500;
const IDLE_TIMEOUT_MS = 4500;
/** A service link carries no heartbeats, so probes are its keep-alive. */
const SERVICE_LINK_GRACE_MS = 1200;

/**
 * Past this rate, lost messages use the reliable channel, where a neighbour cannot force repeated
 * retransmissions.
 */
const RETRANSMIT_RATE = { perSecond: 8000, burst: 16_000 };

/** With more than this unsent, further messages are dropped and counted. */
const MAX_BUFFERED_BYTES = { reliable: 8 * 1024 * 1024, unreliable: 256 * 1024 };

interface SentFrame {
  number: number;
  sentAtMs: number;
  isAckEliciting: boolean;
  items: Retransmittable[];
  messages: readonly Uint8Array[];
}

const NO_MESSAGES: readonly Uint8Array[] = [];

// Shared by all links, since both are empty between calls.
const body = new Writer(2 * FRAME_BYTES);
const packet = new Writer(2 * FRAME_BYTES);

export class Link implements MessageSink, QuotaAccount {
  private readonly context: PeerContext;
  readonly peerId: PeerId;
  /** The lowest number that no other open link has. Tracked peers index their routes by it. */
  readonly index: number;
  readonly connection: Connection;
  /** On the shared clock. */
  readonly dialledAtMs: number;
  /** Only services use it. */
  readonly isServiceLink: boolean;
  rttMs = 100;
  /** The delay that a route gains by crossing this link. */
  costMs = this.rttMs / 2 + RELAY_DELAY_MS;
  /** It is draining or silent, so routes should move off it. */
  isDegraded = false;
  readonly openedAtMs: number;
  readonly abuseDetector = new AbuseDetector();
  quotaBucket: TokenBucket | undefined;
  isDesiredLocally = true;
  isDesiredRemotely = true;
  /** Set while the local end is about to close the link, and routes are moving off it. */
  drainingSinceMs: number | undefined;
  isDrainingRemotely = false;
  /** The neighbour has sent a leave message. */
  hasQuit = false;
  /** Its page is in the back/forward cache, so it may return with the same id and state. */
  mayResume = false;
  /** The neighbour is over its upload budget. */
  isRemoteOverloaded = false;
  /** The neighbour dialled the local peer as a contact, and so knows no peer in this area yet. */
  isFromNewPeer = false;
  /** The link is not drained before this time. */
  keepUntilMs: number;
  receivedAtMs: number;
  /** When `flush` next has work to do. */
  dueMs = Infinity;

  private items: Retransmittable[] = [];
  /** Written only where `items` leave space. */
  private backlog: Retransmittable[] = [];
  private messages: Uint8Array[] = [];
  private unreliableMessages: Uint8Array[] = [];
  private messageBytes = 0;
  private inFlight: SentFrame[] = [];
  private retransmitBucket: TokenBucket | undefined;

  private urgentDueMs = Infinity;
  private pacedAtMs = -Infinity;
  private sentAtMs = -Infinity;
  private sentNumber = 0;
  private receivedNumber = 0;
  private receivedBits = 0xffff;
  private rttSamples = 0;
  private mustElicitAck = false;

  constructor(
    context: PeerContext,
    peerId: PeerId,
    index: number,
    connection: Connection,
    dialledAtMs: number,
    isServiceLink: boolean,
  ) {
    this.context = context;
    this.peerId = peerId;
    this.index = index;
    this.connection = connection;
    this.dialledAtMs = dialledAtMs;
    this.isServiceLink = isServiceLink;
    this.openedAtMs = this.keepUntilMs = this.receivedAtMs = context.platform.nowMs();
  }

  get isDraining(): boolean {
    return this.isDrainingRemotely || this.drainingSinceMs !== undefined;
  }

  get hasMessages(): boolean {
    return this.messageBytes > 0;
  }

  get bufferedBytes(): number {
    return this.messageBytes + this.connection.bufferedBytes;
  }

  getStats(): LinkStats {
    return { peerId: this.peerId, rttMs: this.rttMs, usesTurn: this.connection.usesTurn };
  }

  /** Has `item` written within `waitMs`, subject to pacing. It is included in any frame that leaves sooner. */
  queue(item: Retransmittable, waitMs: number): void {
    if (!item.isQueued) this.items.push(item);
    item.isQueued = true;
    this.sendWithin(waitMs);
  }

  /** Like `queue`, for bulk items that must not delay heartbeats. */
  queueLowPriority(item: Retransmittable, waitMs: number): void {
    if (!item.isQueued) this.backlog.push(item);
    item.isQueued = true;
    this.sendWithin(waitMs);
  }

  sendMessage(message: Uint8Array, delivery: DeliveryMode): void {
    const isUnreliable = delivery === 'once' || delivery === 'paced-once';
    const limit = isUnreliable ? MAX_BUFFERED_BYTES.unreliable : MAX_BUFFERED_BYTES.reliable;
    if (this.bufferedBytes > limit) return this.context.meter.drop('over-limit');
    (isUnreliable ? this.unreliableMessages : this.messages).push(message);
    this.messageBytes += message.length;
    if (delivery === 'paced' || delivery === 'paced-once') return this.sendWithin(0);
    this.urgentDueMs = this.sentAtMs + MIN_GAP_MS;
    this.flushBy(this.urgentDueMs);
  }

  /** Sends an ack-eliciting frame soon, even if it has only a header. */
  sendProbe(): void {
    this.mustElicitAck = true;
    this.sendWithin(0);
  }

  /** Tells the neighbour that the link is about to close. Undefined cancels that. */
  setDraining(sinceMs: number | undefined): void {
    this.drainingSinceMs = sinceMs;
    this.sendProbe();
  }

  /** Returns false for a frame that a newer one has overtaken. */
  acceptFrame(header: FrameHeader, nowMs: number): boolean {
    const ahead = unwrap16(header.number, this.receivedNumber) - this.receivedNumber;
    if (ahead <= 0) return false;
    this.receivedBits = ahead > ACK_BITS ? 0 : (((this.receivedBits << 1) | 1) << (ahead - 1)) & 0xffff;
    this.receivedNumber += ahead;
    this.receivedAtMs = nowMs;
    this.isDesiredRemotely = header.isDesired;
    this.isDrainingRemotely = header.isDraining;
    this.isRemoteOverloaded = header.isOverloaded;
    if (header.isAckEliciting) this.sendWithin(ACK_DELAY_MS);
    this.processAcks(header, nowMs);
    return true;
  }

  /** Returns false once the neighbour has been silent for too long. */
  tick(nowMs: number): boolean {
    this.abuseDetector.tick(nowMs);
    const overdueMs = nowMs - 1.25 * this.rttMs - Math.max(ACK_DELAY_MS, this.context.settings.tickMs) - 20;
    for (const frame of this.inFlight)
      if (frame.isAckEliciting && frame.sentAtMs < overdueMs) this.retransmit(frame);

    const silentMs = nowMs - this.receivedAtMs;
    const excessSilenceMs = this.isServiceLink ? silentMs - SERVICE_LINK_GRACE_MS : silentMs;
    if (excessSilenceMs > PROBE_AFTER_MS && nowMs - this.sentAtMs > ACK_DELAY_MS) this.sendProbe();
    this.isDegraded = this.isDraining || excessSilenceMs > DEGRADED_AFTER_MS;
    this.costMs = Math.round(this.rttMs / 2) + RELAY_DELAY_MS;
    return silentMs < IDLE_TIMEOUT_MS;
  }

  flush(nowMs: number): void {
    if (nowMs < this.dueMs) return;
    if (nowMs < this.urgentDueMs) this.pacedAtMs = nowMs;
    if (this.messageBytes > MAX_FRAME_MESSAGE_BYTES) this.sendUnsequenced();

    const messages = this.messages.length > 0 ? this.messages : NO_MESSAGES;
    for (const message of messages) writeMessageRecord(body, message);
    for (const message of this.unreliableMessages) writeMessageRecord(body, message);
    const number = ++this.sentNumber;
    let isAckEliciting = this.mustElicitAck || messages.length > 0;
    const items: Retransmittable[] = [];
    for (const queue of [this.items, this.backlog]) {
      for (let item; body.length <= FRAME_BYTES && (item = queue.shift());) {
        item.isQueued = false;
        if (item.write(body, number)) isAckEliciting = true;
        items.push(item);
      }
    }
    this.inFlight.push({ number, sentAtMs: nowMs, isAckEliciting, items, messages });

    writeFrameHeader(packet, {
      number,
      ack: this.receivedNumber,
      ackBits: this.receivedBits,
      ackDelayMs: nowMs - this.receivedAtMs,
      isAckEliciting,
      isDesired: this.isDesiredLocally,
      isDraining: this.drainingSinceMs !== undefined,
      isOverloaded: this.context.meter.isOverloaded,
    });
    this.send(packet.drain(body), false);

    if (this.messageBytes > 0) this.clearMessages();
    this.mustElicitAck = false;
    this.sentAtMs = nowMs;
    this.urgentDueMs = this.dueMs = Infinity;
    if (this.items.length + this.backlog.length > 0) this.sendWithin(0);
    const oldest = this.inFlight.length > MAX_IN_FLIGHT && this.inFlight.shift();
    if (oldest) this.retransmit(oldest);
  }

  /** Moves every unacknowledged message to the reliable channel, since no frame will follow. */
  sendLast(message: Uint8Array): void {
    this.messages = [...this.inFlight.flatMap((frame) => frame.messages), ...this.messages, message];
    this.sendUnsequenced();
  }

  private sendWithin(waitMs: number): void {
    const { platform, settings } = this.context;
    const gapMs = this.sentNumber < OPENING_FRAMES ? MIN_GAP_MS : settings.tickMs;
    this.flushBy(Math.max(platform.nowMs() + waitMs, this.pacedAtMs + gapMs));
  }

  private flushBy(dueMs: number): void {
    if (dueMs >= this.dueMs) return;
    this.dueMs = dueMs;
    this.context.wakeAt(dueMs);
  }

  /** Every frame up to the acknowledged one has either arrived or never will. */
  private processAcks({ ack, ackBits, ackDelayMs }: FrameHeader, nowMs: number): void {
    const acked = unwrap16(ack, this.sentNumber);
    for (let frame = this.inFlight[0]; frame && frame.number <= acked; frame = this.inFlight[0]) {
      this.inFlight.shift();
      const behind = acked - frame.number;
      if (behind === 0 && ackDelayMs < Infinity) this.addRttSample(nowMs - frame.sentAtMs - ackDelayMs);
      if (behind > ACK_BITS || (behind > 0 && !(ackBits & (1 << (behind - 1))))) this.retransmit(frame);
      else for (const item of frame.items) item.onAcked?.(frame.number);
    }
  }

  private addRttSample(sampleMs: number): void {
    this.rttMs += (Math.max(0, sampleMs) - this.rttMs) / Math.min(8, ++this.rttSamples);
  }

  /** The frame stays in flight, emptied, so that a late acknowledgement still gives an RTT sample. */
  private retransmit(frame: SentFrame): void {
    for (const item of frame.items.splice(0)) item.onLost(frame.number);
    if (frame.messages.length > 0) this.retransmitMessages(frame.messages);
    frame.messages = NO_MESSAGES;
    frame.isAckEliciting = false;
  }

  private retransmitMessages(messages: readonly Uint8Array[]): void {
    for (const message of messages) this.sendMessage(message, 'now');
    const bytes = messages.reduce((sum, message) => sum + message.length, PACKET_OVERHEAD_BYTES);
    this.retransmitBucket ??= new TokenBucket(RETRANSMIT_RATE.perSecond, RETRANSMIT_RATE.burst);
    if (!this.retransmitBucket.tryConsume(bytes, this.context.platform.nowMs())) this.sendUnsequenced();
  }

  private sendUnsequenced(): void {
    this.sendPacked(this.unreliableMessages, false, FRAME_BYTES);
    this.sendPacked(this.messages, true, MAX_PACKET_BYTES - MAX_PEER_MESSAGE_BYTES);
    this.clearMessages();
  }

  private sendPacked(messages: Uint8Array[], reliable: boolean, fullBytes: number): void {
    for (const message of messages) {
      if (packet.length > 0 && packet.length + message.length > fullBytes) this.send(packet, reliable);
      if (packet.length === 0) writeUnsequencedHeader(packet);
      writeMessageRecord(packet, message);
    }
    if (packet.length > 0) this.send(packet, reliable);
  }

  private clearMessages(): void {
    this.messages = [];
    this.unreliableMessages = [];
    this.messageBytes = 0;
  }

  private send(writer: Writer, reliable: boolean): void {
    const bytes = writer.finish();
    this.context.meter.recordSent(bytes.length);
    if (reliable) this.connection.sendReliable(bytes);
    else this.connection.sendUnreliable(bytes);
  }
}
