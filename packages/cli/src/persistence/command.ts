import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { AoicastError } from '@aoicast/base';
import { PersistencePeer, type WorldSnapshot } from '@aoicast/entities';
import { joinWorld } from '@aoicast/node';
import { Command } from 'commander';
import {
  createFlag,
  createIntegerParser,
  createServerFlag,
  createTokenFlag,
  createWorldFlag,
  parseLength,
} from '../flags.ts';
import { waitForStopSignal } from '../shutdown.ts';
import { formatSaveData, type SaveData } from './format.ts';
import { SaveFile } from './save-file.ts';

const DEFAULT_WORLD = 'main';
const DEFAULT_AOI_RADIUS = 100;
const DEFAULT_INTERVAL_SECONDS = 5;
/** Tombstones last a minute. With a longer interval, a removal could not be distinguished from data loss. */
const MAX_INTERVAL_SECONDS = 30;
/** How long the final save may take after the stop signal. */
const FINAL_SAVE_TIMEOUT_MS = 8000;

interface KeepFlags {
  file: string;
  server: string;
  world?: string;
  aoiRadius?: number;
  token?: string;
  interval: number;
}

export function createKeepCommand(): Command {
  return new Command('keep')
    .description(
      'stay in a world, save its index and entities to a file, and restore them when they are gone',
    )
    .addOption(
      createFlag('--file <path>', 'where the world is saved; made if it is missing').makeOptionMandatory(),
    )
    .addOption(createServerFlag())
    .addOption(createWorldFlag(`the game's world (default: the file's, or "${DEFAULT_WORLD}")`))
    .addOption(
      createFlag(
        '--aoi-radius <n>',
        `the game's aoiRadius (default: the file's, or ${DEFAULT_AOI_RADIUS})`,
      ).argParser(parseLength),
    )
    .addOption(createTokenFlag())
    .addOption(
      createFlag('--interval <seconds>', 'the pause between saves')
        .argParser(createIntegerParser(1, MAX_INTERVAL_SECONDS))
        .default(DEFAULT_INTERVAL_SECONDS),
    )
    .action(async (flags: KeepFlags) => {
      const saveFile = await SaveFile.open(flags.file);
      try {
        await runKeeper(saveFile, flags);
      } finally {
        await saveFile.close();
      }
    });
}

async function runKeeper(saveFile: SaveFile, flags: KeepFlags): Promise<void> {
  const { file, server, token, interval } = flags;
  const saved = await readSave(saveFile, flags);
  // Detects an unwritable path now, and not at the first save that has contents.
  if (!saved.index && !saved.entities) await saveFile.write(formatSaveData(saved));
  const world = await joinWorld({
    server,
    token,
    position: { x: 0, y: 0 },
    world: saved.world,
    aoiRadius: saved.aoiRadius,
    observer: true,
  });
  const stopping = waitForStopSignal();
  const stopController = new AbortController();
  void stopping.then(() => stopController.abort());

  const keeper = new PersistencePeer(world, saved.id, saved);
  let lastWrittenText: string | undefined;
  let lastErrorMessage: string | undefined;
  let displacedCount = 0;
  async function save(): Promise<void> {
    try {
      const contents = await keeper.update().catch(async (error: unknown) => {
        // The world cannot be read, but a deleted or replaced file can still get the last save back.
        await saveFile.restore();
        throw error;
      });
      // The count persists until the archive has been written.
      displacedCount ||= keeper.displacedCount;
      if (displacedCount > 0)
        await archiveSaveFile(saveFile, lastWrittenText ?? formatSaveData(saved), displacedCount);
      displacedCount = 0;
      const text = formatSaveData({ ...saved, ...contents });
      await saveFile.write(text);
      if (text === lastWrittenText) return void (lastErrorMessage = undefined);
      if (lastWrittenText === undefined)
        console.log(`Keeping world "${saved.world}" in ${file} (Ctrl-C stops it)`);
      console.log(`Saved ${formatSummary(contents)}`);
      lastWrittenText = text;
      lastErrorMessage = undefined;
    } catch (error) {
      if (!(error instanceof AoicastError) || error.code === 'bounds-mismatch') throw error;
      if (error.message !== lastErrorMessage)
        console.error(`Not saved, and the last save stands: ${error.message}`);
      lastErrorMessage = error.message;
    }
  }

  async function saveUntilStopped(): Promise<void> {
    while (!stopController.signal.aborted) {
      await save();
      await sleep(1000 * interval, undefined, { signal: stopController.signal }).catch(() => {});
    }
    await save();
  }

  try {
    const hasTimedOut = await Promise.race([
      saveUntilStopped(),
      stopping.then(() => sleep(FINAL_SAVE_TIMEOUT_MS, true, { ref: false })),
    ]);
    if (hasTimedOut)
      console.error(`The final save exceeded the ${FINAL_SAVE_TIMEOUT_MS} ms timeout. The last save stands.`);
    if (hasTimedOut || lastErrorMessage !== undefined) process.exitCode = 1;
  } finally {
    await world.leave();
  }
}

async function readSave(saveFile: SaveFile, { file, world, aoiRadius }: KeepFlags): Promise<SaveData> {
  const saved = await saveFile.read();
  if (!saved?.index && !saved?.entities)
    return { id: randomUUID(), world: world ?? DEFAULT_WORLD, aoiRadius: aoiRadius ?? DEFAULT_AOI_RADIUS };
  if (world !== undefined && world !== saved.world) {
    throw new AoicastError(
      'bad-option',
      `${file} holds the world "${saved.world}", not "${world}". Name another --file, or change "world" in it.`,
    );
  }
  // A game may change its radius and keep its contents.
  return { ...saved, aoiRadius: aoiRadius ?? saved.aoiRadius };
}

/** The next save has the players' versions of these ids, so the previous save is archived beside it. */
async function archiveSaveFile(saveFile: SaveFile, text: string, count: number): Promise<void> {
  const copy = await saveFile.archive(text);
  console.error(
    `Players came before the keeper, and have made ${count} of its ids anew. The last save is kept as ${copy}`,
  );
}

function formatSummary({ index, entities }: WorldSnapshot): string {
  const { living = [], taken = [] } = entities ?? {};
  return `items: ${index?.items.length ?? 0}, entities: ${living.length}, taken ids: ${taken.length}`;
}
