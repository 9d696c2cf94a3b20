/**
 * Keeps the local player's event region in the index, and queries the entities that it overlaps. After a move,
 * only the newly covered strips are queried, since owners send updates for the rest.
 */
import { AoicastError, encode, type PeerId } from '@aoicast/base';
import { intersectsBox, type Box, type IndexEntry } from '@aoicast/spatial';
import type { EntityContext } from '../entity-context.ts';
import { interest, splitIntoBatches, type Interest, type InterestUpdate } from '../entity-rpc.ts';
import { ignoreNetworkErrors } from '../ignore-network-errors.ts';
import { RESPONSE_TIMEOUT_MS } from '../limits.ts';
import { EventRegion, getUncoveredStrips } from './event-region.ts';
import { flattenBox, getInterestBox, INTEREST_REFRESH_MS, INTEREST_TTL_MS } from './player-index.ts';

const RETRY_DELAY_MS = 1000;
const QUERY_OPTIONS = { timeoutMs: 8000 };

/** Receives the local event region and the index entries in it. `ReplicationReceiver` implements it. */
interface InterestConsumer {
  setRegion(region: Box): void;
  handleIndexEntries(
    boxes: readonly Box[],
    entries: readonly IndexEntry[],
    startMs: number,
  ): Map<PeerId, string[]>;
  countMoving(): number;
}

/** The local player is also a target of the local peer's own entities. `ReplicationSender` implements it. */
interface LocalSender {
  handleInterestUpdate(peerId: PeerId, interestUpdate: InterestUpdate): void;
}

export class InterestManager {
  private readonly context: EntityContext;
  private readonly receiver: InterestConsumer;
  private readonly sender: LocalSender;
  isFindable: boolean;
  private readonly region: EventRegion;
  private interest: Interest;
  /** The area that has been continuously registered since it was queried. */
  private coveredBox: Box | undefined;
  private isBusy = false;
  private hasStopped = false;
  private refreshAtMs = 0;
  private retryAtMs = 0;
  private registrationMs = 0;
  private overlapCount = 0;

  constructor(context: EntityContext, receiver: InterestConsumer, sender: LocalSender, isFindable: boolean) {
    this.context = context;
    this.receiver = receiver;
    this.sender = sender;
    this.isFindable = isFindable;
    this.region = new EventRegion(context.world.position, context.getTimeMs(), context.aoiRadius);
    this.interest = this.updateInterest(context.getTimeMs());
  }

  buildInterestUpdate(missing: string[] = []): InterestUpdate {
    return { interest: this.interest, position: this.context.world.position, missing };
  }

  /** Subscribes to the updates of `owner`, and requests full updates for `missing`. */
  sendInterestUpdate(owner: PeerId, missing: string[]): void {
    for (const ids of missing.length > 0 ? splitIntoBatches(missing) : [[]])
      void ignoreNetworkErrors(
        this.context.rpc.interestUpdate.sendRequest(owner, this.buildInterestUpdate(ids), {
          timeoutMs: 3 * RESPONSE_TIMEOUT_MS,
        }),
      );
  }

  tick(nowMs: number): void {
    if (this.isBusy || this.hasStopped || nowMs < this.retryAtMs) return;
    const isDue =
      !this.coveredBox || nowMs >= this.refreshAtMs || this.isFindable !== this.interest.isFindable;
    if (isDue || this.region.needsRecentre(this.context.world.position)) void this.register(nowMs);
  }

  async leave(): Promise<void> {
    this.hasStopped = true;
    await ignoreNetworkErrors(this.context.players.remove(this.context.localPeerId));
  }

  private updateInterest(atMs: number): Interest {
    const { context, region, isFindable } = this;
    this.interest = {
      centre: region.centre,
      halfWidth: context.aoiRadius + region.halfWidth,
      atMs,
      isFindable,
    };
    this.receiver.setRegion(getInterestBox(this.interest, context));
    this.sender.handleInterestUpdate(context.localPeerId, this.buildInterestUpdate());
    return this.interest;
  }

  private async register(startMs: number): Promise<void> {
    const { context, overlapCount, registrationMs, coveredBox } = this;
    this.isBusy = true;
    this.region.recentre(context.world.position, startMs, {
      overlapCount,
      registrationMs,
      load: context.port.load,
    });
    const box = getInterestBox(this.updateInterest(startMs), context);
    const isDisjoint = !coveredBox || !intersectsBox(coveredBox, box);
    const isFullQuery = isDisjoint || startMs >= this.refreshAtMs;
    try {
      // After a join or a teleport no entity is visible, so a first query does not wait for the put.
      const initialQuery = isDisjoint && ignoreNetworkErrors(this.queryEntities([box]));
      const data = encode(interest, this.interest);
      await context.players.put({
        id: context.localPeerId,
        box: flattenBox(box),
        data,
        shared: false,
        ttlMs: INTEREST_TTL_MS,
      });
      await initialQuery;
      // Insert, then query: an entity that registers concurrently either finds this entry or is found by this
      // query.
      await this.queryEntities(isFullQuery ? [box] : getUncoveredStrips(coveredBox, box));
      if (isFullQuery) this.refreshAtMs = startMs + INTEREST_REFRESH_MS * (1 - context.port.random() / 4);
      this.coveredBox = box;
      this.registrationMs = isDisjoint ? 0 : context.getTimeMs() - startMs;
    } catch (error) {
      if (!(error instanceof AoicastError)) throw error;
      this.coveredBox = undefined;
      this.retryAtMs = context.getTimeMs() + RETRY_DELAY_MS;
      this.hasStopped ||= error.code === 'bounds-mismatch' || error.code === 'left';
      if (error.code === 'bounds-mismatch') context.port.reportError(error);
    }
    this.isBusy = false;
  }

  private async queryEntities(boxes: Box[]): Promise<void> {
    const { context, receiver } = this;
    const startMs = context.getTimeMs();
    const entries = (await Promise.all(boxes.map((box) => context.regions.query(box, QUERY_OPTIONS)))).flat();
    for (const [owner, missing] of receiver.handleIndexEntries(boxes, entries, startMs))
      this.sendInterestUpdate(owner, missing);
    this.overlapCount = receiver.countMoving();
  }
}
