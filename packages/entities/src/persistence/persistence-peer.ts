/**
 * The peer behind `aoicast keep`: it reads everything that the world stores, and restores what the world has
 * lost. It defines no kinds, so it runs no entity. A restored entity is an orphan, which the first player with
 * its kind adopts.
 */
import { AoicastError, codec, type PeerId, type Position } from '@aoicast/base';
import type { Dht, Table } from '@aoicast/dht';
import {
  getOrOpenQuadtrees,
  INDEX_NAMESPACE,
  QuadtreeStore,
  type Box,
  type IndexEntry,
  type Namespace,
} from '@aoicast/spatial';
import pLimit from 'p-limit';
import { defineEntityRpc, entityIndexEntryCodec } from '../entity-rpc.ts';
import { clampToBox } from '../interest/event-region.ts';
import { getLastCommittedVersion, verifyNewerBackup } from '../ownership/backup-recovery.ts';
import { BackupStore } from '../ownership/backup-store.ts';
import { OwnerFailureDetector } from '../ownership/owner-failure-detector.ts';
import { getIdReusableAtMs, type EntityRecord } from '../records/entity-record.ts';
import { EMPTY_STATE } from '../records/field-codecs.ts';
import {
  buildStateSigningInput,
  hasSameSignedFields,
  signAsOwner,
  verifyStateSigner,
} from '../records/owner-signature.ts';
import { MIN_TOMBSTONE_MS } from '../records/record-operations.ts';
import { openRegionIndex, REGIONS_NAMESPACE, type RecordTable } from '../records/record-table.ts';
import type { AnyWorld } from '../types.ts';

/**
 * Sentinel rows are spread over the ring. A world that has all of them was restored from this snapshot, and is
 * intact.
 */
const SENTINEL_COUNT = 16;
/** For this long a world retains tombstones, and so rejects the restoration of what was removed. */
const TOMBSTONE_WINDOW_MS = MIN_TOMBSTONE_MS - 10_000;
const CONCURRENT_WRITES = 64;

interface SavedEntity {
  id: string;
  kind: string;
  forgetAfterMs?: number;
}

export interface LivingEntity extends SavedEntity {
  position: Position;
  state: Uint8Array;
}

export interface TakenEntity extends SavedEntity {
  by?: PeerId;
  atMs: number;
}

/** A part is undefined while no peer has opened it. */
export interface WorldSnapshot {
  index?: { bounds: Box; items: IndexEntry[] };
  entities?: { bounds: Box; living: LivingEntity[]; taken: TakenEntity[] };
}

export class PersistencePeer {
  private readonly world: AnyWorld;
  private readonly name: string;
  private snapshot: WorldSnapshot;
  /**
   * How many saved ids the last update found in use in a world that started without them. The world's versions
   * win.
   */
  displacedCount = 0;
  private readonly dht: Dht;
  private readonly quadtrees: QuadtreeStore;
  private readonly recordTable: RecordTable;
  private readonly backupStore: BackupStore;
  private readonly sentinelTable: Table<boolean, void, void>;
  private readonly limitWrites = pLimit(CONCURRENT_WRITES);
  private index: { bounds: Box; namespace: Namespace } | undefined;
  private regions: { bounds: Box; namespace: Namespace } | undefined;
  private readAtMs = -Infinity;

  /** `name` identifies the snapshot across restarts. */
  constructor(world: AnyWorld, name: string, snapshot: WorldSnapshot) {
    this.world = world;
    this.name = name;
    this.snapshot = snapshot;
    this.quadtrees = getOrOpenQuadtrees(world);
    const dht = (this.dht = this.quadtrees.dht);
    const getTimeMs = (): number => Math.round(world.now());
    this.backupStore = new BackupStore(getTimeMs);
    const rpc = defineEntityRpc(dht, {
      adopt: () => 'unsupported',
      probeOwner: (ids) => ids,
      notifyConflict: () => {},
      ...this.backupStore.handlers,
    });
    this.recordTable = new OwnerFailureDetector(dht, rpc, getTimeMs).recordTable;
    this.sentinelTable = dht.defineTable({
      name: 'km',
      value: codec.boolean,
      operation: codec.nothing,
      result: codec.nothing,
      apply: () => ({ result: undefined, value: true }),
    });
  }

