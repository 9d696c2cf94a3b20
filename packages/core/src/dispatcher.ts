/** Decodes the packets that arrive on links, and passes each record to its component. */
import type { AoiMulticast } from './multicast/aoi-multicast.ts';
import type { Overlay } from './overlay/overlay.ts';
import type { PeerContext } from './runtime/peer-context.ts';
import type { ServiceHost } from './services/service-host.ts';
import type { Link } from './transport/link.ts';
import type { SignalPath } from './transport/signaller.ts';
import type { UnicastTransport } from './unicast/unicast-transport.ts';
import { readPacket, SELF_ALIAS, type LinkRecord } from './wire/packet.ts';
import type { PeerMessage, RoutedMessage } from './wire/peer-message.ts';
import { isForServices } from './wire/signal.ts';

export class Dispatcher {
  private readonly context: PeerContext;
  private readonly multicast: AoiMulticast;
  private readonly overlay: Overlay;
  private readonly unicast: UnicastTransport;
  private readonly services: ServiceHost;
  private readonly onNeighbourIdentified: () => void;
  /** The leave message has been sent, and only the services still run, to hand over. */
  isLeaving = false;

  constructor(
    context: PeerContext,
    multicast: AoiMulticast,
    overlay: Overlay,
    unicast: UnicastTransport,
    services: ServiceHost,
    onNeighbourIdentified: () => void,
  ) {
    this.context = context;
    this.multicast = multicast;
    this.overlay = overlay;
    this.unicast = unicast;
    this.services = services;
    this.onNeighbourIdentified = onNeighbourIdentified;
  }

  receive(link: Link, bytes: Uint8Array, nowMs: number): void {
    const { meter, clock } = this.context;
    const { abuseDetector } = link;
    meter.recordReceived(bytes.length);
    if (abuseDetector.isAbusive) return;
    const packet = meter.decode((input) => readPacket(input, clock.getTimeMs(nowMs)), bytes);
    if (!packet) return abuseDetector.recordMalformedPacket(nowMs);
    const isLate = packet.header && !link.acceptFrame(packet.header, nowMs);
    if (isLate) meter.drop('late-frame');
    // Unicast data that is accepted or forwarded is exempt from the link's work limit.
    const unicastBytes = isLate ? 0 : this.handleRecords(link, packet.records, nowMs);
    abuseDetector.recordPacket(bytes.length - unicastBytes, packet.records.length, nowMs);
  }

  /** Returns the bytes of unicast data that were accepted or forwarded. */
  private handleRecords(link: Link, records: LinkRecord[], nowMs: number): number {
    const acceptsGameTraffic = !link.isServiceLink && !this.isLeaving;
    let unicastBytes = 0;
    for (const record of records) {
      if (record.kind !== 'message') {
        if (acceptsGameTraffic) this.handleRecord(link, record, nowMs);
        continue;
      }
      const { message, bytes } = record;
      if (message.kind === 'leave' && message.origin === link.peerId) {
        link.hasQuit = link.isDrainingRemotely = true;
        link.mayResume = message.mayResume;
      }
      if (message.kind === 'service') this.services.receive(link, message);
      else if (!acceptsGameTraffic) continue;
      else if (message.kind !== 'routed' || message.contents !== 'unicast')
        this.handleMessage(link, message, bytes, nowMs);
      else if (this.handleRoutedMessage(link, message, nowMs)) unicastBytes += bytes.length;
    }
    return unicastBytes;
  }

  handleSignal(signal: Uint8Array, path: SignalPath): void {
    if (!isForServices(signal)) this.overlay.dialer.receive(signal, path);
    else if (!this.services.isEmpty) this.services.serviceLinks.dialer.receive(signal, path);
  }

  private handleRecord(link: Link, record: Exclude<LinkRecord, { kind: 'message' }>, nowMs: number): void {
    const { parentSelector, advertiser } = this.multicast;
    switch (record.kind) {
      case 'route-update':
        if (record.shortId !== undefined && record.alias === SELF_ALIAS) this.onNeighbourIdentified();
        return parentSelector.handleRouteUpdate(link, record, nowMs);
      case 'withdraw':
        return parentSelector.handleWithdrawal(link, record.alias, nowMs);
      case 'subscribe':
        return advertiser.handleSubscribe(link, record);
      case 'unsubscribe':
        return advertiser.handleUnsubscribe(link, record.alias);
      case 'digest':
        return this.multicast.consistencyChecker.handleDigest(link, record, nowMs);
    }
  }

  private handleMessage(link: Link, message: PeerMessage, bytes: Uint8Array, nowMs: number): void {
    const { states, events, consistencyChecker, signedHeartbeats } = this.multicast;
    if (isControlMessage(message) && !link.abuseDetector.tryAcceptControlMessage(nowMs))
      return this.context.meter.drop('over-limit');
    switch (message.kind) {
      case 'state':
        return states.receive(link, message);
      case 'leave':
        this.multicast.watch(message.origin);
        return states.receiveLeave(link, message, bytes);
      case 'event':
        this.multicast.watch(message.origin);
        return events.receive(link, message, bytes);
      case 'nack':
        return events.handleNack(link, message);
      case 'mismatch':
        return consistencyChecker.handleMismatch(link, message, nowMs);
      case 'signed-heartbeat':
        return signedHeartbeats.receive(link, message, bytes);
      case 'lookup':
        return this.overlay.discovery.handleLookup(link, message);
      case 'routed':
        this.handleRoutedMessage(link, message, nowMs);
    }
  }

  /** Returns false if it is dropped here. */
  private handleRoutedMessage(link: Link, routed: RoutedMessage, nowMs: number): boolean {
    const { router, discovery } = this.overlay;
    const { contents, from, to, body } = routed;
    router.recordReversePath(from, link);
    if (to !== this.context.id) return router.relay(link, routed);
    if (contents === 'unicast') return this.unicast.receive(from, body);
    if (contents === 'signal') this.handleSignal(body, 'overlay');
    else discovery.handleLookupResponse(from, nowMs);
    return true;
  }
}

function isControlMessage(message: PeerMessage): boolean {
  return message.kind === 'routed'
    ? message.contents !== 'unicast'
    : message.kind === 'lookup' || message.kind === 'mismatch';
}
