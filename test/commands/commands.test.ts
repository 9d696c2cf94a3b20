/** Runs each benchmark, the soak and the fuzzer at a small size, so that none of them breaks unnoticed. */
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { readProjectFile } from '../harness/markdown.ts';
import { startProcess } from '../harness/processes.ts';

const { scripts } = JSON.parse(readProjectFile('package.json'));
const outputDirectory = mkdtempSync(join(tmpdir(), 'aoicast-'));
afterAll(() => rmSync(outputDirectory, { recursive: true }));

/** By npm script: its arguments, and a line of results that it must print. */
const COMMANDS = {
  bench: [`--scenes room --variants aoicast --seeds 1 --seconds 1 --results ${outputDirectory}`, /100\.0+%/],
  'bench:api-latency': ['^emit,.128', /emit, 128 B, JSON( +\| +[\d.]+){4}/],
  'bench:arena': ['--frames 5', /Frames a second: \d/],
  'bench:comparison': ['bunched --players 2 --seconds 1', /Upload per player, kB\/s( +\| +[\d.]+){3}/],
  'bench:paper': [`--max-peers 100 --settle 1 --output ${outputDirectory}`, /^\| 100 +\| +\d/m],
  'bench:server': ['--quick joins', /admitted +\d+ a second/],
  'bench:storage': ['index-crash --peers 12 --seeds 1', /\| +12 +\|/],
  fuzz: ['--rounds 1 --inputs 2000', /1 passed, 0 failed/],
  soak: ['--seeds 1', /1 passed, 0 failed/],
};

test('every such script is listed, except the browser soak, whose shortest run takes four minutes', () => {
  const names = Object.keys(scripts).filter((name) => /^(bench|soak|fuzz)/.test(name));
  expect(names.sort()).toEqual([...Object.keys(COMMANDS), 'soak:browser'].sort());
});

test.each(Object.entries(COMMANDS))('npm run %s', async (name, [args, expectedOutput]) => {
  // `npm run test:commands` has built already.
  const argv = `${scripts[name].replace('npm run build && ', '')} ${args}`.split(' ');
  const { code, output } = await startProcess(argv).exited;
  expect(output).toMatch(expectedOutput);
  expect(code).toBe(0);
});
