/** Runs a workload in the simulator, on a network like loopback, to check its byte counts against the kernel's. */
import { measureMetrics } from '../../packages/sim/src/scenarios/metrics.ts';
import { PlayerPool } from '../../packages/sim/src/scenarios/player-pool.ts';
import { createSimulation } from '../../packages/sim/src/simulation.ts';
import type { Traffic } from './run-workload.ts';
import {
  AOI_RADIUS,
  FRAME_MS,
  isEventDue,
  getJoinAtMs,
  createTrajectory,
  getMeasurementWindow,
  type Workload,
} from './workload.ts';

/** From one page's `send` to another's handler. */
const LOOPBACK_MS = 1;

export type Replay = Traffic & { links: number };

export async function replayWorkload(workload: Workload): Promise<Replay> {
  const sim = createSimulation({ seed: workload.seed, latencyMs: LOOPBACK_MS });
  const pool = new PlayerPool(sim, { aoiRadius: AOI_RADIUS }, FRAME_MS);
  pool.onFrame.add(() =>
    pool.players.forEach(({ world }, player) => {
      if (isEventDue(workload, player, sim.now - FRAME_MS, sim.now)) world?.emit('ping', sim.now);
    }),
  );
  for (let player = 0; player < workload.players; player++) {
    await pool.run(getJoinAtMs(player) - sim.now);
    pool.add(createTrajectory(workload, player), { state: { player } });
  }
  await pool.run(getMeasurementWindow(workload).startMs - sim.now);
  const { upload, packetsPerSecond, serverBytes, links } = await measureMetrics(pool, workload.windowMs);
  return { upload, packets: packetsPerSecond, serverBytes, links };
}
