/** `npm run bench`: runs the simulated cases that have no result yet, and prints all results. */
import { fileURLToPath } from 'node:url';
import { isDeepStrictEqual } from 'node:util';
import { SCENARIOS } from '@aoicast/sim/scenarios/scenario';
import { VARIANTS } from '@aoicast/sim/scenarios/variants';
import { Command, InvalidArgumentError } from 'commander';
import pLimit from 'p-limit';
import { parseCommaList, createIntegerParser } from '../../packages/cli/src/flags.ts';
import { getCaseName, type Case, type Kind, type ResultByKind, type VariantName } from './cases.ts';
import { isTimed, planCases, SUITES, type Selection } from './plan.ts';
import { formatReport } from './report.ts';
import { appendResult, readResults } from './results.ts';
import { SCENARIO_TARGETS } from './targets.ts';
import { bundleWorker } from './workers.ts';

interface Flags extends Selection {
  jobs: number;
  results: string;
  report?: boolean;
  fresh?: boolean;
}

function createListParser<Item>(read: (text: string) => Item): (text: string) => Item[] {
  return (text) => [...new Set(parseCommaList(text).map(read))];
}

function createNameParser(names: readonly string[]): (text: string) => string[] {
  return createListParser((name) => {
    if (names.includes(name)) return name;
    throw new InvalidArgumentError(`Choose from ${names.join(', ')}.`);
  });
}

const variants = Object.keys(VARIANTS) as VariantName[];
const flags = new Command('npm run bench --')
  .description('Lists go between commas. A case that has a result is not run again.')
  .option('--cases <list>', `any of ${SUITES.join(', ')}`, createNameParser(SUITES), ['scenes'])
  .option(
    '--scenes <list>',
    'scenes to run',
    createNameParser(Object.keys(SCENARIOS)),
    Object.keys(SCENARIO_TARGETS),
  )
  .option('--variants <list>', `any of ${variants.join(', ')} (default: all)`, createNameParser(variants))
  .option(
    '--seeds <list>',
    '(default: 1,2,3 for scenes, 1 for the rest)',
    createListParser(createIntegerParser(0)),
  )
  .option(
    '--seconds <n>',
    'time measured (default: 10 for scenes, 90 for server, else 5)',
    createIntegerParser(1, 3600),
  )
  .option(
    '--sizes <list>',
    'peers, for the flat case',
    createListParser(createIntegerParser(300, 100_000)),
    [1000, 10_000],
  )
  .option('--all-events', 'measure event delay for every variant, not for aoicast alone')
  .option('--jobs <n>', 'cases at once; those of cpu always run alone', createIntegerParser(1, 256), 1)
  .option(
    '--results <directory>',
    'where results are kept',
    fileURLToPath(new URL('results', import.meta.url)),
  )
  .option('--report', 'only print the results so far')
  .option('--fresh', 'first delete the results of the chosen cases')
  .parse()
  .opts<Flags>();

async function runMissing(cases: Case[]): Promise<void> {
  const known = readResults(flags.results);
  const missing = cases.filter((benchCase) => {
    const done = known.get(getCaseName(benchCase))?.case;
    return !done || !isDeepStrictEqual(done, { ...benchCase, events: benchCase.events || done.events });
  });
  const worker = await bundleWorker<Case, ResultByKind[Kind]>(new URL('worker.ts', import.meta.url));
  let count = 0;

  async function run(benchCase: Case): Promise<void> {
    const startMs = performance.now();
    try {
      appendResult(flags.results, {
        case: benchCase,
        result: await worker.run(benchCase, isTimed(benchCase)),
        build: worker.build,
      });
      const seconds = ((performance.now() - startMs) / 1000).toFixed(0);
      console.error(`${++count}/${missing.length} ${getCaseName(benchCase)} took ${seconds} s`);
    } catch (error) {
      console.error(`${++count}/${missing.length} ${getCaseName(benchCase)} failed: ${String(error)}`);
      process.exitCode = 1;
    }
  }
  const limit = pLimit(flags.jobs);
  await Promise.all(
    missing.filter((benchCase) => !isTimed(benchCase)).map((benchCase) => limit(run, benchCase)),
  );
  for (const benchCase of missing.filter(isTimed)) await run(benchCase);
}

if (!flags.report) {
  const cases = planCases(flags, variants);
  if (flags.fresh) for (const benchCase of cases) appendResult(flags.results, { case: benchCase });
  await runMissing(cases);
}
console.log(formatReport([...readResults(flags.results).values()]));
