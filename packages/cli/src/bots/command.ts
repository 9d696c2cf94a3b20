/** `aoicast bots`: real peers that move at random in any world, to put load on its server and its players. */
import { setTimeout as sleep } from 'node:timers/promises';
import { isPlainObject, type Point } from '@aoicast/base';
import { Command, InvalidArgumentError } from 'commander';
import {
  createFlag,
  createIntegerParser,
  createRangeParser,
  createServerFlag,
  createTokenFlag,
  createWorldFlag,
  MAX_LENGTH,
  parseLength,
  parseWorldSize,
} from '../flags.ts';
import { waitForStopSignal } from '../shutdown.ts';
import { BotPool, type BotPoolOptions } from './bot-pool.ts';
import { BotReport } from './report.ts';

/** All bots share one thread, which saturates well below this count. */
const MAX_BOTS = 1_000;
const REPORT_INTERVAL_MS = 5_000;
/** In square AOI radii. Gives about 14 bots in each AOI, unless they are so few that all fit in one. */
const AREA_PER_BOT = 0.22;
const RADII_PER_SECOND = 0.1;

interface BotsFlags extends Omit<BotPoolOptions, 'area' | 'speed'> {
  count: number;
  joinsPerSecond: number;
  area?: BotPoolOptions['area'];
  speed?: number;
  seconds?: number;
}

export function createBotsCommand(): Command {
  return new Command('bots')
    .description('put real WebRTC peers into a world, and report their metrics')
    .addOption(
      createFlag('--count <n>', 'how many join').argParser(createIntegerParser(1, MAX_BOTS)).default(20),
    )
    .addOption(createServerFlag())
    .addOption(createWorldFlag("the game's world").default('main'))
    .addOption(createFlag('--aoi-radius <n>', "the game's aoiRadius").argParser(parseLength).default(100))
    .addOption(createTokenFlag())
    .addOption(createFlag('--state <json>', 'the state of each, beside its name').argParser(parseJsonObject))
    .addOption(
      createFlag('--area <WxH>', 'where they walk (default: about 14 in each AOI)').argParser(parseWorldSize),
    )
    .addOption(
      createFlag('--centre <x,y>', 'the middle of that area')
        .argParser(parsePoint)
        .default({ x: 0, y: 0 }, '0,0'),
    )
    .addOption(
      createFlag('--speed <n>', 'units a second (default: a tenth of the radius)').argParser(
        createRangeParser(0, MAX_LENGTH),
      ),
    )
    .addOption(
      createFlag('--joins-per-second <n>', 'how fast they arrive')
        .argParser(createRangeParser(0.01, 1000))
        .default(5),
    )
    .addOption(
      createFlag('--seconds <n>', 'leave this long after the last has joined (default: at Ctrl-C)').argParser(
        createIntegerParser(0, 1_000_000),
      ),
    )
    .action(runBotsCommand);
}

function parsePoint(text: string): Point {
  const [x, y, ...extraParts] = text.split(',');
  if (!x || !y || extraParts.length > 0) throw new InvalidArgumentError('Give a point such as 400,-300.');
  const parseCoordinate = createRangeParser(-MAX_LENGTH, MAX_LENGTH);
  return { x: parseCoordinate(x), y: parseCoordinate(y) };
}

function parseJsonObject(text: string): object {
  try {
    const value: unknown = JSON.parse(text);
    if (isPlainObject(value)) return value;
  } catch {
    // The error below is more useful than the parser's.
  }
  throw new InvalidArgumentError(`Give a JSON object, such as '{"hp":5}'.`);
}

async function runBotsCommand({
  count,
  joinsPerSecond,
  seconds,
  area,
  speed,
  ...options
}: BotsFlags): Promise<void> {
  const side = options.aoiRadius * Math.sqrt(AREA_PER_BOT * count);
  const pool = new BotPool({
    ...options,
    area: area ?? { width: side, height: side },
    speed: speed ?? RADII_PER_SECOND * options.aoiRadius,
  });
  const stopController = new AbortController();
  const { signal } = stopController;
  const sleepUnlessStopped = (ms: number): Promise<void> => sleep(ms, undefined, { signal }).catch(() => {});
  const stopped = waitForStopSignal().then(() => stopController.abort());
  const report = new BotReport(pool);
  const reportTimer = setInterval(() => report.printLine(), REPORT_INTERVAL_MS);

  try {
    // An invalid flag would fail every join alike, so the first join's error ends the command.
    await pool.join(signal).catch((error: unknown) => {
      if (!signal.aborted) throw error;
    });
    console.log(`Bots are joining "${options.world}" at ${options.server} (Ctrl-C stops them)`);
    const joins: Promise<void>[] = [];
    while (joins.length < count - 1 && !signal.aborted) {
      await sleepUnlessStopped(1000 / joinsPerSecond);
      joins.push(
        pool
          .join(signal)
          .catch((error: unknown) => (signal.aborted ? undefined : report.recordFailure(error))),
      );
    }
    await Promise.all(joins);
    await (seconds === undefined ? stopped : sleepUnlessStopped(1000 * seconds));
    report.printSummary();
    if (report.hasFailures) process.exitCode = 1;
  } finally {
    clearInterval(reportTimer);
    await pool.leave();
  }
}
