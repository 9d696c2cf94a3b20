/** One admitted peer: its registration, its credentials, and its rate limits. */
import type { PeerId } from '@aoicast/base';
import {
  issueTicket,
  MAX_SERVICES,
  type Contact,
  type Credentials,
  type PositionReport,
} from '@aoicast/core';
import type { ClientSocket, MatchmakerContext, SignalOutcome } from './context.ts';
import type { AuthenticatedPeer } from './join-validation.ts';
import { getMaxDistance } from './position-quadtree.ts';
import { KeyedRateLimiter, StrictTokenBucket } from './rate-limiter.ts';
import { getWorldKey, type PeerRegistration, type SignalSink, type WorldIndex } from './world-registry.ts';

const TICKET_LIFETIME_MS = 24 * 60 * 60 * 1000;
/** The cost of relaying beyond the data, so that empty signals are limited too. */
const SIGNAL_OVERHEAD_BYTES = 100;
const MAX_TRACKED_RECIPIENTS = 256;

export class JoinedPeer {
  private readonly peer: AuthenticatedPeer;
  private readonly socket: ClientSocket;
  private readonly context: MatchmakerContext;
  private readonly world: WorldIndex;
  private readonly registration: PeerRegistration;
  private contactIds: PeerId[] = [];
  private renewAtMs = 0;
  private readonly searches: StrictTokenBucket;
  private readonly signalBytes: StrictTokenBucket;
  private readonly signalBytesByRecipient: KeyedRateLimiter;

  constructor(
    peer: AuthenticatedPeer,
    { x, y, speed }: PositionReport,
    sink: SignalSink,
    socket: ClientSocket,
    context: MatchmakerContext,
  ) {
    this.peer = peer;
    this.socket = socket;
    this.context = context;
    const { limits } = context;
    this.searches = new StrictTokenBucket(limits.searches);
    this.signalBytes = new StrictTokenBucket(limits.signalBytes);
    this.signalBytesByRecipient = new KeyedRateLimiter(limits.signalBytesPerPair, MAX_TRACKED_RECIPIENTS);

    const nowMs = context.nowMs();
    // Later than the socket that it replaces, even if that one's node has a clock that runs ahead.
    const replaced = context.registry.find(peer.settings)?.registrations.get(peer.id);
    const sinceMs = Math.max(nowMs, (replaced?.sinceMs ?? -Infinity) + 1);
    this.registration = { id: peer.id, x, y, speed, atMs: nowMs, sinceMs, sink };
    this.world = context.registry.register(peer.settings, this.registration);
    context.cluster?.publish(peer.settings, this.registration);
    this.emitEvent('joined');
  }

  get aoiRadius(): number {
    return this.peer.settings.aoiRadius;
  }

  get needsCredentials(): boolean {
    return this.context.nowMs() >= this.renewAtMs;
  }

  async issueCredentials(): Promise<Credentials> {
    const { signer, iceLifetimeMs = Infinity } = this.context;
    const nowMs = this.context.nowMs();
    this.renewAtMs = nowMs + Math.min(TICKET_LIFETIME_MS, iceLifetimeMs) / 2;
    const ticket = { ...this.peer, expiresAtMs: nowMs + TICKET_LIFETIME_MS };
    return {
      ticket: (await issueTicket(ticket, getWorldKey(this.peer.settings), signer)).toBase64(),
      serverKey: signer.signingKey.toBase64(),
      iceServers: this.socket.iceServers?.(this.peer.id) ?? [],
    };
  }

  move(report: PositionReport): void {
    this.world.tree.move(this.registration, report, this.context.nowMs());
    this.context.cluster?.publish(this.peer.settings, this.registration);
  }

  findContacts(): Contact[] {
    const nowMs = this.context.nowMs();
    const contacts = this.searches.tryConsume(1, nowMs)
      ? this.world.selectContacts(this.registration, nowMs, this.context.random)
      : this.contactIds.flatMap((id) => this.world.registrations.get(id) ?? []);
    this.contactIds = contacts.map(({ id }) => id);
    return contacts.map((contact) => ({
      id: contact.id,
      within: roundUp(getMaxDistance(contact, this.registration, nowMs)),
    }));
  }

  /** Services are never closed, so names are only added. Returns the bootstrap peers of each. */
  registerServices(names: string[]): PeerId[][] {
    const { registration, world, context } = this;
    const running = new Map(registration.services);
    for (const name of names) {
      if (!running.has(name) && running.size < MAX_SERVICES)
        running.set(name, world.getServiceTimestamp(name, context.nowMs()));
    }
    if (running.size > (registration.services?.length ?? 0)) {
      world.unregisterServices(registration);
      registration.services = [...running];
      world.registerServices(registration);
      context.cluster?.publish(this.peer.settings, registration);
    }
    return names.map((name) => (running.has(name) ? world.getBootstrapPeers(name) : []));
  }

  relaySignal(to: PeerId, data: string): SignalOutcome {
    const nowMs = this.context.nowMs();
    const bytes = data.length + SIGNAL_OVERHEAD_BYTES;
    const recipient = this.world.registrations.get(to);
    if (!recipient || recipient === this.registration) return 'unknown-peer';
    const isWithinLimits =
      this.signalBytesByRecipient.tryConsume(to, bytes, nowMs) &&
      this.signalBytes.tryConsume(bytes, nowMs) &&
      (this.socket.tryConsumeSignalBytes?.(bytes) ?? true);
    if (!isWithinLimits) return 'over-budget';
    recipient.sink.deliver(data);
    return 'relayed';
  }

  leave(): void {
    this.context.registry.unregister(this.world, this.registration);
    this.context.cluster?.unpublish(this.peer.settings, this.registration);
    this.emitEvent('left');
  }

  private emitEvent(type: 'joined' | 'left'): void {
    const { id, user, settings } = this.peer;
    this.context.onEvent?.({ type, peerId: id, world: settings.name, user });
  }
}

/** To three digits, which keeps responses short; and finite, which JSON needs. */
function roundUp(value: number): number {
  const rounded = Number(value.toPrecision(3));
  if (rounded >= value) return Math.min(rounded, Number.MAX_VALUE);
  const lastDigit = 10 ** (Math.floor(Math.log10(rounded)) - 2);
  return Number((rounded + lastDigit).toPrecision(3));
}
