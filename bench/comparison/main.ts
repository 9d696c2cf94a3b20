/** `npm run bench:comparison`: one game on aoicast, Trystero and Colyseus, in real Chromium. `-- --help` has more. */
import { availableParallelism, cpus, loadavg } from 'node:os';
import { Argument, Command, Option } from 'commander';
import { createIntegerParser } from '../../packages/cli/src/flags.ts';
import { computeAccuracy } from './accuracy.ts';
import { startCounting } from './packet-counters.ts';
import { replayWorkload } from './replay.ts';
import { describeReplay, describeResults, describeTarget, type Result } from './report.ts';
import { runWorkload, type Library } from './run-workload.ts';
import { MAPS, type Workload } from './workload.ts';

const LIBRARIES = {
  aoicast: {
    name: 'aoicast',
    game: 'adapters/aoicast.ts',
    server: ['../../dist/cli.js', 'serve', '--host', '127.0.0.1', '--port'],
  },
  trystero: { name: 'Trystero', game: 'adapters/trystero.ts', server: ['adapters/nostr-relay.ts'] },
  colyseus: { name: 'Colyseus', game: 'adapters/colyseus.ts', server: ['adapters/colyseus-server.ts'] },
} satisfies Record<string, Library>;

type LibraryName = keyof typeof LIBRARIES;

const [mapNames, libraryNames] = [Object.keys(MAPS), Object.keys(LIBRARIES)];
const command = new Command('npm run bench:comparison --')
  .addArgument(new Argument('[maps...]').choices(mapNames).default(mapNames))
  .addOption(new Option('--only <libraries...>').choices(libraryNames).default(libraryNames))
  .option('--players <count>', 'on each map', createIntegerParser(1), 24)
  .option('--seconds <count>', "to measure for, in place of each map's own", createIntegerParser(1))
  .option('--seed <number>', 'of the motion', createIntegerParser(1), 1)
  .parse();
const [maps] = command.processedArgs as [(keyof typeof MAPS)[]];
const { only, players, seconds, seed } = command.opts<{
  only: LibraryName[];
  players: number;
  seconds?: number;
  seed: number;
}>();

startCounting();
console.log(
  `Node ${process.version}, ${availableParallelism()} × ${cpus()[0]?.model}, shared by all players and the ` +
    `server. Load at the start: ${loadavg()[0]?.toFixed(1)}. Bytes are IP bytes on loopback.\n`,
);
for (const map of maps) {
  const workload: Workload = { ...MAPS[map], players, seed, ...(seconds && { windowMs: 1000 * seconds }) };
  const results: Partial<Record<LibraryName, Result>> = {};
  for (const library of only) {
    const { name } = LIBRARIES[library];
    console.error(`Playing ${map} on ${name}…`);
    const run = await runWorkload(LIBRARIES[library], workload);
    results[library] = { name, ...run, ...computeAccuracy(workload, run.logs) };
  }

  console.log(describeResults(workload, Object.values(results)));
  const { aoicast, trystero, colyseus } = results;
  if (!aoicast) continue;
  if (map === 'spread' && trystero)
    console.log(describeTarget("Trystero's upload", trystero.upload, aoicast.upload, 2));
  if (map === 'spread' && colyseus) {
    const aoicastBytes = aoicast.serverBytes + aoicast.stunBytes;
    console.log(describeTarget("Colyseus's server traffic", colyseus.serverBytes, aoicastBytes, 100));
  }
  console.log(describeReplay(aoicast, await replayWorkload(workload)));
}
