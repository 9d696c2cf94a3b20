/** The `ServicePort` of one service. */
import { AoicastError, assertKnownOptions, derivePeerId, type PeerId } from '@aoicast/base';
import type { DropReason } from '../metrics/stats.ts';
import type { PeerTable } from '../multicast/peer-table.ts';
import type { Overlay } from '../overlay/overlay.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import type { Link } from '../transport/link.ts';
import { SIGNATURE_BYTES } from '../wire/keys.ts';
import { encodePeerMessage } from '../wire/peer-message.ts';
import { readTicket } from '../wire/ticket.ts';
import {
  MAX_SERVICE_LINKS,
  MAX_SERVICE_MESSAGE_BYTES,
  type Member,
  type Neighbour,
  type ServicePort,
} from './service.ts';
import { ServicePacer } from './service-pacer.ts';

const REFRESH_GAP_MS = 1000;
const SEND_OPTIONS = ['reliable', 'lazy'];

export interface PortHost {
  readonly overlay: Overlay;
  readonly peers: PeerTable;
  /** For each neighbour that a service has sent to. */
  readonly pacers: Map<PeerId, ServicePacer>;
  getLink(peerId: PeerId): Link | undefined;
  handleSignal(signal: Uint8Array): void;
}

export class Port implements ServicePort {
  private readonly context: PeerContext;
  private readonly name: string;
  private readonly host: PortHost;
  readonly id: PeerId;
  readonly neighbours = new Map<PeerId, Neighbour>();
  requestedPeers: readonly PeerId[] = [];
  private refreshedAtMs = -Infinity;

  constructor(context: PeerContext, name: string, host: PortHost) {
    this.context = context;
    this.name = name;
    this.host = host;
    this.id = context.id;
  }

  get isArriving(): boolean {
    return this.host.overlay.convergence.isPending;
  }

  get isHidden(): boolean {
    return this.context.platform.isHidden?.() ?? false;
  }

  get load(): number {
    return this.context.meter.sentPerSecond / this.context.settings.maxUploadBytesPerSecond;
  }

  /** Tells the neighbour that this service runs here. */
  announceService(link: Link): void {
    link.sendMessage(encodePeerMessage({ kind: 'service', name: this.name, data: undefined }), 'paced');
  }

  /** Returns whether the peer is a new neighbour. It may have opened the service after the first announcement. */
  addNeighbour(link: Link): boolean {
    const { peerId } = link;
    if (this.neighbours.has(peerId)) return false;
    const { pacers } = this.host;
    const getBestLink = (): Link => this.host.getLink(peerId) ?? link;
    this.neighbours.set(peerId, {
      peerId,
      get rttMs() {
        return getBestLink().rttMs;
      },
      get doubtful() {
        return getBestLink().isDegraded;
      },
      get bufferedBytes() {
        return getBestLink().bufferedBytes + (pacers.get(peerId)?.queuedBytes ?? 0);
      },
    });
    this.announceService(link);
    return true;
  }

  nowMs(): number {
    return this.context.platform.nowMs();
  }

  random(): number {
    return this.context.platform.random();
  }

  send(to: PeerId, data: Uint8Array, options: { reliable?: boolean; lazy?: boolean } = {}): boolean {
    assertKnownOptions('port.send()', options, SEND_OPTIONS);
    const { reliable = true, lazy = false } = options;
    if (data.length > MAX_SERVICE_MESSAGE_BYTES) {
      throw new AoicastError(
        'too-large',
        `A message of '${this.name}' has ${data.length} bytes. Split it into parts of at most ${MAX_SERVICE_MESSAGE_BYTES}.`,
      );
    }
    const link = this.neighbours.has(to) && this.host.getLink(to);
    if (!link) return false;
    const encoded = encodePeerMessage({ kind: 'service', name: this.name, data });
    const pacer = this.host.pacers.get(to) ?? new ServicePacer();
    this.host.pacers.set(to, pacer);
    const isQueued = pacer.add(encoded, reliable ? (lazy ? 'paced' : 'now') : lazy ? 'paced-once' : 'once');
    if (!isQueued) this.drop('over-limit');
    pacer.flush(link, this.nowMs());
    return isQueued;
  }

  hold(peerIds: readonly PeerId[]): void {
    this.requestedPeers = peerIds.slice(0, MAX_SERVICE_LINKS);
  }

  takeSignal(signal: Uint8Array): void {
    this.host.handleSignal(signal);
  }

  acquaintances(): PeerId[] {
    const { overlay, peers } = this.host;
    const nowMs = this.nowMs();
    const tracked = peers.others.filter((peer) => peer.signedState && peer.isAlive(nowMs));
    const ids = new Set([...overlay.server.contacts, ...tracked].map(({ id }) => id));
    return [...ids].filter((id) => !this.host.getLink(id));
  }

  seniors(): readonly PeerId[] | undefined {
    return this.host.overlay.server.bootstrapPeers.get(this.name);
  }

  refreshSeniors(): void {
    if (this.nowMs() - this.refreshedAtMs < REFRESH_GAP_MS) return;
    this.refreshedAtMs = this.nowMs();
    this.host.overlay.server.requestBootstrapPeers(this.name);
  }

  ticket(): Uint8Array {
    return this.host.overlay.server.ticket ?? new Uint8Array();
  }

  async identify(ticket: Uint8Array): Promise<Member | undefined> {
    const { signatures, identity } = this.context;
    if (!(await signatures.isIssued(ticket))) return undefined;
    const { signingKey, encryptionKey, user } = readTicket(ticket.slice());
    return {
      id: derivePeerId(signingKey),
      user,
      verify: async (signed) =>
        (await this.verify(signed, signingKey)) ? signed.subarray(0, -SIGNATURE_BYTES) : undefined,
      cipher: () => identity.deriveCipher(encryptionKey),
    };
  }

  sign(message: Uint8Array): Promise<Uint8Array> {
    return this.context.signatures.signUnordered(`service ${this.name}`, message);
  }

  verify(signed: Uint8Array, signingKey: Uint8Array): Promise<boolean> {
    return this.context.signatures.verify(`service ${this.name}`, signed, signingKey);
  }

  drop(reason: DropReason): void {
    this.context.meter.drop(reason);
  }

  reportError(error: unknown): void {
    this.context.platform.reportError(error);
  }
}
