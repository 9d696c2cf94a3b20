/** The public types of a world. */
import type {
  ComputedPatch,
  InferredState,
  LoosePatch,
  Position,
  RequiredState,
  StatePatch,
  Unsubscribe,
  Velocity,
} from '@aoicast/base';
import type { IceServer, Member, Neighbour, Service, ServicePort, Stats, Status } from '@aoicast/core';

export type {
  IceServer,
  Member,
  Neighbour,
  Position,
  Service,
  ServicePort,
  Stats,
  Status,
  Unsubscribe,
  Velocity,
};

/** Describes a game to the type checker. Every part is optional. */
export interface GameTypes {
  /** What each player shows to the others. */
  state?: object;
  /** The data of each event type. */
  events?: object;
  /** Each request type, as a function from its data to its response. */
  requests?: object;
}

type Part<Game, Key extends keyof GameTypes, Otherwise> = Game extends Record<Key, infer T> ? T : Otherwise;

export type StateOf<Game> = Part<Game, 'state', Record<string, unknown>>;
export type EventsOf<Game> = Part<Game, 'events', Record<string, unknown>>;
export type RequestsOf<Game> = Part<Game, 'requests', Record<string, (data: unknown) => unknown>>;

export type EventType<Game> = keyof EventsOf<Game> & string;
export type RequestType<Game> = keyof RequestsOf<Game> & string;
export type RequestData<Request> = Request extends (data: infer Data) => unknown ? Data : never;
export type Answer<Request> = Request extends (data: never) => infer Result ? Awaited<Result> : never;

declare const GAME_TYPES: unique symbol;

interface CommonOptions<Game extends GameTypes> {
  /** Never set. It lets the type checker infer `Game` from a value of this type. */
  readonly [GAME_TYPES]?: Game;
  position: Position;
  /**
   * The radius of the area of interest: how far a player sees other players and their events. The same for
   * everyone in a world.
   */
  aoiRadius: number;
  /** Worlds on one server never meet. Default `'main'`. */
  world?: string;
  /** Slowly changing data that other players get before `enter`. At most 4 KiB. */
  state?: Part<Game, 'state', object>;
  /** Peers inside it are linked directly. Default: the 12 nearest. `0` is Voronoi links only. */
  iaoiRadius?: number;
  /** Hard cap on open and opening links. Default 24. */
  maxLinks?: number;
  /** How fast links are replaced. Default 0.35, with a burst for joining. `Infinity` lifts the budget. */
  dialsPerSecond?: number;
  /** `'compass'` is Genovali and Ricci's stateless rule. Default `'adaptive'`. */
  forwarding?: 'adaptive' | 'compass';
  /** The maximum frames a second on each link, from 1 to 30. Default 10. */
  tickHz?: number;
  /** Over it, far peers are updated less often; the AOI never shrinks. Default 64,000. */
  maxUploadBytesPerSecond?: number;
  /** Takes part in the overlay, but is in nobody's `peers`. */
  observer?: boolean;
  /** Checks others' events, requests and `'state'`. What fails is dropped and counted. */
  validate?: (type: string, data: unknown) => boolean;
  /** For a server that asks for admission. A function is called on every join and every reconnection. */
  token?: string | (() => string | Promise<string>);
  /** Replaces those that the server provides. */
  iceServers?: IceServer[];
  /** Hides the local address from other players, behind TURN. */
  relayOnly?: boolean;
  /** Aborts the join. */
  signal?: AbortSignal;
}

export type WorldOptions<Game extends GameTypes = GameTypes> = CommonOptions<Game> &
  RequiredState<StateOf<Game>>;

export interface ServerOption {
  /** The signaling server, such as `'http://localhost:8080'`. */
  server: string;
}

export type JoinOptions<Game extends GameTypes = GameTypes> = WorldOptions<Game> & ServerOption;

/** The signatures of `joinWorld` and `sim.join`. `Extra` holds the options that only one of them has. */
export interface JoinFunction<Extra = unknown> {
  /** Without a type argument, the state's type is inferred from the option `state`. */
  <State extends object, Game extends GameTypes>(
    options: CommonOptions<Game> & Extra & { state: State },
  ): Promise<World<Game extends { state: object } ? Game : Game & { state: InferredState<State> }>>;
  /** An observer is in no `peers`, and so needs no state. */
  <Game extends GameTypes = GameTypes>(
    options: CommonOptions<Game> & Extra & { observer: true },
  ): Promise<World<Game>>;
  <Game extends GameTypes = GameTypes>(options: WorldOptions<Game> & Extra): Promise<World<Game>>;
}

export interface Peer<Game extends GameTypes = GameTypes> {
  readonly id: string;
  /** Who the server verified this player to be, if it asks for admission. */
  readonly user: string | undefined;
  readonly state: Readonly<StateOf<Game>>;
  /** A smooth estimate of where it is now. Read it every frame. */
  readonly position: Position;
  /** In units a second. */
  readonly velocity: Velocity;
  /** The age of its newest heartbeat. */
  readonly ageMs: number;
  /** 1 over a direct link, and one more for each relay. */
  readonly hops: number;
}

