import { createSimulationWithOverrides } from '@aoicast/sim/simulation';
import { Delaunay } from 'd3-delaunay';
import { markAsTestHandler } from '../soak/retained-memory.ts';

export const getDistance = (a, b) => Math.hypot(a.x - b.x, a.y - b.y);

/** A simulation with still peers at `points`, joined at once and settled. */
export async function createTestWorlds(
  points,
  { network = {}, options = {}, settleMs = 4000, overrides = {} } = {},
) {
  const sim = createSimulationWithOverrides({ seed: 1, jitterMs: 5, ...network }, overrides);
  const joining = points.map(([x, y], host) =>
    sim.join({
      position: { x, y },
      aoiRadius: 100,
      ...(typeof options === 'function' ? options(host) : options),
    }),
  );
  await sim.run(settleMs);
  const worlds = await Promise.all(joining);

  async function join(x, y, overrides = {}) {
    const world = sim.join({ position: { x, y }, aoiRadius: 100, ...overrides });
    await sim.run(500);
    return world;
  }
  /** Runs until `promise` has settled, and settles the same way. */
  async function runUntilSettled(promise, limitMs = 30_000) {
    let isSettled = false;
    promise.then(
      () => (isSettled = true),
      () => (isSettled = true),
    );
    for (const endMs = sim.now + limitMs; !isSettled; await sim.run(20)) {
      if (sim.now > endMs) throw new Error(`still pending after ${limitMs} ms`);
    }
    return promise;
  }
  return { sim, worlds, join, runUntilSettled };
}

/** Hosts can link only to the next and the last, so everything else is relayed. */
export const CHAIN_NETWORK = { canLink: (a, b) => Math.abs(a - b) === 1 };

/** Every event from now on but `move`. */
export function recordEvents(world) {
  const events = [];
  world.onAOIEvent(markAsTestHandler((event) => event.type !== 'move' && events.push(event)));
  return events;
}

export const getEventTypes = (events) => events.map(({ type }) => type);
export const getEventData = (events, expectedType) =>
  events.filter(({ type }) => type === expectedType).map(({ data }) => data);
export const getLinkedIds = (world) => world.stats().links.map(({ peerId }) => peerId);

/** The ordered pairs that violate the guarantee of `peers`. */
export function findVisibilityErrors(worlds, getName = (world) => worlds.indexOf(world)) {
  const errors = [];
  worlds.forEach((observer, i) =>
    worlds.forEach((other, j) => {
      const radii = getDistance(observer.position, other.position) / observer.aoiRadius;
      const isVisible = observer.peers.has(other.id);
      if (i !== j && (isVisible ? radii > 1.25 : radii <= 1))
        errors.push(`${getName(observer)} ${isVisible ? 'lists' : 'misses'} ${getName(other)}`);
    }),
  );
  return errors;
}

export function computeDelaunayNeighbours(points) {
  const delaunay = Delaunay.from(points);
  return points.map((_, i) => [...delaunay.neighbors(i)]);
}

export function scatterPoints(random, count, width, height = width) {
  return Array.from({ length: count }, () => [width * random(), height * random()]);
}

export const range = (count, make = (i) => i) => Array.from({ length: count }, (_, i) => make(i));

export const createRow = (count, spacing = 20) => range(count, (i) => [spacing * i, 0]);
