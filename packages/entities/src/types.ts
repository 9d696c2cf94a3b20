/** The public types of `aoicast/entities`. */
import type { ComputedPatch, LoosePatch, Position, StatePatch, Unsubscribe, Velocity } from '@aoicast/base';
import type { World } from '@aoicast/sdk';
import type { Box } from '@aoicast/spatial';

export type { Box };

/** The part of a world that entities use, independent of the game's types. */
export type AnyWorld = Pick<
  World,
  'id' | 'aoiRadius' | 'position' | 'status' | 'now' | 'stats' | 'openService'
> & {
  readonly peers: ReadonlyMap<string, Pick<World, 'position'>>;
};

/** Describes one kind of entity to the type checker. Both parts are optional. */
export interface KindTypes {
  state?: object;
  /** Each method, as a function from its argument to its response. */
  methods?: object;
}

/** What a game passes to `openEntities<Kinds>`: the types of each kind, by name. */
export type KindsTypes<Kinds> = Record<keyof Kinds, KindTypes>;
export type AnyKinds = Record<string, AnyKind>;

interface AnyKind {
  state: Record<string, unknown>;
  methods: Record<string, (argument: unknown) => unknown>;
}

export type KindName<Kinds> = keyof Kinds & string;
export type EntityState<Types> = Types extends { state: infer State } ? State : Record<string, unknown>;
type KindMethods<Types> = Types extends { methods: infer Methods } ? Methods : Record<never, never>;
export type MethodName<Kinds> = {
  [Name in keyof Kinds]: keyof KindMethods<Kinds[Name]> & string;
}[keyof Kinds];
/** The method of that name, in whichever kinds have one. */
type MethodNamed<Kinds, Method> = {
  [Name in keyof Kinds]: KindMethods<Kinds[Name]>[Method & keyof KindMethods<Kinds[Name]>];
}[keyof Kinds];
type MethodArgument<Method> = Method extends (...all: infer All) => unknown ? All[0] : never;
type MethodResponse<Method> = Method extends (...all: never) => infer Result ? Awaited<Result> : never;

/** An entity as its own logic sees it, on the peer that owns it. */
export interface Self<State = Record<string, unknown>> {
  readonly id: string;
  readonly position: Readonly<Position>;
  readonly state: Readonly<State>;
  /** A position outside `bounds` is clamped to them. */
  move(position: Position): void;
  /** Merged shallowly; `undefined` deletes a key. The whole state is limited to 4 KiB. */
  setState<Key extends string>(partial: ComputedPatch<Key>): void;
  setState<Patch extends LoosePatch<State>>(partial: Patch & StatePatch<State, Patch>): void;
  /** Ends the entity, with no taker. */
  remove(): void;
}

export interface Caller {
  /** Authenticated. */
  readonly id: string;
  /** The user that the server verified, if it requires admission tokens. */
  readonly user: string | undefined;
  /** The position that the caller reports for the time of the call. Not verified. */
  readonly position: Position;
}

/** Declared as a method, so that a game without `Kinds` may annotate the argument as it likes. */
type Method<State, Signature> = {
  run(
    self: Self<State>,
    argument: MethodArgument<Signature>,
    caller: Caller,
  ): MethodResponse<Signature> | Promise<MethodResponse<Signature>>;
}['run'];

type Methods<Types> = {
  [Name in keyof KindMethods<Types>]: Method<EntityState<Types>, KindMethods<Types>[Name]>;
};

/** The logic of a kind. It runs on the entity's owner, and must keep all persistent data in `self.state`. */
export type Kind<Types = AnyKind> = {
  /** Ten times a second, or at a higher `tickHz`, on one peer at a time. `dtMs` is at most 250. */
  tick?(self: Self<EntityState<Types>>, dtMs: number): void;
  /** By default any player may take the entity. */
  canTake?(self: Self<EntityState<Types>>, caller: Caller): boolean;
  /**
   * The acceptable one-way delay from its users to its owner. Above it, the entity migrates sooner. Default
   * 150.
   */
  maxDelayMs?: number;
  /** How long a taken id stays taken. Default: permanently. */
  forgetAfterMs?: number;
} & (Record<never, never> extends Methods<Types>
  ? { methods?: Methods<Types> }
  : { methods: Methods<Types> });

export interface EntitiesOptions<Kinds = AnyKinds> {
  /** Must be equal on all peers of a world. With `z`, `find` searches in three dimensions. */
  bounds: Box;
  kinds: { [Name in keyof Kinds]: Kind<Kinds[Name]> };
  /** Lets any peer find the local player with `findPlayers` and `findPlayer`. Default false. */
  findable?: boolean;
  /** If false, locally owned entities migrate only when the peer leaves. Default true. */
  migrate?: boolean;
}

