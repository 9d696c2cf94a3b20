/** Publishes the local peer's heartbeats, signed state and events. */
import {
  AoicastError,
  extrapolatePosition,
  getDistance,
  type MotionEstimator,
  type MotionState,
  type Position,
} from '@aoicast/base';
import type { PeerContext } from '../runtime/peer-context.ts';
import {
  encodeEventBody,
  encodeLeaveBody,
  encodePeerMessage,
  encodeStateBody,
  type EventBody,
} from '../wire/peer-message.ts';
import { TELEPORT_COUNT_MODULUS, type PeerSnapshot } from '../wire/peer-snapshot.ts';
import { EVENT_CACHE_MS, MAX_RECENT_EVENT_BYTES, MAX_RECENT_EVENTS } from './event-buffer.ts';
import type { HeartbeatSigner } from './heartbeat-signer.ts';
import type { RouteAdvertiser } from './route-advertiser.ts';
import { SignedState, type VerifiedTicket } from './signed-state.ts';
import { HEARTBEAT_INTERVAL_MS, type TrackedPeer } from './tracked-peer.ts';

/** The minimum time between two motion states, however often the game calls `move`. */
const MIN_MOTION_INTERVAL_MS = 15;
const DISCONTINUITY_RADII = 0.15;
const MAX_CLOCK_STEP_MS = 1000;

export class LocalPublisher {
  private readonly context: PeerContext;
  private readonly localPeer: TrackedPeer;
  private readonly estimator: MotionEstimator;
  private readonly advertiser: RouteAdvertiser;
  private readonly heartbeatSigner: HeartbeatSigner;
  private state: Uint8Array;
  /** Reliable events emitted so far, signed or not. */
  eventCount = 0;
  /** Signed in advance, since an unloading page cannot wait for a signature. */
  private signedLeave: Uint8Array | undefined;
  private epoch = 0;
  private unreliableCount = 0;
  private unsignedEvents = 0;
  private unsignedBytes = 0;
  private motionUpdatedAtMs = -Infinity;
  private verifiedTicket: VerifiedTicket | undefined;
  private stateVersion = 0;
  private isStateDirty = false;
  private statePublishedAtMs = -Infinity;
  private hasArrived = false;

  constructor(
    context: PeerContext,
    localPeer: TrackedPeer,
    estimator: MotionEstimator,
    advertiser: RouteAdvertiser,
    heartbeatSigner: HeartbeatSigner,
    state: Uint8Array,
  ) {
    this.context = context;
    this.localPeer = localPeer;
    this.estimator = estimator;
    this.advertiser = advertiser;
    this.heartbeatSigner = heartbeatSigner;
    this.state = state;
    localPeer.costMs = localPeer.revision = 0;
    this.signLeaveMessage();
  }

  /** Undefined until the signature is ready, which is before any link can have opened. */
  encodeLeaveMessage(mayResume: boolean): Uint8Array | undefined {
    const { signedLeave: signed, eventCount } = this;
    return (
      signed && encodePeerMessage({ kind: 'leave', origin: this.localPeer.id, eventCount, mayResume, signed })
    );
  }

  /** Voids the leave message that was sent, so that other peers make this one visible again. */
  startEpoch(nowMs: number): void {
    this.epoch++;
    this.isStateDirty = true;
    this.publishState(nowMs);
    this.signLeaveMessage();
  }

  move(position: Position, nowMs: number): void {
    this.estimator.move(position, nowMs);
    if (nowMs - this.motionUpdatedAtMs >= MIN_MOTION_INTERVAL_MS) this.updateMotion(nowMs);
  }

  /** The snapshot counts every event so far: those belong to the old AOI, and later ones to the new. */
  jump(position: Position, snap: boolean, nowMs: number): void {
    this.publishState(nowMs);
    this.estimator.jump(position, nowMs);
    this.hasArrived = false;
    const { eventCount } = this;
    const teleportCount = (this.localPeer.snapshot.teleportCount + Number(snap)) % TELEPORT_COUNT_MODULUS;
    this.updateSnapshot(
      { motion: this.estimateMotion(nowMs), teleportCount, eventCount, eventsBeforeJump: eventCount },
      nowMs,
    );
  }

  setState(state: Uint8Array, nowMs: number): void {
    this.state = state;
    this.isStateDirty = true;
    if (nowMs - this.statePublishedAtMs >= this.context.settings.tickMs) this.publishState(nowMs);
  }

  setTicket(ticket: Uint8Array, nowMs: number): void {
    this.verifiedTicket = { ticket, ticketSince: this.stateVersion + 1, user: undefined };
    this.isStateDirty = true;
    this.publishState(nowMs);
  }

  /**
   * Until this is called, snapshots count no event since the join or jump. A peer that discovers this one in
   * that time starts delivery there, so events that are emitted before any link has opened are not lost.
   */
  markArrived(): void {
    this.hasArrived = true;
  }

