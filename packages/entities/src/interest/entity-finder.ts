/**
 * World-wide searches. The index supplies the ids, the records name their owners, and the owners supply the
 * state.
 */
import { AoicastError, BoundedMap, extrapolatePosition, type PeerId, type Position } from '@aoicast/base';
import { intersectsBox, type Box, type IndexEntry } from '@aoicast/spatial';
import pLimit from 'p-limit';
import type { EntityContext } from '../entity-context.ts';
import { entityIndexEntryCodec, splitIntoBatches } from '../entity-rpc.ts';
import { ignoreNetworkErrors } from '../ignore-network-errors.ts';
import { MAX_REPLICAS, RESPONSE_TIMEOUT_MS } from '../limits.ts';
import { getRecordVersion, type EntityRecord, type RecordVersion } from '../records/entity-record.ts';
import { decodeState } from '../records/field-codecs.ts';
import { verifyStateSigner } from '../records/owner-signature.ts';
import type { FoundEntity, FoundPlayer } from '../types.ts';
import { clampToBox } from './event-region.ts';
import { decodeEntryData, flattenBox, readInterest } from './player-index.ts';

const CONCURRENT_REQUESTS = 128;

export class EntityFinder {
  private readonly context: EntityContext;
  /** The owners named by records, so that a repeated search reads no record again. */
  private readonly ownerCache = new BoundedMap<string, RecordVersion>(MAX_REPLICAS);
  private readonly limit = pLimit(CONCURRENT_REQUESTS);

  constructor(context: EntityContext) {
    this.context = context;
  }

  async find(box: Box): Promise<FoundEntity[]> {
    const entries = await this.context.regions.query(box);
    const idsByOwner = new Map<PeerId, string[]>();
    const sleeping = await Promise.all(
      entries.map(async (entry) => {
        const { id } = entry;
        let { writer: owner } = entry;
        if (!this.hasCachedOwner(entry)) {
          const record = await this.readLiveRecord(id);
          if (!record) return [];
          const found = record.leaseUntilMs === undefined ? await this.describeFromRecord(id, record) : [];
          if (found.length > 0) return found;
          ({ owner } = record);
        }
        if (!idsByOwner.has(owner)) idsByOwner.set(owner, []);
        idsByOwner.get(owner)?.push(id);
        return [];
      }),
    );
    const ownerQueries = [...idsByOwner].flatMap(([owner, ids]) =>
      splitIntoBatches(ids).map((batch) => this.describeFromOwner(owner, batch)),
    );
    return [...sleeping, ...(await Promise.all(ownerQueries))]
      .flat()
      .filter(({ position }) => isInBox(this.context, box, position))
      .sort((a, b) => (a.id < b.id ? -1 : 1));
  }

  private hasCachedOwner(entry: IndexEntry): boolean {
    const cached = this.ownerCache.get(entry.id);
    return (
      cached?.owner === entry.writer &&
      cached.epoch === decodeEntryData(entityIndexEntryCodec, entry, this.context.port)?.epoch
    );
  }

  /** Resolves to undefined if the entity does not exist or has ended. */
  private async readLiveRecord(id: string): Promise<EntityRecord | undefined> {
    const record = await this.limit(() => this.context.recordTable.read(id));
    this.ownerCache.delete(id);
    if (!record || record.tombstone) return undefined;
    this.ownerCache.set(id, getRecordVersion(record));

    return record;
  }

  /** Resolves to an empty array if the state's signature is invalid. */
  private async describeFromRecord(id: string, record: EntityRecord | undefined): Promise<FoundEntity[]> {
    if (!record) return [];
    const author = await verifyStateSigner(this.context.port, id, record);
    if (!author) return [];
    return [
      {
        id,
        kind: record.kind,
        position: record.position,
        state: decodeState(record.state),
        owner: author.owner,
      },
    ];
  }

  private async describeFromOwner(owner: PeerId, ids: string[]): Promise<FoundEntity[]> {
    const { rpc, getTimeMs } = this.context;
    const updates = await this.limit(() =>
      ignoreNetworkErrors(rpc.describeEntities.sendRequest(owner, ids, { timeoutMs: RESPONSE_TIMEOUT_MS })),
    );
    const found = ids.map(async (id): Promise<FoundEntity[]> => {
      const update = updates?.find((each) => each.id === id);
      if (update?.type === 'removed') return [];
      if (update?.type !== 'visible' || !update.details)
        return this.describeFromRecord(id, await this.readLiveRecord(id));
      const { kind, state } = update.details;
      return [
        {
          id,
          kind,
          position: extrapolatePosition(update.motion, getTimeMs()),
          state: decodeState(state),
          owner,
        },
      ];
    });
    return (await Promise.all(found)).flat();
  }
}

export async function findPlayers(context: EntityContext, box: Box): Promise<FoundPlayer[]> {
  return (await context.players.query(flattenBox(box))).flatMap((entry) => {
    const interest = readInterest(entry, context.port);
    return interest?.isFindable && isInBox(context, box, interest.centre)
      ? [{ id: entry.writer, position: interest.centre }]
      : [];
  });
}

export async function findPlayer({ players, rpc }: EntityContext, id: PeerId): Promise<Position | undefined> {
  if (!(await players.get(id))) return undefined;
  try {
    return await rpc.locatePlayer.sendRequest(id, undefined, { timeoutMs: 3 * RESPONSE_TIMEOUT_MS });
  } catch (error) {
    if (error instanceof AoicastError && error.code !== 'left') return undefined;
    throw error;
  }
}

function isInBox({ bounds }: EntityContext, box: Box, position: Position): boolean {
  const point = clampToBox(bounds, position);
  return intersectsBox(box, { min: point, max: point });
}
