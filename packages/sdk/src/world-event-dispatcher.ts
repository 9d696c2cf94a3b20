/** Turns the protocol's callbacks into the game's events: maintains `peers` and `status`, and calls the handlers. */
import { decodePayload, HandlerList, type PeerId } from '@aoicast/base';
import type { Incoming, LeaveReason, Listener, Platform, Status, VisiblePeer } from '@aoicast/core';
import type { Unsubscribe } from './types.ts';
import { BUFFERING_PERIOD_MS, UnhandledQueue, type UnhandledEntry } from './unhandled-queue.ts';

export type AnyEvent = { type: string; peer: VisiblePeer };
export type AnyRequestHandler = (data: unknown, peer: VisiblePeer) => unknown;

/** Bounds the warnings, since a remote peer chooses the types. */
const MAX_WARNED_TYPES = 16;

export class WorldEventDispatcher {
  private readonly platform: Pick<Platform, 'reportError' | 'warn'>;
  readonly peers = new Map<PeerId, VisiblePeer>();
  readonly statusHandlers: HandlerList<[Status, string | undefined]>;
  status: Status = 'online';
  private readonly eventHandlers: HandlerList<[AnyEvent]>;
  private readonly requestHandlers = new Map<string, AnyRequestHandler>();
  private readonly unhandled = new UnhandledQueue();
  /** The types that have ever had a handler of their own, and so are not buffered. */
  private readonly subscribedTypes = { event: new Set<string>(), request: new Set<string>() };
  private readonly leaveReasons = new WeakMap<VisiblePeer, LeaveReason>();
  private readonly warnedTypes = new Set<string>();
  private isReplayPending = false;
  /** The number of deliveries in progress. A handler can start another by subscribing. */
  private depth = 0;
  private isClosed = false;

  readonly listener: Listener = {
    tick: (nowMs) => this.unhandled.evictExpired(nowMs),
    enter: (peer) => {
      if (this.status === 'left') return;
      this.replayBuffered();
      this.peers.set(peer.id, peer);
      this.emitEvent('enter', peer);
    },
    hasMoveHandler: () => this.eventHandlers.has('move'),
    move: (id) => this.emitEvent('move', this.peers.get(id)),
    state: (id) => this.emitEvent('state', this.peers.get(id)),
    event: (id, incoming, delivery) => this.receiveEvent(id, incoming, delivery),
    gap: (id, missed) => {
      this.replayBuffered();
      const peer = this.peers.get(id);
      const deliver = (sender: VisiblePeer): void => this.emitEvent('gap', sender, { missed });
      if (!peer) return;
      if (this.hasSubscribed('gap')) deliver(peer);
      else this.unhandled.add({ kind: 'event', peer, type: 'gap', byteCount: 0, deliver });
    },
    leave: (id, reason) => {
      this.replayBuffered();
      const peer = this.peers.get(id);
      if (!peer) return;
      this.peers.delete(id);
      if (!this.unhandled.isEmpty) this.leaveReasons.set(peer, reason);
      this.emitEvent('leave', peer, { reason });
    },
    request: (id, incoming, expiresAtMs) => this.receiveRequest(id, incoming, expiresAtMs),
    status: (status, reason) => {
      this.status = status;
      this.closeIfLeft();
      this.statusHandlers.deliver(status, status, reason);
    },
  };

  constructor(platform: Pick<Platform, 'reportError' | 'warn'>) {
    this.platform = platform;
    const reportError = (error: unknown): void => platform.reportError(error);
    this.eventHandlers = new HandlerList(reportError);
    this.statusHandlers = new HandlerList(reportError);
  }

  /** False while handlers run, so that they may still emit during the final `leave` events. */
  get hasLeft(): boolean {
    return this.status === 'left' && this.depth === 0;
  }

  subscribe(type: string | undefined, handler: (event: AnyEvent) => unknown): Unsubscribe {
    const visiblePeers = (type ?? 'enter') === 'enter' ? [...this.peers.values()] : [];
    const backlog = visiblePeers.map((peer): [AnyEvent] => [{ type: 'enter', peer }]);
    const unsubscribe = this.runDelivery(() => this.eventHandlers.add(type, handler, backlog));
    if (type !== undefined) this.subscribedTypes.event.add(type);
    this.scheduleReplay();
    return unsubscribe;
  }

  setRequestHandler(type: string, handler: AnyRequestHandler): Unsubscribe {
    this.requestHandlers.set(type, handler);
    this.subscribedTypes.request.add(type);
    this.scheduleReplay();
    return () => void (this.requestHandlers.get(type) === handler && this.requestHandlers.delete(type));
  }

