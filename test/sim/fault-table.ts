/**
 * Faults in a world of 200 walking peers. Each `inject` runs up to the moment from which the result is
 * measured.
 */
import { measureEventDelivery } from '@aoicast/sim/scenarios/event-delivery';
import { createRandomWalk } from '@aoicast/sim/scenarios/random-walk';
import { hashPair, openScenario, populateScenario, SCENARIOS } from '@aoicast/sim/scenarios/scenario';
import { SAMPLE_MS, VisibilitySampler } from '@aoicast/sim/scenarios/visibility-sampler';

const SCENARIO = { ...SCENARIOS.walk, peers: 200, width: 500, height: 375 };

function createPartitionFault(isCutOff) {
  return async ({ pool }) => {
    pool.sim.partition(pool.players.filter(isCutOff).map(({ world }) => world));
    await pool.run(20_000);
    pool.sim.heal();
    await pool.run(15_000);
  };
}

/** Events are emitted for `eventsMs`, and visibility is sampled for 4 s more. The slowest come first. */
export const FAULTS = {
  'all through a minute without the server': {
    inject: ({ pool }) => pool.sim.stopServer(),
    eventsMs: 56_000,
  },
  '15 s after a partition of 20 s, at random': { inject: createPartitionFault((_, i) => i % 2) },
  '15 s after a partition of 20 s, down the middle': {
    inject: createPartitionFault(({ position }) => position.x < 250),
  },
  '5 s after a fifth of the peers wake from 30 s frozen': {
    async inject({ pool }) {
      for (const player of pool.players.filter((_, i) => i % 5 === 0)) pool.freeze(player, 30_000);
      await pool.run(35_000);
    },
  },
  'while 2% leave each second, half by crashing, and as many join': {
    inject({ pool, random }) {
      for (let i = 0; i < 100; i++) {
        pool.schedule(pool.sim.now + (i * 1000) / (0.02 * SCENARIO.peers), () => {
          const playing = pool.present.filter(({ world }) => world);
          pool.remove(playing[Math.floor(random() * playing.length)], i % 2 ? 'crash' : 'leave');
          pool.add(createRandomWalk(SCENARIO, random, pool.sim.now));
        });
      }
    },
    eventsMs: 20_000,
    minAgeMs: 3000,
  },
  'while 30% of pairs can never link': {
    network: { canLink: (a, b) => hashPair(99, a, b) >= 0.3 },
    eventsMs: 15_000,
  },
  'under 25% loss': { network: { loss: 0.25 }, eventsMs: 15_000, minSeen: 0.99 },
  '5 s after half the peers crash at once': {
    async inject({ pool }) {
      for (const player of pool.players.filter((_, i) => i % 2)) pool.remove(player, 'crash');
      await pool.run(5000);
    },
  },
};

export async function runFault({ name, seed }) {
  const { network, inject, eventsMs = 5000, minAgeMs = 0 } = FAULTS[name];
  const scenario = { ...SCENARIO, ...network, seed };
  const { pool, random } = openScenario(scenario);
  await populateScenario(scenario, pool, random);
  await inject?.({ pool, random });

  const visibility = new VisibilitySampler(pool, minAgeMs);
  const firstSeen = visibility.sample();
  pool.onFrame.add(() => pool.sim.now % SAMPLE_MS === 0 && visibility.sample());
  const events = await measureEventDelivery(pool, eventsMs, minAgeMs);
  return { firstSeen, ...visibility.getMetrics(), ...events };
}
