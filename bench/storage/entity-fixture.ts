/** A simulated world of walking players with entities open, and the ground truth to compare their replicas with. */
import { getDistance, type Point } from '@aoicast/base';
import { createSeededRandom, type Random } from '@aoicast/sim/random';
import { createRandomWalk, type Trajectory } from '@aoicast/sim/scenarios/random-walk';
import type { World } from 'aoicast';
import { openEntities, type Box, type Entities, type Kind } from 'aoicast/entities';
import { createSimulation, type Simulation, type SimulationOptions } from 'aoicast/sim';

export const AOI_RADIUS = 100;
export const WOLF_SPEED = 10;
const TURN_MS = 3000;
const STEP_MS = 100;

interface Counter {
  state: { count: number; direction?: number };
  methods: { add(): number; read(): number };
}

export interface Kinds {
  coin: object;
  chest: Counter;
  wolf: Counter;
}

const methods: Kind<Counter>['methods'] = {
  add(self) {
    self.setState({ count: self.state.count + 1 });
    return self.state.count;
  },
  read: (self) => self.state.count,
};

export interface Player {
  world: World;
  entities: Entities<Kinds>;
  trajectory: Trajectory;
}

export interface EntityFixtureOptions extends SimulationOptions {
  peers: number;
  /** The side of the square in which the players walk. */
  side: number;
  speed: number;
  migrate?: boolean;
  /** Wolves turn slightly on every tick, and so change state ten times a second. */
  turnsEveryTick?: boolean;
}

export class EntityFixture {
  private readonly options: EntityFixtureOptions;
  readonly sim: Simulation;
  readonly random: Random;
  readonly bounds: Box;
  players: Player[] = [];
  /** The position and time of each entity's spawn or last tick. */
  readonly groundTruth = new Map<string, { position: Point; atMs: number }>();

  private constructor(options: EntityFixtureOptions) {
    this.options = options;
    const { seed = 1, loss = 0.01, side } = options;
    const latencyMs = (a: number, b: number): number => 20 + ((((a + 1) * (b + 1) * 2654435761) >>> 8) % 41);
    this.sim = createSimulation({ seed, loss, latencyMs, jitterMs: 5 });
    this.random = createSeededRandom(seed, 9);
    this.bounds = { min: { x: 0, y: 0 }, max: { x: side, y: side } };
  }

  /** Players join over five seconds, and each opens entities immediately. */
  static async create(options: EntityFixtureOptions): Promise<EntityFixture> {
    const fixture = new EntityFixture(options);
    const joining: Promise<unknown>[] = [];
    for (let i = 1; i <= options.peers; i++) {
      joining.push(fixture.join().then(({ entities }) => entities.take('nothing')));
      if (i % Math.ceil(options.peers / 10) === 0) await fixture.run(500);
    }
    await fixture.runUntilSettled(Promise.all(joining));
    return fixture;
  }

  async join(): Promise<Player> {
    const { side, speed, migrate } = this.options;
    const trajectory = createRandomWalk(
      { width: side, height: side, speed, turnMs: TURN_MS },
      this.random,
      this.sim.now,
    );
    const world = await this.sim.join({ position: trajectory(this.sim.now), aoiRadius: AOI_RADIUS });

    const kinds = { coin: {}, chest: { methods }, wolf: { tick: this.tickWolf, methods } };
    const player = {
      world,
      trajectory,
      entities: openEntities<Kinds>(world, { bounds: this.bounds, kinds, migrate }),
    };
    this.players.push(player);
    return player;
  }

  /** Moves straight ahead, and turns at random intervals and at the bounds. */
  private readonly tickWolf: Kind<Counter>['tick'] = (self, dtMs) => {
    const { direction } = self.state;
    const stride = (WOLF_SPEED * dtMs) / 1000;
    const { x, y } = self.position;
    const to = { x: x + stride * Math.cos(direction ?? 0), y: y + stride * Math.sin(direction ?? 0) };
    self.move(to);
    if (direction === undefined || getDistance(to, self.position) > 0 || this.random() < dtMs / TURN_MS)
      self.setState({ direction: 2 * Math.PI * this.random() });
    else if (this.options.turnsEveryTick)
      self.setState({ direction: direction + 0.4 * (this.random() - 0.5) });
    this.groundTruth.set(self.id, { position: self.position, atMs: this.sim.now });
  };

  async spawn(
    kind: keyof Kinds,
    id: string,
    spawner = this.pickPeer(),
    position = this.pickPosition(),
  ): Promise<void> {
    this.groundTruth.set(id, { position, atMs: this.sim.now });
    await spawner.entities.spawn(kind, { id, position, state: { count: 0 } });
  }

  pickPosition(): Point {
    return { x: this.options.side * this.random(), y: this.options.side * this.random() };
  }

  pickPeer(candidates = this.players): Player {
    const player = candidates[Math.floor(this.random() * candidates.length)];
    if (!player) throw new Error('There are no players to choose from.');
    return player;
  }

  /** Returns the player's world, for the caller to crash or leave. */
  remove(player: Player): World {
    this.players = this.players.filter((other) => other !== player);
    return player.world;
  }

  bytesSent(): number {
    return this.players.reduce((sum, { world }) => sum + this.sim.traffic(world).bytesSent, 0);
  }

  async run(ms: number): Promise<void> {
    for (let remainingMs = ms; remainingMs > 0; remainingMs -= STEP_MS) {
      if (this.options.speed > 0)
        for (const { world, trajectory } of this.players) world.move(trajectory(this.sim.now));
      await this.sim.run(Math.min(STEP_MS, remainingMs));
    }
  }

  async runUntilSettled<Result>(promise: Promise<Result>, limitMs = 120_000): Promise<Result> {
    let isSettled = false;
    const markSettled = (): boolean => (isSettled = true);
    promise.then(markSettled, markSettled);
    for (const endMs = this.sim.now + limitMs; !isSettled; await this.run(STEP_MS))
      if (this.sim.now > endMs) throw new Error(`Still waiting after ${limitMs} ms.`);
    return promise;
  }
}

export function createArray<Item>(count: number, createItem: (i: number) => Item): Item[] {
  return Array.from({ length: count }, (_, i) => createItem(i));
}
