/** A small game in the simulator: stationary coins, chests with methods, and moving wolves. */
import { openEntities } from 'aoicast/entities';
import { getDistance, createTestWorlds } from '../sim/fixtures.ts';

export const BOUNDS = { min: { x: -2000, y: -2000 }, max: { x: 2000, y: 2000 } };

export const createBoxAround = ({ x, y }, halfWidth) => ({
  min: { x: x - halfWidth, y: y - halfWidth },
  max: { x: x + halfWidth, y: y + halfWidth },
});

/** `ticks` and `runs` record where and when logic ran, which entity state cannot show. */
export async function startGame(points, { open = {}, kinds: extraKinds = {}, ...fixtureOptions } = {}) {
  const fixture = await createTestWorlds(points, { settleMs: 1000, ...fixtureOptions });
  const { sim, runUntilSettled } = fixture;
  const ticks = [];
  const runs = [];
  const players = [];

  function createKinds(world) {
    const methods = {
      add(self, { amount = 1, tag } = {}) {
        runs.push({ on: world.id, id: self.id, tag });
        self.setState({ count: (self.state.count ?? 0) + amount });
        return self.state.count;
      },
      read: (self) => self.state,
    };
    function tick(self, dtMs) {
      ticks.push({ on: world.id, id: self.id, atMs: sim.now });
      const { x, y, z } = self.position;
      const { vx = 0, vy = 0 } = self.state;
      self.move({ x: x + (vx * dtMs) / 1000, y: y + (vy * dtMs) / 1000, z });
    }
    return { coin: {}, chest: { methods }, wolf: { tick, methods }, ...extraKinds };
  }

  function addPlayer(world, options = {}) {
    const entities = openEntities(world, { bounds: BOUNDS, kinds: createKinds(world), ...open, ...options });
    const player = { ...entities, world, id: world.id, events: [], conflicts: [] };
    entities.onAOIEvent((event) => event.type !== 'move' && player.events.push(event));
    entities.onConflict((conflict) => player.conflicts.push(conflict));
    players.push(player);
    return player;
  }
  for (const world of fixture.worlds) addPlayer(world);

  function removePlayer(player) {
    players.splice(players.indexOf(player), 1);
    return player.world;
  }

  return {
    sim,
    runUntilSettled,
    players,
    ticks,
    runs,
    /** Opens entities as soon as the world is joined, before it has any link. */
    join: async (x, y, options = {}, worldOptions = {}) =>
      runUntilSettled(
        sim
          .join({ position: { x, y }, aoiRadius: 100, ...worldOptions })
          .then((world) => addPlayer(world, options)),
      ),
    crash: (player) => sim.crash(removePlayer(player)),
    leave: (player) => runUntilSettled(removePlayer(player).leave()),
    runAll: (promises, limitMs?) => runUntilSettled(Promise.all(promises), limitMs),
    getOwners: (id) => players.filter((player) => player.stats().owned.some((entity) => entity.id === id)),
    /** Returns the elapsed time in milliseconds. */
    async waitUntil(condition, limitMs = 20_000) {
      const startMs = sim.now;
      while (!condition()) {
        if (sim.now - startMs > limitMs) throw new Error(`not within ${limitMs} ms: ${condition}`);
        await sim.run(50);
      }
      return sim.now - startMs;
    },
  };
}

/**
 * Lists violations of the guarantee of `nearby`, against the owners' positions. Pass the same `groundTruth` to
 * each call to include entities that are between two owners.
 */
export function findVisibilityErrors(players, groundTruth = new Map()) {
  for (const { stats } of players) for (const entity of stats().owned) groundTruth.set(entity.id, entity);
  return players.flatMap(({ world, nearby }, i) => {
    const getDistanceRadii = (id) =>
      groundTruth.has(id) ? getDistance(groundTruth.get(id).position, world.position) / 100 : Infinity;
    return [
      ...[...groundTruth.keys()]
        .filter((id) => getDistanceRadii(id) <= 1 && !nearby.has(id))
        .map((id) => `${i} misses ${id}`),
      ...[...nearby.keys()].filter((id) => getDistanceRadii(id) > 1.25).map((id) => `${i} lists ${id}`),
    ];
  });
}

/** Counts the times that an entity's ticks returned to a peer within a second, as happens when two peers run it. */
export function countInterleavings(ticks, id) {
  const own = ticks.filter((tick) => tick.id === id);
  const lastAtMs = new Map();
  return own.filter(({ on, atMs }, i) => {
    const isBack = i > 0 && own[i - 1].on !== on && atMs - lastAtMs.get(on) < 1000;
    lastAtMs.set(on, atMs);
    return isBack;
  }).length;
}

export const createRow = (count, step = 20) =>
  Array.from({ length: count }, (_, i) => [step * i, 7 * (i % 3)]);
export const getSortedIds = (entities) => [...entities].map(({ id }) => id).sort();
