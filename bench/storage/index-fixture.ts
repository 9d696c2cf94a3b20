/** A simulated world whose peers all have the index open, and a brute-force model to compare results with. */
import { getOrOpenDht } from '@aoicast/dht/dht';
import { createSeededRandom, type Random } from '@aoicast/sim/random';
import type { World } from 'aoicast';
import { createSimulation, type Simulation, type SimulationOptions } from 'aoicast/sim';
import { openSpatialIndex, type Box, type Item, type Point, type SpatialIndex } from 'aoicast/spatial';

export const AOI_RADIUS = 100;
/** As in the sparse scenario: about two other peers in each AOI, and so few game links to route over. */
const AREA_PER_PEER = 14_520;

export interface IndexPeer {
  world: World;
  index: SpatialIndex;
}

export interface IndexFixtureOptions extends SimulationOptions {
  peers: number;
  dimensions?: 2 | 3;
  /** Default: the area over which the peers are placed. */
  bounds?: Box;
}

export class IndexFixture {
  readonly sim: Simulation;
  readonly random: Random;
  readonly bounds: Box;
  indexPeers: IndexPeer[] = [];
  /** The confirmed items. */
  readonly items = new Map<string, Item>();
  /** The initial peers. */
  worlds: World[] = [];
  private readonly side: number;

  private constructor({ peers, dimensions = 2, bounds, ...network }: IndexFixtureOptions) {
    const latencyMs = (a: number, b: number): number => 20 + ((((a + 1) * (b + 1) * 2654435761) >>> 8) % 41);
    this.sim = createSimulation({ latencyMs, jitterMs: 5, loss: 0.01, ...network });
    this.random = createSeededRandom(network.seed ?? 1, 9);
    const side = (this.side = Math.round(Math.sqrt(Math.max(peers, 40) * AREA_PER_PEER)));
    const [low, high] = dimensions === 3 ? [{ z: 0 }, { z: side }] : [];
    this.bounds = bounds ?? { min: { x: 0, y: 0, ...low }, max: { x: side, y: side, ...high } };
  }

  static async create(options: IndexFixtureOptions): Promise<IndexFixture> {
    const fixture = await IndexFixture.createWithoutIndex(options);
    await fixture.openAll();
    return fixture;
  }

  /** Peers join over five seconds, without opening the index. */
  static async createWithoutIndex(options: IndexFixtureOptions): Promise<IndexFixture> {
    const fixture = new IndexFixture(options);
    const joining: Promise<World>[] = [];
    for (let i = 1; i <= options.peers; i++) {
      joining.push(fixture.join());
      if (i % Math.ceil(options.peers / 10) === 0) await fixture.sim.run(500);
    }
    await fixture.sim.run(2000);
    fixture.worlds = await fixture.runUntilSettled(Promise.all(joining));
    return fixture;
  }

  /** Opens the index on all peers at once. Returns the time until the last has joined the ring. */
  openAll(): Promise<number> {
    for (const world of this.worlds) this.open(world);
    return this.waitUntil(() => this.worlds.every((world) => getOrOpenDht(world).isMember));
  }

  join(): Promise<World> {
    const position = { x: this.side * this.random(), y: this.side * this.random() };
    return this.sim.join({ position, aoiRadius: AOI_RADIUS });
  }

  open(world: World): IndexPeer {
    const peer = { world, index: openSpatialIndex(world, { bounds: this.bounds }) };
    this.indexPeers.push(peer);
    return peer;
  }

  pickPeer(): IndexPeer {
    const peer = this.indexPeers[Math.floor(this.random() * this.indexPeers.length)];
    if (!peer) throw new Error('There are no peers to choose from.');
    return peer;
  }

  /** Removes `count` random peers from `indexPeers`, and returns them. */
  removeRandomPeers(count: number): IndexPeer[] {
    return Array.from({ length: count }, () => {
      const removed = this.pickPeer();
      this.indexPeers = this.indexPeers.filter((peer) => peer !== removed);
      return removed;
    });
  }

  /** Returns the elapsed time in milliseconds. */
  async waitUntil(isDone: () => boolean, limitMs = 120_000): Promise<number> {
    const startMs = this.sim.now;
    while (!isDone()) {
      if (this.sim.now - startMs > limitMs) throw new Error(`Still waiting after ${limitMs} ms.`);
      await this.sim.run(20);
    }
    return this.sim.now - startMs;
  }

  async runUntilSettled<Result>(promise: Promise<Result>, limitMs?: number): Promise<Result> {
    let isSettled = false;
    const markSettled = (): boolean => (isSettled = true);
    promise.then(markSettled, markSettled);
    await this.waitUntil(() => isSettled, limitMs);
    return promise;
  }

  /** A random box inside the bounds, with sides of up to `side`, or exactly `side` if `isExact`. */
  createBox(side: number, isExact = false): Box {
    const box: Box = { min: { x: 0, y: 0 }, max: { x: 0, y: 0 } };
    for (const axis of Object.keys(this.bounds.min) as (keyof Point)[]) {
      const [low = 0, high = 0] = [this.bounds.min[axis], this.bounds.max[axis]];
      const length = Math.min(high - low, isExact ? side : side * this.random());
      const start = low + (high - low - length) * this.random();
      [box.min[axis], box.max[axis]] = [start, Math.min(high, start + length)];
    }
    return box;
  }

  /** Most items are small; some are points, and a few span many blocks. */
  createItem(id: string): Item {
    const kind = this.random();
    return {
      id,
      box: this.createBox(kind < 0.3 ? 0 : kind < 0.95 ? 20 : 400),
      data: { id, salt: this.random() },
    };
  }

  async put(item: Item, { index } = this.pickPeer(), shared = false): Promise<void> {
    await index.put({ ...item, shared });
    this.items.set(item.id, item);
  }

  async fill(count: number): Promise<void> {
    const first = this.items.size;
    const puts = Array.from({ length: count }, (_, i) => this.put(this.createItem(`item ${first + i}`)));
    await this.runUntilSettled(Promise.all(puts), 600_000);
  }

  getIntersecting(box: Box): Item[] {
    return [...this.items.values()].filter((item) => getBoxDistance(item.box, box) === 0).sort(compareById);
  }

  getNearest(point: Point, count: number): Item[] {
    const getDistance = ({ box }: Item): number => getBoxDistance(box, { min: point, max: point });
    return [...this.items.values()]
      .sort((a, b) => getDistance(a) - getDistance(b) || compareById(a, b))
      .slice(0, count);
  }
}

function compareById(a: Item, b: Item): number {
  return a.id < b.id ? -1 : 1;
}

function getBoxDistance(a: Box, b: Box): number {
  const gaps = (['x', 'y', 'z'] as const).map((axis) =>
    Math.max(0, (a.min[axis] ?? 0) - (b.max[axis] ?? 0), (b.min[axis] ?? 0) - (a.max[axis] ?? 0)),
  );
  return Math.hypot(...gaps);
}
