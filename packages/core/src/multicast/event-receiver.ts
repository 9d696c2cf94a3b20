/**
 * Receives remote events. They follow the same tree as heartbeats, without waiting for a tick. A missing
 * reliable event is requested with a NACK from the cache of any neighbour that has a route to its origin.
 */
import { extrapolatePosition, getDistance } from '@aoicast/base';
import type { Listener } from '../runtime/listener.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import { ENTER_RADII } from '../topology/tracking-range.ts';
import type { Link } from '../transport/link.ts';
import {
  encodePeerMessage,
  type DeliveryMode,
  type EventBody,
  type Nack,
  type ReceivedEvent,
} from '../wire/peer-message.ts';
import { EVENT_CACHE_MS } from './event-buffer.ts';
import { isSubscribed } from './outbound-route.ts';
import type { PeerTable } from './peer-table.ts';
import type { TrackedPeer } from './tracked-peer.ts';
import { decodeAndValidatePayload } from './validate-payload.ts';
import { verifyOrigin } from './verify-origin.ts';

/** An event that is late by less than this is not requested. */
const REORDER_MS = 50;
const NACK_INTERVAL_MS = 180;
const MAX_RETRANSMIT_BYTES = 256 * 1024;
/** Just short of the caches' expiry. */
const GAP_TIMEOUT_MS = EVENT_CACHE_MS - 2000;
/** Two peers never become visible to each other at the same instant, and the first often emits at once. */
const ENTER_SKEW_MS = 150;
/** An event sent up to this long before its origin entered can still be delivered. */
const LOOK_BACK_MS = 5000;
const MAX_LOOK_BACK = 32;
const LOOK_BACK_TIMEOUT_MS = 400;
const MAX_UNRELIABLE_AGE_MS = 3000;

export class EventReceiver {
  private readonly context: PeerContext;
  private readonly peers: PeerTable;
  private readonly listener: Listener;
  private arrivedAtMs = 0;

  constructor(context: PeerContext, peers: PeerTable, listener: Listener) {
    this.context = context;
    this.peers = peers;
    this.listener = listener;
  }

  receive(link: Link, event: ReceivedEvent, message: Uint8Array): void {
    const peer = this.peers.get(event.origin);
    if (!peer || !this.isNew(peer, event)) return;
    verifyOrigin(this.context, peer, link, event, () => {
      if (!this.isNew(peer, event)) return;
      const arrivedAtMs = this.context.platform.nowMs();
      if (event.unreliableNumber > 0) {
        peer.events.lastUnreliable = event.unreliableNumber;
        this.forwardToChildren(peer, message, 'once', link);
        // It is stale if a reliable event that was sent after it has been delivered.
        if (peer.isVisible && !peer.pendingLeave && event.number + 1 >= peer.events.next)
          this.deliverEvent(peer, event);
      } else if (peer.events.add({ message, body: event, arrivedAtMs })) {
        this.forwardToChildren(peer, message, 'now', link);
        this.deliverInOrder(peer);
      } else {
        this.context.meter.drop('over-limit');
      }
    });
  }

  handleNack(link: Link, { origin, numbers }: Nack): void {
    const peer = origin === this.context.id ? this.peers.localPeer : this.peers.get(origin);
    if (!peer) return;
    let bytes = 0;
    for (const number of numbers) {
      const message = peer.events.get(number)?.message;
      if (message && (bytes += message.length) <= MAX_RETRANSMIT_BYTES)
        this.context.relayLimiter.trySend(link, message, 'now', peer, link);
    }
    this.forwardNack(peer, link, numbers);
  }

  /**
   * All of the requester's neighbours may have subscribed later than it did. A look-back request is not
   * forwarded.
   */
  private forwardNack(peer: TrackedPeer, link: Link, requested: number[]): void {
    const { upstreamLink, events: buffer } = peer;
    if (!upstreamLink || upstreamLink === link) return;
    const nowMs = this.context.platform.nowMs();
    const numbers = requested.filter((number) => buffer.recordNack(number, nowMs) > LOOK_BACK_TIMEOUT_MS);
    if (numbers.length === 0 || nowMs - buffer.nackForwardedAtMs < NACK_INTERVAL_MS) return;
    buffer.nackForwardedAtMs = nowMs;
    const message = encodePeerMessage({ kind: 'nack', origin: peer.id, numbers });
    this.context.relayLimiter.trySend(upstreamLink, message, 'once', peer, link);
  }

  tick(peer: TrackedPeer, nowMs: number): void {
    const buffer = peer.events;
    buffer.evictExpired(nowMs);
    buffer.latest = Math.max(buffer.latest, peer.snapshot.eventCount);
    if (buffer.isComplete) return;
    this.deliverInOrder(peer);
    if (buffer.isComplete || buffer.get(buffer.next)) return;

    const stalledMs = nowMs - (buffer.stalledAtMs ??= nowMs);
    if (buffer.next <= buffer.lastOptional && stalledMs > LOOK_BACK_TIMEOUT_MS) {
      // Only a contiguous run up to the live stream is delivered, or the game would see an unreported gap.
      buffer.startAfter(buffer.lastOptional);
      buffer.rewind(0);
      return this.deliverInOrder(peer);
    }
    if (stalledMs > GAP_TIMEOUT_MS) return this.skipGap(peer, buffer.latest);
    if (stalledMs < REORDER_MS || nowMs - buffer.nackedAtMs < NACK_INTERVAL_MS) return;
    const others = peer.getAlternateLinks();
    const message = encodePeerMessage({ kind: 'nack', origin: peer.id, numbers: buffer.getMissing() });
    const alternateLink = buffer.nackCount > 0 ? others[buffer.nackCount % others.length] : undefined;
    // Charged to the link, since a relay can claim missing events for every peer that it forwards.
    for (const link of [peer.upstreamLink, alternateLink])
      if (link) this.context.relayLimiter.trySend(link, message, 'once', link);
    buffer.nackCount++;
    buffer.nackedAtMs = nowMs;
  }

