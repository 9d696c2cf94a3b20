/** Runs a bot in Node, on real WebRTC and a real clock. */
import { joinWorld } from 'aoicast/node';
import { joinAsBot } from './bot.ts';

const STEP_MS = 100;

export type StopBot = () => Promise<void>;

/** Resolves once bot number `index` is playing. `signal` aborts the join. */
export async function startBot(server: string, index: number, signal: AbortSignal): Promise<StopBot> {
  const { player, step } = await joinAsBot((options) => joinWorld({ ...options, server, signal }), index);
  const { world } = player;
  let steppedAtMs = world.now();
  const timer = setInterval(() => {
    if (world.status === 'left') return clearInterval(timer);
    step(Math.min(world.now() - steppedAtMs, 5 * STEP_MS));
    steppedAtMs = world.now();
  }, STEP_MS);
  return world.leave;
}