  /**
   * Restores whatever the previous snapshot had that the world has lost, and then resolves to a new snapshot.
   * So an empty world, or one side of a partition, never replaces a complete one. Rejects rather than return a
   * partial result.
   */
  async update(): Promise<WorldSnapshot> {
    await this.openNamespaces();
    const startMs = this.world.now();
    let snapshot = await this.readSnapshot();
    const isRecent = this.world.now() - this.readAtMs < TOMBSTONE_WINDOW_MS;
    const sentinelKeys = Array.from({ length: SENTINEL_COUNT }, (_, i) => `${this.name} ${i}`);
    // After a long absence from an intact world, whatever it lacks was removed, not lost.
    const isWorldIntact =
      !isRecent &&
      (await Promise.all(sentinelKeys.map((key) => this.sentinelTable.read(key)))).every(Boolean);
    const repairs = this.planRepairs(snapshot, isWorldIntact);
    this.displacedCount = isRecent || isWorldIntact ? 0 : countSharedIds(this.snapshot, snapshot);
    const results = await Promise.allSettled(repairs.map((repair) => this.limitWrites(repair)));
    for (const result of results) if (result.status === 'rejected') throw result.reason;
    if (!isRecent) await Promise.all(sentinelKeys.map((key) => this.sentinelTable.apply(key)));
    if (repairs.length > 0) snapshot = await this.readSnapshot();
    this.readAtMs = startMs;
    return (this.snapshot = snapshot);
  }

  private async openNamespaces(): Promise<void> {
    const { quadtrees, snapshot } = this;
    if (!this.index) {
      const bounds = snapshot.index?.bounds ?? (await quadtrees.readBounds(INDEX_NAMESPACE));
      this.index = bounds && {
        bounds,
        namespace: quadtrees.openNamespace({ name: INDEX_NAMESPACE, bounds }),
      };
    }
    if (!this.regions) {
      const bounds = snapshot.entities?.bounds ?? (await quadtrees.readBounds(REGIONS_NAMESPACE));
      this.regions = bounds && {
        bounds,
        namespace: openRegionIndex(quadtrees, this.recordTable, bounds, this.world.aoiRadius),
      };
    }
    // Rejects if the world has other bounds, before anything is written to it.
    for (const part of [this.index, this.regions])
      await part?.namespace.query({ min: part.bounds.min, max: part.bounds.min });
  }

  private async readSnapshot(): Promise<WorldSnapshot> {
    const { index, regions } = this;
    const [items, records] = await Promise.all([
      index?.namespace.getAllEntries(),
      regions && this.readRecords(),
    ]);
    return {
      index: index && items && { bounds: index.bounds, items: items.sort(compareById) },
      entities: regions && records && toSavedEntities(records, regions.bounds, this.world.now()),
    };
  }

  private async readRecords(): Promise<Map<string, EntityRecord>> {
    const saved = new Map(this.snapshot.entities?.living.map((entity) => [entity.id, entity]));
    const verifications = [...(await this.recordTable.getAllEntries())].map(async ([id, record]) => {
      const verified = record.tombstone ? record : await this.verifyRecord(id, record, saved.get(id));
      return verified ? [[id, verified] as const] : [];
    });
    return new Map((await Promise.all(verifications)).flat());
  }

  /**
   * A local backup may be ahead of `record`. If the record's signature is invalid, the last saved state is
   * used.
   */
  private async verifyRecord(
    id: string,
    record: EntityRecord,
    saved: LivingEntity | undefined,
  ): Promise<EntityRecord | undefined> {
    const { port } = this.dht;
    const last = getLastCommittedVersion(record);
    const backedUp =
      last && (await verifyNewerBackup(last, port, id, this.backupStore.getBackup(id, last.owner)));
    if (backedUp) return backedUp;
    const isVerified =
      (saved && hasSameSignedFields(saved, record)) || (await verifyStateSigner(port, id, record));
    return isVerified ? record : saved && { ...record, ...saved };
  }

