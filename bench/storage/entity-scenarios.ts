/** Measures the traffic and accuracy of entities, without faults. */
import { getDistance } from '@aoicast/base';
import { HYSTERESIS } from '@aoicast/entities/interest/event-region';
import { computeMean, computePercentile } from '@aoicast/sim/scenarios/statistics';
import {
  AOI_RADIUS,
  EntityFixture,
  createArray,
  WOLF_SPEED,
  type EntityFixtureOptions,
} from './entity-fixture.ts';

export interface VisibilityMetrics {
  /** The ratio of entities in a player's AOI that are in its `nearby`. */
  listed: number;
  /** The ratio of entities in `nearby` that are really beyond 1.25 AOI radii. */
  stale: number;
  /** The 99th percentile of the position error of moving entities. */
  error: number;
  uploadBytesPerSecond: number;
  /** Index updates per moving entity. `boundPerSecond` is the paper's bound for their regions. */
  updatesPerSecond: number;
  boundPerSecond: number;
  spawnedInMs: number;
}

/** Random players spawn entities at random positions, so initially none is near its owner. */
export async function measureVisibility(
  options: EntityFixtureOptions,
  stationaryCount: number,
  movingCount: number,
  seconds: number,
): Promise<VisibilityMetrics> {
  const fixture = await EntityFixture.create(options);
  const startMs = fixture.sim.now;
  await fixture.runUntilSettled(
    Promise.all(
      createArray(stationaryCount + movingCount, (i) =>
        fixture.spawn(i < stationaryCount ? 'coin' : 'wolf', i < stationaryCount ? `coin ${i}` : `wolf ${i}`),
      ),
    ),
  );
  const spawnedInMs = fixture.sim.now - startMs;
  await fixture.run(10_000);

  // A new owner registers once, which is not due to movement.
  const updates = (): number =>
    computeSum(
      fixture.players
        .map(({ entities }) => entities.stats())
        .map((stats) => stats.indexUpdates - stats.adoptions),
    );
  const before = { bytes: fixture.bytesSent(), updates: updates() };
  const counts = { expected: 0, listed: 0, shown: 0, stale: 0 };
  const errors: number[] = [];
  const bounds: number[] = [];
  for (let sample = 0; sample < 2 * seconds; sample++) {
    await fixture.run(500);
    for (const { world, entities } of fixture.players) {
      const playerPosition = world.position;
      for (const [id, { position, atMs }] of fixture.groundTruth) {
        const radii = getDistance(position, playerPosition) / AOI_RADIUS;
        const replica = entities.nearby.get(id);
        if (radii <= 1) counts.expected++;
        if (!replica) continue;
        counts.shown++;
        if (radii <= 1) counts.listed++;
        if (radii > 1.25) counts.stale++;
        if (atMs > startMs + spawnedInMs) errors.push(getDistance(replica.position, position));
      }
      for (const { region } of entities.stats().owned) {
        if (!region) continue;
        const width = Math.max(region.max.x - region.min.x, region.max.y - region.min.y);
        bounds.push(WOLF_SPEED / ((HYSTERESIS * width) / 2));
      }
    }
  }
  return {
    listed: counts.listed / counts.expected,
    stale: counts.stale / counts.shown,
    error: computePercentile(errors, 0.99),
    uploadBytesPerSecond: (fixture.bytesSent() - before.bytes) / options.peers / seconds,
    updatesPerSecond: (updates() - before.updates) / movingCount / seconds,
    boundPerSecond: computeMean(bounds),
    spawnedInMs,
  };
}

export interface MigrationMetrics {
  /** Median latencies of calls that write and of calls that only read. */
  addMs: number;
  readMs: number;
  /** The total of all peers. */
  bytesPerSecond: number;
  migrations: number;
}

/**
 * A tenth of the players spawn wolves and move to the far side of the world. The player nearest each wolf then
 * calls it once a second, alternating writes and reads. With `wolves = 0`, this measures the baseline traffic.
 */
export async function runMigrationCase(
  options: EntityFixtureOptions,
  wolves: number,
  seconds: number,
): Promise<MigrationMetrics> {
  const fixture = await EntityFixture.create(options);
  const { side } = options;
  const spawners = fixture.players.slice(0, Math.ceil(options.peers / 10));
  const ids = await fixture.runUntilSettled(
    Promise.all(
      createArray(wolves, async (i) => {
        const spawner = spawners[i % spawners.length] ?? fixture.pickPeer();
        await fixture.spawn('wolf', `wolf ${i}`, spawner, spawner.world.position);
        return `wolf ${i}`;
      }),
    ),
  );
  for (const player of spawners) {
    const { trajectory, world } = player;
    const leftAtMs = fixture.sim.now;
    const [dx, dy] = [world.position.x, world.position.y].map((at) => (at < side / 2 ? side / 2 : -side / 2));
    player.trajectory = (nowMs) => {
      const ratio = Math.min(1, (nowMs - leftAtMs) / 10_000);
      return { x: trajectory(nowMs).x + ratio * (dx ?? 0), y: trajectory(nowMs).y + ratio * (dy ?? 0) };
    };
  }

  async function issueCalls(forSeconds: number): Promise<Record<'add' | 'read', Promise<number>[]>> {
    const calls = { add: new Array<Promise<number>>(), read: new Array<Promise<number>>() };
    for (let second = 0; second < forSeconds; second++, await fixture.run(1000)) {
      for (const id of ids) {
        const wolf = fixture.groundTruth.get(id)?.position ?? fixture.pickPosition();
        const { entities } = fixture.players.reduce((a, b) =>
          getDistance(b.world.position, wolf) < getDistance(a.world.position, wolf) ? b : a,
        );
        const startMs = fixture.sim.now;
        const method = second % 2 === 0 ? 'add' : 'read';
        calls[method].push(entities.call(id, method).then(() => fixture.sim.now - startMs));
      }
    }
    return calls;
  }
  await issueCalls(20);
  const bytes = fixture.bytesSent();
  const calls = await issueCalls(seconds);
  const bytesPerSecond = (fixture.bytesSent() - bytes) / seconds;
  return {
    addMs: computePercentile(await fixture.runUntilSettled(Promise.all(calls.add)), 0.5),
    readMs: computePercentile(await fixture.runUntilSettled(Promise.all(calls.read)), 0.5),
    bytesPerSecond,
    migrations: computeSum(fixture.players.map(({ entities }) => entities.stats().migrations)),
  };
}

function computeSum(values: readonly number[]): number {
  return values.reduce((total, value) => total + value, 0);
}