  emit(type: string, payload: Uint8Array, reliable: boolean, radius: number | undefined): void {
    const { events } = this.localPeer;
    if (
      (reliable ? events.cachedCount : 0) + this.unsignedEvents >= MAX_RECENT_EVENTS ||
      (reliable ? events.cachedBytes : 0) + this.unsignedBytes + payload.length > MAX_RECENT_EVENT_BYTES
    ) {
      throw new AoicastError(
        'queue-full',
        `emit('${type}') would pass the limit of ${MAX_RECENT_EVENTS} events or ` +
          `${MAX_RECENT_EVENT_BYTES / 2 ** 20} MiB in ${EVENT_CACHE_MS / 1000} s. Emit less, or use send() for bulk.`,
      );
    }
    // A handler expects to see the state that was set before the event.
    if (reliable) this.publishState(this.context.platform.nowMs());
    const { x, y } = this.estimator.position;
    const body: EventBody = {
      number: reliable ? ++this.eventCount : this.eventCount,
      unreliableNumber: reliable ? 0 : ++this.unreliableCount,
      sentAtMs: Math.floor(this.context.clock.getMonotonicTimeMs()),
      circle: radius === undefined ? undefined : { x, y, radius },
      type,
      payload,
    };
    this.unsignedEvents++;
    this.unsignedBytes += payload.length;
    this.context.signatures.sign('event', encodeEventBody(body), (signed) => {
      this.unsignedEvents--;
      this.unsignedBytes -= payload.length;
      const message = encodePeerMessage({ kind: 'event', origin: this.localPeer.id, signed });
      for (const link of this.localPeer.getDownstreamLinks())
        this.context.relayLimiter.sendLocal(link, message, reliable ? 'now' : 'once');
      if (!reliable) return;
      events.add({ message, body, arrivedAtMs: this.context.platform.nowMs() });
      events.startAfter(body.number);
    });
  }

  tick(nowMs: number): void {
    const { localPeer } = this;
    localPeer.events.evictExpired(nowMs);
    this.publishState(nowMs);
    this.updateMotion(nowMs);
    if (this.hasArrived && localPeer.events.latest > localPeer.snapshot.eventCount) {
      this.updateSnapshot({ eventCount: localPeer.events.latest }, nowMs);
    }
    if (nowMs - localPeer.receivedAtMs >= HEARTBEAT_INTERVAL_MS - 10) this.sendHeartbeat(undefined, nowMs);
    this.heartbeatSigner.tick(nowMs);
  }

  /** Does nothing unless the state, the ticket or the epoch has changed since the last call. */
  publishState(nowMs: number): void {
    const { localPeer, verifiedTicket } = this;
    if (!verifiedTicket || !this.isStateDirty) return;
    this.isStateDirty = false;
    this.statePublishedAtMs = nowMs;
    const version = ++this.stateVersion;
    const body = { version, epoch: this.epoch, observer: this.context.settings.observer, state: this.state };
    this.context.signatures.sign('profile', encodeStateBody(body), (signed) => {
      localPeer.signedState = new SignedState(body, signed, verifiedTicket);
      this.advertiser.forwardState(localPeer);
      this.updateSnapshot({ stateVersion: version }, this.context.platform.nowMs());
    });
  }

  private signLeaveMessage(): void {
    this.context.signatures.sign(
      'goodbye',
      encodeLeaveBody(this.epoch),
      (signed) => (this.signedLeave = signed),
    );
  }

  private updateMotion(nowMs: number): void {
    const { motion } = this.localPeer.snapshot;
    const { usesDeadReckoning, tickMs, aoiRadius } = this.context.settings;
    const isAccurate = usesDeadReckoning
      ? this.estimator.isAccurate(motion, nowMs, this.context.clock.getExactTimeMs(0))
      : nowMs - this.motionUpdatedAtMs < tickMs - MIN_MOTION_INTERVAL_MS;
    if (isAccurate) return;
    const next = this.estimateMotion(nowMs);
    // Receivers derive an event's position from the motion state, which is not valid before a discontinuity.
    const isDiscontinuous =
      this.hasArrived &&
      getDistance(next, extrapolatePosition(motion, next.startMs)) > DISCONTINUITY_RADII * aoiRadius;
    const { eventCount } = this;
    this.updateSnapshot(
      isDiscontinuous ? { motion: next, eventCount, eventsBeforeJump: eventCount } : { motion: next },
      nowMs,
    );
  }

  private estimateMotion(nowMs: number): MotionState {
    this.motionUpdatedAtMs = nowMs;
    return this.estimator.estimateMotion(nowMs, this.context.clock.getExactTimeMs(0));
  }

  private updateSnapshot(change: Partial<PeerSnapshot>, nowMs: number): void {
    const { localPeer } = this;
    const previous = change.motion && localPeer.snapshot.motion;
    this.heartbeatSigner.recordSnapshot(nowMs);
    localPeer.snapshot = { ...localPeer.snapshot, ...change };
    localPeer.revision = (localPeer.revision + 1) % 256;
    this.sendHeartbeat(previous, nowMs);
  }

  private sendHeartbeat(previous: MotionState | undefined, nowMs: number): void {
    const { localPeer } = this;
    const worldMs = this.context.clock.getTimeMs(nowMs);
    // Heartbeats are ordered by their times, so each is later than the last, unless the clock has stepped.
    const isAhead = localPeer.heartbeatMs >= worldMs && localPeer.heartbeatMs - worldMs < MAX_CLOCK_STEP_MS;
    localPeer.recordHeartbeat(isAhead ? localPeer.heartbeatMs + 1 : worldMs, nowMs, worldMs);
    localPeer.updatePosition(worldMs);
    this.advertiser.forwardHeartbeat(localPeer, previous);
  }
}
