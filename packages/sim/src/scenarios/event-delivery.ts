/** Has each player emit a small reliable event every 5 s, and checks who gets it, when and how often. */
import { getDistance } from '@aoicast/base';
import type { World } from '@aoicast/sdk';
import type { PlayerPool, Player, ScenarioGame } from './player-pool.ts';
import { computePercentile } from './statistics.ts';

const PING_INTERVAL_MS = 5000;
/** Every player that stays in the sender's AOI for this long is expected to get the event. */
const EXPECTED_IN_RANGE_MS = 2000;
/** Time for the last events to arrive or be retransmitted. */
export const DRAIN_MS = 4000;

export interface EventMetrics {
  owed: number;
  missed: number;
  /** Duplicated or out of order. */
  misordered: number;
  /** 95th percentile. */
  delayMs: number;
}

interface Ping {
  sender: Player;
  sentAtMs: number;
  expectedReceivers: Player[];
  delaysMs: Map<Player, number>;
}

/** Runs for `durationMs`, and then for `DRAIN_MS`. */
export async function measureEventDelivery(
  pool: PlayerPool,
  durationMs: number,
  minAgeMs = 0,
): Promise<EventMetrics> {
  const { sim } = pool;
  const startMs = sim.now;
  const pings: Ping[] = [];
  const unsubscribes: (() => void)[] = [];
  let misordered = 0;

  function listen(player: Player, world: World<ScenarioGame>): void {
    const latest = new Map<string, number>();
    const unsubscribe = world.onAOIEvent('ping', ({ peer, data: index }) => {
      if (index <= (latest.get(peer.id) ?? -1)) misordered++;
      latest.set(peer.id, index);
      const ping = pings[index];
      ping?.delaysMs.set(player, sim.now - ping.sentAtMs);
    });
    unsubscribes.push(unsubscribe);
  }

  const isInRangeOf = (sender: Player) => (other: Player) =>
    other !== sender &&
    (other.goneAtMs ?? sender.goneAtMs) === undefined &&
    getDistance(other.position, sender.position) <= pool.options.aoiRadius;
  let lastFrameMs = startMs;
  let firstOpen = 0;

  function handleFrame(): void {
    for (const ping of pings.slice(firstOpen)) {
      if (sim.now - ping.sentAtMs > EXPECTED_IN_RANGE_MS) firstOpen++;
      else ping.expectedReceivers = ping.expectedReceivers.filter(isInRangeOf(ping.sender));
    }
    const measuredPlayers = pool.present.filter((player) => sim.now - player.joinedAtMs >= minAgeMs);
    for (const sender of sim.now - startMs > durationMs ? [] : measuredPlayers) {
      // Spreads the players evenly over the period.
      const phaseMs = (sender.joinedAtMs * 7919 + pool.players.indexOf(sender) * 617) % PING_INTERVAL_MS;
      const isDue =
        Math.floor((sim.now + phaseMs) / PING_INTERVAL_MS) >
        Math.floor((lastFrameMs + phaseMs) / PING_INTERVAL_MS);
      if (!isDue || !sender.world) continue;
      sender.world.emit('ping', pings.length);
      pings.push({
        sender,
        sentAtMs: sim.now,
        expectedReceivers: measuredPlayers.filter(isInRangeOf(sender)),
        delaysMs: new Map(),
      });
    }
    lastFrameMs = sim.now;
  }

  for (const player of pool.players) if (player.world) listen(player, player.world);
  pool.onJoined.add(listen);
  pool.onFrame.add(handleFrame);
  await pool.run(durationMs + DRAIN_MS);
  pool.onJoined.delete(listen);
  pool.onFrame.delete(handleFrame);
  for (const unsubscribe of unsubscribes) unsubscribe();

  const delaysMs = pings.flatMap(({ expectedReceivers, delaysMs }) =>
    expectedReceivers.map((player) => delaysMs.get(player) ?? Infinity),
  );
  return {
    owed: delaysMs.length,
    missed: delaysMs.filter((delayMs) => delayMs === Infinity).length,
    misordered,
    delayMs: computePercentile(delaysMs, 0.95),
  };
}
