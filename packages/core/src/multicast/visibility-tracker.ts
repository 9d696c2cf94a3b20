/** Decides which peers are visible, that is in `world.peers`, and raises `enter`, `leave`, `move` and `state`. */
import { getDistance } from '@aoicast/base';
import type { Listener } from '../runtime/listener.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import { ENTER_RADII, LEAVE_RADII } from '../topology/tracking-range.ts';
import type { EventReceiver } from './event-receiver.ts';
import { PeerPresenter } from './remote-peer.ts';
import type { TrackedPeer } from './tracked-peer.ts';

/** No peer is visible beyond this, not even to deliver its unicast message. */
const MAX_VISIBLE_RADII = 1.24;
/** How long a leaving peer stays visible while its last events are missing. */
const FINAL_EVENTS_TIMEOUT_MS = 800;
/** The heartbeat of a jump can overtake a unicast message that was sent just before it. */
const JUMP_LEAVE_DELAY_MS = 120;

export class VisibilityTracker {
  private readonly context: PeerContext;
  private readonly localPeer: TrackedPeer;
  private readonly events: EventReceiver;
  private readonly listener: Listener;
  private readonly presenters = new Map<TrackedPeer, PeerPresenter>();

  constructor(context: PeerContext, localPeer: TrackedPeer, events: EventReceiver, listener: Listener) {
    this.context = context;
    this.localPeer = localPeer;
    this.events = events;
    this.listener = listener;
  }

  /** The positions of `peer` and of the local peer must be up to date. */
  updateVisibility(peer: TrackedPeer, nowMs: number): void {
    const presenter = peer.isVisible && this.presenters.get(peer);
    if (!presenter) return void this.enterWithin(ENTER_RADII, peer, nowMs);
    if (!peer.isAlive(nowMs) || !this.isWithin(LEAVE_RADII, peer)) this.scheduleLeave(peer, 0, nowMs);
    const { pendingLeave, events } = peer;
    if (!pendingLeave || nowMs < pendingLeave.earliestMs) return;
    const hasTimedOut = !peer.hasLeft && !peer.isAlive(nowMs);
    if (events.next <= pendingLeave.finalSequence && nowMs < pendingLeave.latestMs && !hasTimedOut) return;

    this.events.finishDelivery(peer, pendingLeave.finalSequence);
    peer.isVisible = false;
    peer.pendingLeave = undefined;
    this.presenters.delete(peer);
    presenter.freeze(nowMs);
    this.listener.leave(peer.id, peer.hasLeft ? 'quit' : hasTimedOut ? 'timeout' : 'range');
  }

  /** At the edge of the AOI, visibility can be asymmetric. A unicast message then makes its sender enter. */
  tryMakeVisible(peer: TrackedPeer, nowMs: number): boolean {
    return peer.isVisible || this.enterWithin(MAX_VISIBLE_RADII, peer, nowMs);
  }

  handleMotionChange(
    peer: TrackedPeer,
    changeKind: 'continuous' | 'jumped' | 'teleported',
    nowMs: number,
  ): void {
    if (changeKind !== 'continuous' && peer.isVisible && !this.isWithin(LEAVE_RADII, peer)) {
      this.scheduleLeave(peer, JUMP_LEAVE_DELAY_MS, nowMs, peer.snapshot.eventsBeforeJump);
    }
    this.updateVisibility(peer, nowMs);
    const presenter = this.presenters.get(peer);
    // The destination of a leaving peer is not shown.
    if (presenter && !peer.pendingLeave) presenter.updateMotion(changeKind === 'teleported', nowMs);
  }

  handleStateChange(peer: TrackedPeer, state: object, nowMs: number): void {
    peer.state = state;
    const remotePeer = this.presenters.get(peer)?.remotePeer;
    if (!remotePeer) return this.updateVisibility(peer, nowMs);
    remotePeer.state = state;
    this.listener.state(peer.id);
  }

  /** Whether the peer could enter or leave within `horizonMs`, even if it or the local peer changes direction. */
  mayChange(peer: TrackedPeer, nowMs: number, horizonMs: number): boolean {
    if (peer.pendingLeave) return true;
    if (peer.isVisible ? peer.expiresAtMs < nowMs + horizonMs : !peer.isAlive(nowMs)) return peer.isVisible;
    const { localPeer } = this;
    const maxTravel = ((peer.speed + localPeer.speed) * horizonMs) / 1000;
    const { aoiRadius } = this.context.settings;
    const range = getDistance(peer, localPeer);
    return peer.isVisible
      ? range + maxTravel > LEAVE_RADII * aoiRadius
      : range - maxTravel < ENTER_RADII * aoiRadius;
  }

  raiseMoveEvents(nowMs: number): void {
    if (!this.listener.hasMoveHandler()) return;
    for (const [{ id }, presenter] of this.presenters) if (presenter.hasMoved(nowMs)) this.listener.move(id);
  }

  private enterWithin(radii: number, peer: TrackedPeer, nowMs: number): boolean {
    const { state } = peer;
    if (!state || peer.signedState?.observer || !peer.isReachable(nowMs) || !this.isWithin(radii, peer))
      return false;
    const awaited = peer.awaitedState;
    if (awaited && nowMs < awaited.untilMs && (peer.signedState?.version ?? 0) < awaited.version)
      return false;
    peer.awaitedState = undefined;
    const presenter = new PeerPresenter(this.context, peer, state);
    peer.isVisible = true;
    this.presenters.set(peer, presenter);
    this.listener.enter(presenter.remotePeer);
    this.events.startDelivery(peer, nowMs);
    return true;
  }

  private scheduleLeave(
    peer: TrackedPeer,
    waitMs: number,
    nowMs: number,
    finalSequence = Math.max(peer.events.latest, peer.snapshot.eventCount),
  ): void {
    peer.pendingLeave ??= {
      finalSequence,
      earliestMs: nowMs + waitMs,
      latestMs: nowMs + FINAL_EVENTS_TIMEOUT_MS,
    };
  }

  private isWithin(radii: number, peer: TrackedPeer): boolean {
    return getDistance(peer, this.localPeer) <= radii * this.context.settings.aoiRadius;
  }
}