  private planRepairs(present: WorldSnapshot, isWorldIntact: boolean): (() => Promise<void>)[] {
    const { index, entities } = this.snapshot;

    const items = isWorldIntact ? [] : findMissing(index?.items ?? [], present.index?.items ?? []);
    const missingEntities = findMissing(
      listSavedEntities(entities),
      listSavedEntities(present.entities),
    ).filter((entity) => {
      if (entity.forgetAfterMs === undefined) return true;
      return !isWorldIntact && ('state' in entity || this.world.now() < entity.atMs + entity.forgetAfterMs);
    });
    return [
      ...items.map((item) => async () => this.index?.namespace.restore(item)),
      ...missingEntities.map((entity) => () => this.restoreEntity(entity)),
    ];
  }

  private async restoreEntity(entity: LivingEntity | TakenEntity): Promise<void> {
    if (!this.regions) return;
    const { bounds, namespace } = this.regions;
    const { id, kind, forgetAfterMs } = entity;
    const { position, state, tombstone } =
      'state' in entity
        ? { ...entity, tombstone: undefined }
        : { position: bounds.min, state: EMPTY_STATE, tombstone: { by: entity.by, atMs: entity.atMs } };
    const spawnFields = {
      kind,
      spawnId: { by: this.world.id, sequence: 0 },
      isOwnerScoped: false,
      forgetAfterMs,
      position,
      state,
    };
    const signature = tombstone
      ? EMPTY_STATE
      : await signAsOwner(this.dht.port, buildStateSigningInput(id, spawnFields));
    const { record } = await this.recordTable.apply(id, {
      type: 'restore',
      ...spawnFields,
      signature,
      tombstone,
    });
    if (record?.owner !== this.world.id || record.tombstone) return;

    // Indexed here, so that `find` returns the entity before any peer has adopted it.
    const point = clampToBox(bounds, position);
    const data = codec.encode(entityIndexEntryCodec, {
      epoch: record.epoch,
      version: record.version,
      hasTick: false,
    });
    await namespace
      .put({ id, box: { min: point, max: point }, data, shared: true })
      .catch((error: unknown) => {
        if (!(error instanceof AoicastError && error.code === 'not-owner')) throw error;
      });
  }
}

/** An owner-scoped entity is not saved, but the tombstone of a taken one is. */
function toSavedEntities(
  records: Map<string, EntityRecord>,
  bounds: Box,
  nowMs: number,
): WorldSnapshot['entities'] {
  const living: LivingEntity[] = [];
  const taken: TakenEntity[] = [];
  for (const [id, record] of records) {
    const { kind, forgetAfterMs, position, state, tombstone, isOwnerScoped } = record;
    if (!tombstone && !isOwnerScoped)
      living.push({ id, kind, forgetAfterMs, position: clampToBox(bounds, position), state });
    if (tombstone && nowMs < getIdReusableAtMs(record)) taken.push({ id, kind, forgetAfterMs, ...tombstone });
  }
  return { bounds, living: living.sort(compareById), taken: taken.sort(compareById) };
}

function listSavedEntities(entities: WorldSnapshot['entities']): (LivingEntity | TakenEntity)[] {
  return [...(entities?.living ?? []), ...(entities?.taken ?? [])];
}

function countSharedIds(a: WorldSnapshot, b: WorldSnapshot): number {
  const countShared = (
    saved: readonly { id: string }[] = [],
    present: readonly { id: string }[] = [],
  ): number => saved.length - findMissing(saved, present).length;
  return (
    countShared(a.index?.items, b.index?.items) +
    countShared(listSavedEntities(a.entities), listSavedEntities(b.entities))
  );
}

function findMissing<Saved extends { id: string }>(
  saved: readonly Saved[],
  present: readonly { id: string }[],
): Saved[] {
  const ids = new Set(present.map(({ id }) => id));
  return saved.filter(({ id }) => !ids.has(id));
}

function compareById(a: { id: string }, b: { id: string }): number {
  return a.id < b.id ? -1 : 1;
}
