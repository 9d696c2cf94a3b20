/** The set of open links. */
import type { PeerId } from '@aoicast/base';
import type { PeerContext } from '../runtime/peer-context.ts';
import type { Connection } from '../runtime/platform.ts';
import { Link } from './link.ts';

export interface LinkObserver {
  onOpened(link: Link): void;
  onPacket(link: Link, bytes: Uint8Array): void;
  onClosed(link: Link): void;
}

export class LinkSet {
  private readonly context: PeerContext;
  readonly observer: LinkObserver;
  /** Whether these are services' links rather than the game's. */
  readonly areServiceLinks: boolean;
  /** Copy-on-write, so that a link may close during a loop over it. */
  all: readonly Link[] = [];
  private readonly byPeer = new Map<PeerId, Link>();
  private readonly byIndex: (Link | undefined)[] = [];
  private readonly closing = new Set<Promise<void>>();

  constructor(context: PeerContext, observer: LinkObserver, areServiceLinks = false) {
    this.context = context;
    this.observer = observer;
    this.areServiceLinks = areServiceLinks;
  }

  get(peerId: PeerId): Link | undefined {
    return this.byPeer.get(peerId);
  }

  open(peerId: PeerId, connection: Connection, dialledAtMs: number): Link {
    const freeIndex = this.byIndex.indexOf(undefined);
    const link = new Link(
      this.context,
      peerId,
      freeIndex < 0 ? this.byIndex.length : freeIndex,
      connection,
      dialledAtMs,
      this.areServiceLinks,
    );
    this.byIndex[link.index] = link;
    this.byPeer.set(peerId, link);
    this.all = [...this.all, link];
    this.observer.onOpened(link);
    return link;
  }

  tick(nowMs: number): void {
    for (const link of this.all) {
      const isAlive = link.tick(nowMs);
      if (link.abuseDetector.isAbusive) {
        this.context.banList.add(link.peerId, nowMs);
        this.context.meter.drop('offender');
      }
      if (!isAlive || this.context.banList.has(link.peerId, nowMs)) this.close(link);
    }
  }

  close(link: Link): void {
    if (this.byIndex[link.index] !== link) return;
    this.byIndex[link.index] = undefined;
    this.byPeer.delete(link.peerId);
    this.all = this.all.filter((other) => other !== link);
    this.release(link.connection);
    this.observer.onClosed(link);
  }

  /** Closes a connection, open or not, and tracks it until it is released. */
  release(connection: Connection): void {
    const closePromise = connection.close().finally(() => this.closing.delete(closePromise));
    this.closing.add(closePromise);
  }

  async closeAll(): Promise<void> {
    for (const link of this.all) this.close(link);
    await Promise.all(this.closing);
  }
}