  private hasSubscribed(eventType: string): boolean {
    return this.subscribedTypes.event.has(eventType) || this.eventHandlers.has(eventType);
  }

  private receiveEvent(id: PeerId, incoming: Incoming, delivery: 'unreliable' | 'event' | 'message'): void {
    this.replayBuffered();
    const peer = this.peers.get(id);
    const { type, sentAtMs: sentAt } = incoming;
    if (!peer) return;
    if (this.hasSubscribed(type)) {
      if (delivery === 'message' && !this.eventHandlers.has(type)) this.warnOfUnhandledMessage(type);
      return this.emitEvent(type, peer, { data: incoming.data, sentAt });
    }
    if (delivery === 'unreliable') return;
    // Buffered encoded, so that the byte limit bounds the memory.
    const payload = incoming.payload.slice();
    this.unhandled.add({
      kind: delivery,
      peer,
      type,
      byteCount: payload.length,
      deliver: (sender) => this.emitEvent(type, sender, { data: decodePayload(payload).data, sentAt }),
      discard: delivery === 'message' ? () => this.warnOfUnhandledMessage(type) : undefined,
    });
  }

  private receiveRequest(
    id: PeerId,
    incoming: Incoming,
    expiresAtMs: number,
  ): ReturnType<Listener['request']> {
    this.replayBuffered();
    const peer = this.peers.get(id);
    const { type } = incoming;
    if (!peer || this.subscribedTypes.request.has(type)) return this.answerRequest(type, incoming.data, peer);
    const payload = incoming.payload.slice();
    return new Promise((resolve) =>
      this.unhandled.add({
        kind: 'request',
        peer,
        type,
        byteCount: payload.length,
        expiresAtMs,
        deliver: (sender) => resolve(this.answerRequest(type, decodePayload(payload).data, sender)),
        discard: () => resolve(undefined),
      }),
    );
  }

  private async answerRequest(
    type: string,
    data: unknown,
    peer: VisiblePeer | undefined,
  ): ReturnType<Listener['request']> {
    const handler = this.requestHandlers.get(type);
    return peer && handler && { data: await handler(data, peer) };
  }

  /** In a microtask, so that handlers attached together get their entries in the order of arrival. */
  private scheduleReplay(): void {
    if (this.unhandled.isEmpty) return;
    this.isReplayPending = true;
    queueMicrotask(() => this.replayBuffered());
  }

  /** A sender that has left enters again for its entries, since every event falls between `enter` and `leave`. */
  private replayBuffered(): void {
    if (!this.isReplayPending || this.status === 'left') return;
    this.isReplayPending = false;
    const hasHandler = ({ kind, type }: UnhandledEntry): boolean =>
      this.status !== 'left' &&
      (kind === 'request' ? this.requestHandlers.has(type) : this.eventHandlers.has(type));
    const departed: VisiblePeer[] = [];
    this.runDelivery(() => {
      for (const entry of this.unhandled.extract(hasHandler)) {
        const sender = this.peers.get(entry.peer.id) ?? entry.peer;
        if (!this.peers.has(sender.id)) {
          departed.push(sender);
          this.peers.set(sender.id, sender);
          this.emitEvent('enter', sender);
        }
        entry.deliver(sender);
      }
      for (const peer of departed) {
        this.peers.delete(peer.id);
        this.emitEvent('leave', peer, { reason: this.leaveReasons.get(peer) });
      }
    });
  }

  private warnOfUnhandledMessage(type: string): void {
    if (this.status === 'left' || this.warnedTypes.has(type) || this.warnedTypes.size >= MAX_WARNED_TYPES)
      return;
    this.warnedTypes.add(type);
    this.platform.warn(
      `A message of type ${JSON.stringify(type)} was discarded, because it has no handler. Call onAOIEvent() ` +
        `for that type within ${BUFFERING_PERIOD_MS / 1000} s of joining, and keep it subscribed.`,
    );
  }

  private emitEvent(type: string, peer: VisiblePeer | undefined, details?: object): void {
    if (peer) this.runDelivery(() => this.eventHandlers.deliver(type, { type, peer, ...details }));
  }

  private runDelivery<Result>(deliver: () => Result): Result {
    this.depth++;
    try {
      return deliver();
    } finally {
      this.depth--;
      this.closeIfLeft();
    }
  }

  /** Raises `leave` for every peer. If a handler called `leave()`, the other handlers first get its event. */
  private closeIfLeft(): void {
    if (this.status !== 'left' || this.depth > 0 || this.isClosed) return;
    this.isClosed = true;
    this.unhandled.close();
    for (const id of this.peers.keys()) this.listener.leave(id, 'quit');
    this.eventHandlers.clear();
    this.requestHandlers.clear();
  }
}
