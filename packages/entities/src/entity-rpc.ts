/**
 * The RPC methods of entities, and the formats of their index entries. A method's wire name is its index in
 * `MESSAGES`.
 */
import { codec } from '@aoicast/base';
import type { Dht, Method, Sender } from '@aoicast/dht';
import { MAX_ARGUMENT_BYTES, MAX_BACKUP_BYTES, MAX_BATCH_SIZE, MAX_COMMANDS_PER_BATCH } from './limits.ts';
import { commandResultCodec, entityRecordCodec } from './records/entity-record.ts';
import * as field from './records/field-codecs.ts';

const ids = codec.list(field.name, MAX_BATCH_SIZE);
const ENTITY_VERSION = { id: field.name, epoch: codec.uint, version: codec.uint };

/** An owner's update for one entity. `details` is omitted if the recipient already has it. */
const entityUpdateCodec = codec.union({
  visible: {
    ...ENTITY_VERSION,
    motion: field.motion,
    details: codec.optional(codec.struct({ kind: field.name, state: field.state })),
  },
  outOfRange: ENTITY_VERSION,
  removed: { ...ENTITY_VERSION, by: codec.optional(codec.peerId) },
});
export type EntityUpdate = codec.ValueOf<typeof entityUpdateCodec>;

/** A player's event region: a square around its position at `atMs`, expanded by its AOI radius. */
export const interest = codec.struct({
  centre: field.position,
  halfWidth: codec.float,
  atMs: codec.uint,
  isFindable: codec.boolean,
});
export type Interest = codec.ValueOf<typeof interest>;

/** An entity's index entry. It only indicates that the record should be read, or the owner queried. */
export const entityIndexEntryCodec = codec.struct({
  epoch: codec.uint,
  version: codec.uint,
  hasTick: codec.boolean,
});
export type EntityIndexEntry = codec.ValueOf<typeof entityIndexEntryCodec>;

/** Sent by a player to an owner. `missing` lists the entities for which it needs a full update. */
const interestUpdate = codec.struct({ interest, position: field.position, missing: ids });
export type InterestUpdate = codec.ValueOf<typeof interestUpdate>;

const command = codec.union({
  call: { method: field.name, argument: field.createOpaqueCodec(MAX_ARGUMENT_BYTES) },
  take: {},
});
export type EntityCommand = codec.ValueOf<typeof command>;

/** A caller has one batch in flight per entity, numbered by `sequence`. The batch expires at `untilMs`. */
const batch = codec.struct({
  id: field.name,
  sequence: codec.uint,
  untilMs: codec.uint,
  position: field.position,
  commands: codec.list(command, MAX_COMMANDS_PER_BATCH),
});
export type CommandBatch = codec.ValueOf<typeof batch>;

const reply = codec.union({
  /** `results` may be shorter than the batch, in which case the remaining commands have not run. */
  done: { results: codec.list(commandResultCodec, MAX_COMMANDS_PER_BATCH), update: entityUpdateCodec },
  notOwner: {},
  busy: {},
});
export type BatchReply = codec.ValueOf<typeof reply>;

const offer = codec.struct({ id: field.name, kind: field.name, epoch: codec.uint });
export type AdoptionOffer = codec.ValueOf<typeof offer>;

/** `'unsupported'` applies to every entity of the kind. */
const adoption = codec.oneOf(['adopted', 'failed', 'unsupported']);
export type AdoptionResult = codec.ValueOf<typeof adoption>;

/** An encoded record, signed by its owner, for a backup peer to store. */
const backup = codec.struct({
  ...ENTITY_VERSION,
  record: field.createOpaqueCodec(MAX_BACKUP_BYTES),
  signature: field.signature,
});
export type RecordBackup = codec.ValueOf<typeof backup>;

const capacityStatus = codec.oneOf(['rejects', 'fallback', 'accepts']);
export type CapacityStatus = codec.ValueOf<typeof capacityStatus>;

const MESSAGES = {
  entityUpdates: { request: codec.list(entityUpdateCodec, MAX_BATCH_SIZE), response: interestUpdate },
  interestUpdate: { request: interestUpdate, response: codec.nothing },
  /** For `find`. Entities that the peer does not own are omitted. */
  describeEntities: { request: ids, response: codec.list(entityUpdateCodec, MAX_BATCH_SIZE) },
  /** The position of a findable player. */
  locatePlayer: { request: codec.nothing, response: codec.optional(field.position) },
  executeCommands: { request: batch, response: reply, isSigned: true },
  /** Whether a peer would accept an entity of this kind. */
  probeCapacity: { request: field.name, response: capacityStatus },
  /** The peer's one-way delay to each listed peer, in milliseconds. */
  getDelays: {
    request: codec.list(codec.peerId, MAX_BATCH_SIZE),
    response: codec.list(codec.uint, MAX_BATCH_SIZE),
  },
  /** Offers an orphan, or an entity whose record names the recipient as `nextOwner`. */
  adopt: { request: offer, response: adoption },
  /** Sent by `nextOwner`. The owner stops running the entity, and responds with its current record. */
  transferOwnership: { request: field.name, response: codec.optional(entityRecordCodec) },
  /** Sent by a record's replica to the owner, which responds with the ids that it does not own. */
  probeOwner: { request: ids, response: ids },
  /** Tells the recipient to read this entity's record, which has a notification for it. */
  notifyConflict: { request: field.name, response: codec.nothing },
  /** Sent by an owner to a backup peer, which responds with whether it had the capacity. */
  storeBackup: { request: backup, response: codec.boolean },
  /** Sent by an adopter to a backup peer. */
  fetchBackup: {
    request: codec.struct({ id: field.name, owner: codec.peerId }),
    response: codec.optional(backup),
  },
};

type Messages = typeof MESSAGES;
type RequestType<Name extends keyof Messages> = codec.ValueOf<Messages[Name]['request']>;
type ResponseType<Name extends keyof Messages> = codec.ValueOf<Messages[Name]['response']>;

export type EntityRpc = { [Name in keyof Messages]: Method<RequestType<Name>, ResponseType<Name>> };
export type EntityRpcHandlers = {
  [Name in keyof Messages]: (
    request: RequestType<Name>,
    from: Sender,
  ) => ResponseType<Name> | Promise<ResponseType<Name>>;
};

/** Defines each method that has a handler, and returns their stubs. */
export function defineEntityRpc<Name extends keyof Messages>(
  dht: Dht,
  handlers: Pick<EntityRpcHandlers, Name>,
): Pick<EntityRpc, Name> {
  const stubs = Object.entries(MESSAGES).flatMap(([name, codecs], index) => {
    const handle = handlers[name as Name] as ((request: unknown, from: Sender) => unknown) | undefined;
    return handle
      ? [[name, dht.defineMethod<unknown, unknown>({ name: `e${index}`, ...codecs, handle })]]
      : [];
  });
  return Object.fromEntries(stubs) as Pick<EntityRpc, Name>;
}

export function splitIntoBatches<Item>(items: readonly Item[]): Item[][] {
  return Array.from({ length: Math.ceil(items.length / MAX_BATCH_SIZE) }, (_, i) =>
    items.slice(i * MAX_BATCH_SIZE, (i + 1) * MAX_BATCH_SIZE),
  );
}