export type LeaveReason = 'range' | 'quit' | 'timeout';

export interface BuiltInEvents<Game extends GameTypes> {
  enter: { type: 'enter'; peer: Peer<Game> };
  /** Comes every tick for as long as `peer.position` changes. */
  move: { type: 'move'; peer: Peer<Game> };
  state: { type: 'state'; peer: Peer<Game> };
  leave: { type: 'leave'; peer: Peer<Game>; reason: LeaveReason };
  /** `missed` reliable events were lost, and could not be retransmitted. */
  gap: { type: 'gap'; peer: Peer<Game>; missed: number };
}

export type BuiltInType = keyof BuiltInEvents<GameTypes>;

export interface GameEvent<Game extends GameTypes, Type extends EventType<Game>> {
  type: Type;
  peer: Peer<Game>;
  data: EventsOf<Game>[Type];
  /** On the clock of `world.now()`. */
  sentAt: number;
}

/** The event of one type, or by default the union of them all. */
export type AOIEvent<
  Game extends GameTypes = GameTypes,
  Type = BuiltInType | EventType<Game>,
> = Type extends BuiltInType
  ? BuiltInEvents<Game>[Type]
  : Type extends EventType<Game>
    ? string extends Type
      ? | (GameEvent<Game, Type> & { reason?: undefined; missed?: undefined })
        | BuiltInEvents<Game>[BuiltInType]
      : GameEvent<Game, Type>
    : never;

export interface EmitOptions {
  /** Default true: once each, in order. False: at most once, and never after a newer one. */
  reliable?: boolean;
  /** Only peers this near get the event. At most `aoiRadius`. */
  radius?: number;
}

export interface RequestOptions {
  /** How long to wait for the response once the request has arrived. Default 10,000. */
  timeoutMs?: number;
}

export type RequestHandler<Game extends GameTypes, Request> = (
  data: RequestData<Request>,
  peer: Peer<Game>,
) => Answer<Request> | Promise<Answer<Request>>;

/** Data that may be `undefined` may be left out. */
type DataAndOptions<Data, Options> = undefined extends Data
  ? [data?: Data, options?: Options]
  : [data: Data, options?: Options];

export interface World<Game extends GameTypes = GameTypes> {
  readonly id: string;
  readonly aoiRadius: number;
  readonly position: Readonly<Position>;
  readonly state: Readonly<StateOf<Game>>;
  /** Everyone inside `aoiRadius`, and nobody beyond 1.25 times that, by best estimate. */
  readonly peers: ReadonlyMap<string, Peer<Game>>;
  readonly status: Status;

  /** A new subscriber first gets `enter` for everyone present. */
  onAOIEvent<Type extends BuiltInType | EventType<Game>>(
    type: Type,
    handler: (event: AOIEvent<Game, Type>) => void,
  ): Unsubscribe;
  onAOIEvent(handler: (event: AOIEvent<Game>) => void): Unsubscribe;
  /** `reason` gives the cause and the remedy when the status is not `'online'`. */
  onStatus(handler: (status: Status, reason: string | undefined) => void): Unsubscribe;

  /** May be called at any rate. */
  move(position: Position): void;
  /**
   * Like `move`, but other players see no smoothing. Resolves when the peers at the new position have been
   * discovered.
   */
  teleport(position: Position): Promise<void>;
  setState<Key extends string>(partial: ComputedPatch<Key>): void;
  /** Merged shallowly; `undefined` deletes an optional key. */
  setState<Patch extends LoosePatch<StateOf<Game>>>(partial: Patch & StatePatch<StateOf<Game>, Patch>): void;
  /** To every other peer in the AOI. At most 16 KiB. */
  emit<Type extends EventType<Game>>(
    type: Type,
    ...rest: DataAndOptions<EventsOf<Game>[Type], EmitOptions>
  ): void;
  /** To one peer in `peers`, encrypted end to end. At most 16 MiB. Resolves on delivery. */
  send<Type extends EventType<Game>>(peerId: string, type: Type, data: EventsOf<Game>[Type]): Promise<void>;
  /** Like `send`, with a response. */
  request<Type extends RequestType<Game>>(
    peerId: string,
    type: Type,
    ...rest: DataAndOptions<RequestData<RequestsOf<Game>[Type]>, RequestOptions>
  ): Promise<Answer<RequestsOf<Game>[Type]>>;
  /** One handler for each type: a second replaces the first. */
  onRequest<Type extends RequestType<Game>>(
    type: Type,
    handler: RequestHandler<Game, RequestsOf<Game>[Type]>,
  ): Unsubscribe;

  /** Runs a custom protocol among the peers that open a service of this name. Returns what `create` returns. */
  openService<Opened extends Service>(name: string, create: (port: ServicePort) => Opened): Opened;

  /** The world's shared clock, in ms. It never runs backwards. */
  now(): number;
  stats(): Stats;
  /** Resolves once everything that `joinWorld` took is released. */
  leave(): Promise<void>;
}
