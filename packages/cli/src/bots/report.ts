/** Metrics of a bot pool. Its bots share a process, so each one's view can be compared with the true positions. */
import { monitorEventLoopDelay } from 'node:perf_hooks';
import { AoicastError, getDistance } from '@aoicast/base';
import type { World } from '@aoicast/sdk';
import { computeMean, computePercentile } from '@aoicast/sim';
import type { BotPool } from './bot-pool.ts';

/** Above this event loop delay, the metrics describe this process and not the server. */
const OVERLOAD_DELAY_MS = 200;

export class BotReport {
  private readonly pool: BotPool;
  private readonly failures = new Map<string, number>();
  private readonly eventLoopDelay = monitorEventLoopDelay();
  private readonly startMs = performance.now();

  constructor(pool: BotPool) {
    this.pool = pool;
    this.eventLoopDelay.enable();
  }

  get hasFailures(): boolean {
    return this.failures.size > 0;
  }

  recordFailure(error: unknown): void {
    if (!(error instanceof AoicastError)) throw error;
    const count = this.failures.get(error.code) ?? 0;
    if (count === 0) console.error(`A bot could not join (${error.code}): ${error.message}`);
    this.failures.set(error.code, count + 1);
  }

  printLine(): void {
    const { worlds } = this.pool;
    const stats = worlds.map((world) => world.stats());
    const formatMean = (values: number[]): string => (computeMean(values) || 0).toFixed(1);
    const statuses = ['online', 'serverless', 'isolated'].flatMap((status) => {
      const count = worlds.filter((world) => world.status === status).length;
      return count > 0 || status === 'online' ? [`${count} ${status}`] : [];
    });
    const parts = [
      `${Math.round((performance.now() - this.startMs) / 1000)} s`.padStart(6),
      statuses.join(', '),
      `seen ${(100 * computeVisibleRatio(worlds)).toFixed(1)}%`,
      `each: ${formatMean(worlds.map(({ peers }) => peers.size))} in sight`,
      `${formatMean(stats.map(({ links }) => links.length))} links`,
      `${formatMean(stats.map(({ bytesSentPerSecond }) => bytesSentPerSecond / 1000))} kB/s up`,
    ];
    if (this.eventLoopDelay.percentile(90) / 1e6 > OVERLOAD_DELAY_MS)
      parts.push('(overloaded: run fewer in each process)');
    this.eventLoopDelay.reset();
    console.log(parts.join('  '));
  }

  printSummary(): void {
    this.printLine();
    const { joinMs } = this.pool;
    const getJoinPercentile = (ratio: number): number => Math.round(computePercentile(joinMs, ratio));
    if (joinMs.length > 0)
      console.log(
        `Joined: ${joinMs.length}, in ${getJoinPercentile(0.5)} ms at the median and ${getJoinPercentile(1)} at worst`,
      );
    for (const [code, count] of this.failures) console.log(`Failed with ${code}: ${count}`);
  }
}

/** Of the pairs of bots within an AOI radius, the ratio in which one has the other in `peers`. */
function computeVisibleRatio(worlds: World[]): number {
  const positions = worlds.map(({ id, position }) => ({ id, position }));
  const visibilityFlags = worlds.flatMap(({ id: localId, position: localPosition, aoiRadius, peers }) =>
    positions
      .filter(({ id, position }) => id !== localId && getDistance(position, localPosition) <= aoiRadius)
      .map(({ id }) => Number(peers.has(id))),
  );
  return visibilityFlags.length > 0 ? computeMean(visibilityFlags) : 1;
}
