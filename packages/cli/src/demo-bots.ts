/**
 * The demo's bots, which share a thread with each other and the server. On a saturated thread they would lose
 * their links and spend the remaining time on dials, so that nobody could play. So they join only while the
 * event loop has spare capacity, and leave while it has none.
 */
import { performance } from 'node:perf_hooks';
import { setTimeout as sleep } from 'node:timers/promises';
import { getErrorMessage } from '@aoicast/base';
import { startBot, type StopBot } from '../../../examples/arena/src/bots/node-bot.ts';

/** More than one player links to, so that some are relayed. */
export const DEFAULT_BOT_COUNT = 12;
const MIN_BOT_COUNT = 2;

/** Event loop utilisation. The gap between the two leaves capacity for the load of human players. */
const MAX_JOIN_UTILIZATION = 0.55;
const OVERLOAD_UTILIZATION = 0.95;
const JOIN_SAMPLE_MS = 400;
const MAX_JOIN_SAMPLES = 15;
const OVERLOAD_SAMPLE_MS = 2_000;

/** With `requestedCount`, that many join and stay. Resolves once `signal` has fired and all have left. */
export async function runBots(
  server: string,
  requestedCount: number | undefined,
  signal: AbortSignal,
): Promise<void> {
  const count = requestedCount ?? DEFAULT_BOT_COUNT;
  const bots: StopBot[] = [];
  const leaving: Promise<void>[] = [];
  const printBotCount = (): void =>
    console.log(
      `Bots playing: ${bots.length}${bots.length < count ? ' (this machine is too busy for more)' : ''}`,
    );

  try {
    while (bots.length < count) {
      const hasCapacity = bots.length < MIN_BOT_COUNT || (await waitForCapacity(signal));
      if (!hasCapacity && requestedCount === undefined) break;
      bots.push(await startBot(server, bots.length, signal));
    }
    if (count > 0) printBotCount();
    while (requestedCount === undefined && bots.length > MIN_BOT_COUNT) {
      if ((await measureUtilization(OVERLOAD_SAMPLE_MS, signal)) < OVERLOAD_UTILIZATION) continue;
      const remainingCount = Math.max(MIN_BOT_COUNT, Math.floor(0.75 * bots.length));
      leaving.push(...bots.splice(remainingCount).map((stop) => stop()));
      printBotCount();
      // The handoff of the leaving bots' data also takes processor time.
      await sleep(2 * OVERLOAD_SAMPLE_MS, undefined, { signal });
    }
  } catch (error) {
    if (!signal.aborted) printJoinError(error, bots.length);
  }
  if (!signal.aborted) await new Promise((resolve) => signal.addEventListener('abort', resolve));
  await Promise.all([...leaving, ...bots.map((stop) => stop())]);
}

async function measureUtilization(durationMs: number, signal: AbortSignal): Promise<number> {
  const before = performance.eventLoopUtilization();
  await sleep(durationMs, undefined, { signal });
  return performance.eventLoopUtilization(before).utilization;
}

async function waitForCapacity(signal: AbortSignal): Promise<boolean> {
  for (let sampleCount = 0; sampleCount < MAX_JOIN_SAMPLES; sampleCount++)
    if ((await measureUtilization(JOIN_SAMPLE_MS, signal)) < MAX_JOIN_UTILIZATION) return true;
  return false;
}

function printJoinError(error: unknown, botCount: number): void {
  console.error(
    botCount === 0 ? 'There are no bots:' : `Bot ${botCount + 1} could not join:`,
    getErrorMessage(error),
  );
  console.error('The game is still served. Open it in two windows to see two players meet.');
}
