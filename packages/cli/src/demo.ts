import { fileURLToPath } from 'node:url';
import { createSignalingServer } from '@aoicast/signaling-server';
import { Command } from 'commander';
import { DEFAULT_BOT_COUNT, runBots } from './demo-bots.ts';
import { createFlag, createHostFlag, createPortFlag, createIntegerParser } from './flags.ts';
import { loadSecret } from './key-file.ts';
import { waitForStopSignal } from './shutdown.ts';

/** All bots share one thread. */
const MAX_BOTS = 100;

interface DemoFlags {
  port: number;
  host: string;
  bots?: number;
}

export function createDemoCommand(): Command {
  return new Command('demo')
    .description('serve the arena game, with bots to play against')
    .addOption(createPortFlag())
    .addOption(createHostFlag())
    .addOption(
      createFlag(
        '--bots <n>',
        `how many bots join, over real WebRTC (default: ${DEFAULT_BOT_COUNT}, or fewer on a busy machine)`,
      ).argParser(createIntegerParser(0, MAX_BOTS)),
    )
    .action(runDemo);
}

async function runDemo({ port, host, bots }: DemoFlags): Promise<void> {
  const server = await createSignalingServer({
    port,
    host,
    // The build puts the game beside the bundle that this file becomes part of.
    staticDir: fileURLToPath(new URL('arena', import.meta.url)),
    secret: await loadSecret(),
  });
  const stopping = waitForStopSignal();
  console.log(`Play at ${server.url} (Ctrl-C stops it)`);

  const stopBots = new AbortController();
  const running = runBots(server.url, bots, stopBots.signal);
  await stopping;
  stopBots.abort();
  await running;
  await server.close();
}
