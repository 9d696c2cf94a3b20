/** How long after its `join` call a newcomer lists 99% of the players in its AOI. */
import { getDistance } from '@aoicast/base';
import type { Player } from '@aoicast/sim/scenarios/player-pool';
import { createRandomWalk } from '@aoicast/sim/scenarios/random-walk';
import { openScenario, populateScenario, type Scenario } from '@aoicast/sim/scenarios/scenario';

const JOINERS = 20;
const JOINS_OVER_MS = 4000;
const MIN_SEEN = 0.99;
const POLL_MS = 10;
const TIMEOUT_MS = 20_000;

export interface JoinTimes {
  /** Infinity for a joiner that never saw enough. */
  timesMs: number[];
}

export async function timeJoins(scenario: Scenario): Promise<JoinTimes> {
  const { pool, random } = openScenario(scenario);
  const { sim } = pool;
  await populateScenario(scenario, pool, random);
  // Joiners are not expected to see each other, since one that has just joined has no link yet.
  const existingPlayers = [...pool.players];

  function seesEnough({ world, position }: Player): boolean {
    if (!world) return false;
    const expected = existingPlayers.filter(
      (other) => getDistance(other.position, position) <= scenario.options.aoiRadius,
    );
    const seen = expected.filter((other) => other.world && world.peers.has(other.world.id));
    return seen.length >= MIN_SEEN * expected.length;
  }

  for (let i = 0; i < JOINERS; i++)
    pool.schedule(sim.now + JOINS_OVER_MS * random(), () =>
      pool.add(createRandomWalk(scenario, random, sim.now)),
    );
  const timesMs = new Map<Player, number>();
  for (const endMs = sim.now + TIMEOUT_MS; timesMs.size < JOINERS && sim.now < endMs;) {
    await pool.run(POLL_MS);
    for (const joiner of pool.players.slice(existingPlayers.length))
      if (!timesMs.has(joiner) && seesEnough(joiner)) timesMs.set(joiner, sim.now - joiner.joinedAtMs);
  }
  return {
    timesMs: pool.players.slice(existingPlayers.length).map((joiner) => timesMs.get(joiner) ?? Infinity),
  };
}
