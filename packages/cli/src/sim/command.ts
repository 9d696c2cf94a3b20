import { statSync } from 'node:fs';
import { access, appendFile, constants, open, writeFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { AoicastError, getErrorMessage } from '@aoicast/base';
import { runScenario, SCENARIOS, VARIANTS } from '@aoicast/sim';
import { Argument, Command, InvalidArgumentError, Option } from 'commander';
import { replaceFile, resolveWritePath } from '../atomic-write.ts';
import { createIntegerParser, createRangeParser, MAX_LENGTH, parseLength, parseWorldSize } from '../flags.ts';
import { withProgress } from './progress.ts';
import { renderHtmlReport } from './report.ts';
import {
  createSetup,
  DEFAULT_SECONDS,
  MAX_PEERS,
  MAX_SECONDS,
  type ScenarioFlags,
  type ScenarioName,
} from './setup.ts';
import { describeConditions, describeResult, formatTable } from './summary.ts';

interface SimFlags extends ScenarioFlags {
  json?: boolean;
  report?: string;
}

function parseHtmlPath(text: string): string {
  // A mistyped argument must not overwrite the trace.
  if (/\.html?$/i.test(text)) return text;
  throw new InvalidArgumentError('Give a file name that ends in .html.');
}

export function createSimCommand(): Command {
  const variants = Object.keys(VARIANTS);
  return new Command('sim')
    .description('play a scene on a simulated network, and measure it')
    .addArgument(
      new Argument('[scene]', 'the scene that the options change')
        .choices(Object.keys(SCENARIOS))
        .default('village'),
    )
    .optionsGroup('Players:')
    .option('--peers <n>', 'how many play', createIntegerParser(1, MAX_PEERS))
    .option('--world <size>', 'width and height, such as 800x600', parseWorldSize)
    .option('--speed <n>', 'in units a second', createRangeParser(0, MAX_LENGTH))
    .option('--turn-time <s>', 'mean time between turns', createRangeParser(0.01, 1e6))
    .addOption(
      new Option('--trace <file>', 'replay rows of frame, id, x, y instead').conflicts([
        'peers',
        'world',
        'speed',
        'turnTime',
      ]),
    )
    .option('--frame-rate <n>', "the trace's frames a second", createRangeParser(0.001, 1e6), 25)
    .option('--scale <n>', "multiplies the trace's coordinates", parseLength, 1)
    .optionsGroup('Protocol:')
    .option('--aoi-radius <n>', 'how far players see (default: 100)', parseLength)
    .option(
      '--iaoi-radius <n>',
      'link to everyone this near (default: the nearest few)',
      createRangeParser(0, MAX_LENGTH),
    )
    .addOption(new Option('--variant <name>', 'aoicast, or a baseline').choices(variants).default('aoicast'))
    .optionsGroup('Network:')
    .option('--latency <file>', 'a square matrix of round trips in ms (default: 20–60 ms one way)')
    .option(
      '--jitter <ms>',
      'packets are up to this early or late (default: 5)',
      createRangeParser(0, 10_000),
    )
    .option('--loss <share>', 'of packets, from 0 to 1 (default: 0.01)', createRangeParser(0, 1))
    .optionsGroup('Measuring:')
    .option('--seed <n>', 'the same seed gives the same run', createIntegerParser(0), 1)
    .option(
      '--seconds <s>',
      `time measured (default: ${DEFAULT_SECONDS}, or the whole trace)`,
      createRangeParser(0.25, MAX_SECONDS),
    )
    .option(
      '--min-age <s>',
      'younger peers need neither see nor be seen',
      createRangeParser(0, MAX_SECONDS),
      0,
    )
    .option('--no-events', 'skip the second run, which measures event delay')
    .option('--json', 'print JSON instead of a table')
    .option('--report <file.html>', 'also write a page with plots', parseHtmlPath)
    .action(runSimulation);
}

async function runSimulation(name: ScenarioName, flags: SimFlags, command: Command): Promise<void> {
  const isGiven = (option: string): boolean => command.getOptionValueSource(option) === 'cli';
  if (flags.trace === undefined && ['frameRate', 'scale'].some(isGiven))
    throw new AoicastError('bad-option', '--frame-rate and --scale describe a trace. Give one with --trace.');
  const { scenario, runOptions, conditions } = createSetup(name, flags);
  const writeReport = flags.report ? await openReport(flags.report) : undefined;

  const result = await withProgress((onProgress) => runScenario(scenario, { ...runOptions, onProgress }));
  console.log(
    flags.json
      ? JSON.stringify({ conditions, ...result }, null, 2)
      : [...describeConditions(conditions), '', formatTable(describeResult(result))].join('\n'),
  );
  await writeReport?.(renderHtmlReport(conditions, result));
}

/** Checks `path` before a run that may take minutes, without emptying an earlier report. Returns its writer. */
async function openReport(path: string): Promise<(html: string) => Promise<void>> {
  try {
    // A device or a pipe, such as /dev/stdout behind a link, cannot be replaced.
    if (statSync(path, { throwIfNoEntry: false })?.isFile() === false) {
      const handle = await open(path, 'w');
      return (html) =>
        writeFile(handle, html)
          .finally(() => handle.close())
          .catch(throwReportError);
    }
    await appendFile(path, '');
    const realPath = await resolveWritePath(path);
    await access(dirname(realPath), constants.W_OK);
    return (html) => replaceFile(realPath, html).catch(throwReportError);
  } catch (error) {
    throwReportError(error);
  }
}

function throwReportError(cause: unknown): never {
  throw new AoicastError('bad-option', `The report cannot be written: ${getErrorMessage(cause)}`, { cause });
}