interface Found<Name, State> {
  readonly id: string;
  readonly kind: Name;
  readonly position: Position;
  readonly state: Readonly<State>;
  /** The id of the peer that runs it. */
  readonly owner: string;
}

/** An entity as it was when `find` queried it. Testing `kind` narrows `state`. */
export type FoundEntity<Kinds = AnyKinds> = {
  [Name in KindName<Kinds>]: Found<Name, EntityState<Kinds[Name]>>;
}[KindName<Kinds>];

/** A nearby entity, kept up to date. Its `position` is a smoothed estimate, to be read every frame. */
export type Entity<Kinds = AnyKinds> = FoundEntity<Kinds> & {
  /** In units a second. */
  readonly velocity: Velocity;
};

export type EntityLeaveReason = 'range' | 'taken' | 'removed';

export interface EntityEvents<Kinds = AnyKinds> {
  enter: { type: 'enter'; entity: Entity<Kinds> };
  /** Emitted on every tick in which `entity.position` changes. */
  move: { type: 'move'; entity: Entity<Kinds> };
  state: { type: 'state'; entity: Entity<Kinds> };
  /** `by` is the id of the peer that took it. */
  leave: { type: 'leave'; entity: Entity<Kinds>; reason: EntityLeaveReason; by: string | undefined };
}

export type EntityEvent<Kinds = AnyKinds> = EntityEvents<Kinds>[keyof EntityEvents];

export type SpawnOptions<State = Record<string, unknown>> = {
  /** Default: a generated id, whose tombstone expires a minute after the entity ends. */
  id?: string;
  position: Position;
  /** With `'owner'` the entity never migrates, and ends when its spawner leaves. Default `'world'`. */
  lifetime?: 'world' | 'owner';
} & (Record<never, never> extends State ? { state?: State } : { state: State });

/** A local operation that was confirmed during a network partition, and lost when the partition healed. */
export interface Conflict {
  id: string;
  operation: 'spawn' | 'call' | 'take';
}

export interface FoundPlayer {
  id: string;
  /** Its last registered position: typically within an AOI radius of the true one, and further at high speed. */
  position: Position;
}

export interface EntitiesStats {
  /** The local event region. Every entity in it is replicated to this peer. */
  region: Box | undefined;
  /** The locally owned entities. One that is not `awake` costs no traffic. */
  owned: { id: string; kind: string; position: Position; awake: boolean; region: Box | undefined }[];
  /** The entities replicated to this peer, in `nearby` or just beyond. */
  watched: { id: string; kind: string; position: Position; owner: string; region: Box | undefined }[];
  /** The peers that this one sends updates to. */
  audience: { peerId: string; bytesPerSecond: number; delayMs: number }[];
  /** Counts since opening: index entries written, entities migrated away, and entities adopted. */
  indexUpdates: number;
  migrations: number;
  adoptions: number;
}

export interface Entities<Kinds = AnyKinds> {
  /** Every entity inside `aoiRadius`, and none beyond 1.25 times that, by best estimate. */
  readonly nearby: ReadonlyMap<string, Entity<Kinds>>;

  /** A new subscriber first gets `enter` for all of `nearby`. */
  onAOIEvent<Type extends keyof EntityEvents>(
    type: Type,
    handler: (event: EntityEvents<Kinds>[Type]) => void,
  ): Unsubscribe;
  onAOIEvent(handler: (event: EntityEvent<Kinds>) => void): Unsubscribe;
  onConflict(handler: (conflict: Conflict) => void): Unsubscribe;

  /**
   * Resolves to false, and changes nothing, if the id exists or was taken. So every player may spawn the same
   * ids.
   */
  spawn<Name extends KindName<Kinds>>(
    kind: Name,
    options: SpawnOptions<EntityState<Kinds[Name]>>,
  ): Promise<boolean>;
  /** Runs a method once, on the entity's owner. One peer's calls to one entity run in order. */
  call<Name extends MethodName<Kinds>>(
    id: string,
    method: Name,
    ...argument: undefined extends MethodArgument<MethodNamed<Kinds, Name>>
      ? [argument?: MethodArgument<MethodNamed<Kinds, Name>>]
      : [argument: MethodArgument<MethodNamed<Kinds, Name>>]
  ): Promise<MethodResponse<MethodNamed<Kinds, Name>>>;
  /** Removes the entity. True for exactly one caller; false if it has ended, or `canTake` refuses. */
  take(id: string): Promise<boolean>;
  /** The entities in a box anywhere in the world. Rejects rather than return a partial result. */
  find(box: Box): Promise<FoundEntity<Kinds>[]>;

  /** The `findable` players in a box anywhere in the world, including the local one. */
  findPlayers(box: Box): Promise<FoundPlayer[]>;
  /** A player's exact current position. Undefined if it has left, or is not `findable`. */
  findPlayer(id: string): Promise<Position | undefined>;
  setFindable(findable: boolean): void;

  stats(): EntitiesStats;
}