  /** Called on a join or a jump. Events sent before `worldMs` are not delivered. */
  setArrivalTime(worldMs: number): void {
    this.arrivedAtMs = worldMs;
  }

  /**
   * Called when the peer enters. If it was discovered late, the events since it came into the AOI are still
   * due.
   */
  startDelivery(peer: TrackedPeer, nowMs: number): void {
    const { events: buffer, snapshot } = peer;
    const worldMs = this.context.clock.getTimeMs(nowMs);
    const isLate = getDistance(peer, this.peers.localPeer) < this.context.settings.aoiRadius;
    // A new peer discovers everyone late, and too few events are due to justify a NACK to each.
    const maxMissing = isLate && worldMs - this.arrivedAtMs > LOOK_BACK_MS / 2 ? MAX_LOOK_BACK : 0;
    buffer.rewind(maxMissing);
    buffer.startAfter(snapshot.eventsBeforeJump);
    buffer.enteredAtMs = worldMs;
    this.deliverInOrder(peer);
  }

  /** Applies the event count that the origin itself has stated. A relay may have inflated it. */
  correctEventCount(peer: TrackedPeer, eventCount: number): void {
    if (peer.events.truncate(eventCount) && peer.isVisible) peer.events.rewind(MAX_LOOK_BACK);
  }

  private forwardToChildren(
    peer: TrackedPeer,
    message: Uint8Array,
    delivery: DeliveryMode,
    from: Link,
  ): void {
    for (const route of peer.outboundRoutes) {
      if (isSubscribed(route) && route.link !== from)
        this.context.relayLimiter.trySend(route.link, message, delivery, peer);
    }
  }

  /** Events that arrive before their origin has entered stay in the cache for `startDelivery`. */
  private deliverInOrder(peer: TrackedPeer): void {
    const buffer = peer.events;
    for (let event = buffer.get(buffer.next); event; event = buffer.get(buffer.next)) {
      if (buffer.next > (peer.pendingLeave?.finalSequence ?? Infinity)) return;
      buffer.startAfter(buffer.next);
      if (!peer.isVisible || !this.wasSentInRange(peer, event.body.sentAtMs)) continue;
      buffer.enteredAtMs = undefined;
      buffer.lastOptional = 0;
      buffer.lastDelivered = event.body.number;
      this.deliverEvent(peer, event.body);
    }
  }

  /** Delivers all that is buffered before a peer leaves, and reports the rest as gaps. */
  finishDelivery(peer: TrackedPeer, finalSequence: number): void {
    peer.events.startAfter(peer.events.lastOptional);
    this.deliverInOrder(peer);
    while (peer.events.next <= finalSequence) this.skipGap(peer, finalSequence);
  }

  private skipGap(peer: TrackedPeer, last: number): void {
    const buffer = peer.events;
    const missed = Math.min(buffer.getFirstBuffered() ?? Infinity, last + 1) - buffer.next;
    buffer.startAfter(buffer.next + missed - 1);
    if (peer.isVisible) this.listener.gap(peer.id, missed);
    this.deliverInOrder(peer);
  }

  /** Delivery starts with the first event that was sent while the local peer was in range. */
  private wasSentInRange({ events: { enteredAtMs }, snapshot }: TrackedPeer, sentAtMs: number): boolean {
    const earlyMs = (enteredAtMs ?? 0) - sentAtMs;
    if (earlyMs <= 0) return true;
    const localMotion = this.peers.localPeer.snapshot.motion;
    // A motion state at rest says nothing about the position before it.
    const positionValidSinceMs = Math.max(
      this.arrivedAtMs,
      localMotion.exponent === undefined ? localMotion.startMs : 0,
    );
    if (sentAtMs <= positionValidSinceMs || earlyMs > LOOK_BACK_MS) return false;
    const distanceAtSend = getDistance(
      extrapolatePosition(snapshot.motion, sentAtMs),
      extrapolatePosition(localMotion, sentAtMs),
    );
    return earlyMs < ENTER_SKEW_MS || distanceAtSend <= ENTER_RADII * this.context.settings.aoiRadius;
  }

  private isNew({ events }: TrackedPeer, event: EventBody): boolean {
    if (event.unreliableNumber === 0) return events.isNew(event.number);
    const ageMs = this.context.clock.getTimeMs() - event.sentAtMs;
    return event.unreliableNumber > events.lastUnreliable && ageMs < MAX_UNRELIABLE_AGE_MS;
  }

  private deliverEvent(
    peer: TrackedPeer,
    { circle, type, payload, sentAtMs, unreliableNumber }: EventBody,
  ): void {
    if (circle && getDistance(circle, this.peers.localPeer) > circle.radius) return;
    const validated = decodeAndValidatePayload(this.context, type, payload);
    if (!validated) return;
    const delivery = unreliableNumber > 0 ? 'unreliable' : 'event';
    this.listener.event(peer.id, { type, data: validated.data, payload, sentAtMs }, delivery);
  }
}
