import { mkdtempSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, expect, test } from 'vitest';
import { ROOT, startProcess } from './harness/processes.ts';

const cwd = mkdtempSync(join(tmpdir(), 'aoicast-'));
afterAll(() => rmSync(cwd, { recursive: true }));

const runSim = (flags) =>
  startProcess([process.execPath, join(ROOT, 'dist/cli.js'), 'sim', ...flags.split(' ')], { cwd }).exited;
/** Standard error is in the output too, so this also shows that no progress bar reaches a pipe. */
const getMetrics = async (flags) => JSON.parse((await runSim(`${flags} --json`)).output);

test('plays a named scene, and prints a table', async () => {
  const { code, output } = await runSim('room --seconds 5');
  expect(code).toBe(0);
  expect(output).toContain('8 simulated peers in 60 × 45');
  expect(output).toMatch(/^seen +100\.0000% +of 1120 sampled pairs/m);
  expect(output).toMatch(/^missed +0 +of 56 deliveries/m);
});

test('plays a scene of your own, the same for the same seed', async () => {
  const own =
    '--peers 10 --world 30x20 --speed 3 --turn-time 1 --aoi-radius 50 --loss 0 --seconds 1 --no-events';
  const [first, again, other] = await Promise.all(
    [1, 1, 2].map((seed) => getMetrics(`${own} --seed ${seed}`)),
  );
  expect(first).toMatchObject({ seen: 1, pairs: 4 * 10 * 9, links: 9, conditions: { peers: 10, loss: 0 } });
  expect(first.events).toBeUndefined();
  expect(again).toEqual(first);
  expect(other.upload).not.toBe(first.upload);
  expect((await getMetrics(`${own} --variant direct`)).upload).toBeGreaterThan(first.upload);
});

test('replays a trace over a matrix with fewer hosts than peers, and reports it', async () => {
  const rows = [1, 2, 3].flatMap((id) => [`0;${id};${id};0`, `200;${id};${id};${id}`]);
  writeFileSync(join(cwd, '<b>.csv'), ['frame;id;x;y', ...rows].join('\r\n'));
  writeFileSync(join(cwd, 'trips.tsv'), '300\t300\n300\t300\n');
  const replay = '--trace <b>.csv --frame-rate 10 --latency trips.tsv --loss 0 --min-age 6';

  const near = await getMetrics(`${replay} --scale 10 --report report.html`);
  expect(near).toMatchObject({ seen: 1, conditions: { peers: 3, seconds: 20 }, events: { missed: 0 } });
  expect(near.events.delayMs).toBeGreaterThanOrEqual(145);
  expect(near.events.delayMs).toBeLessThan(295);
  expect((await getMetrics(`${replay} --scale 1000 --no-events`)).pairs).toBe(0);
  expect((await getMetrics(`${replay} --min-age 0 --no-events`)).seen).toBeLessThan(1);

  const page = readFileSync(join(cwd, 'report.html'), 'utf8');
  expect(page.match(/<polyline points="\d/g)).toHaveLength(4);
  expect(page).toContain('&#60;b&#62;.csv');
  expect(page).not.toMatch(/<script|src=|href=|NaN/);
});

test.skipIf(process.platform === 'win32')('writes the report to a device behind a link', async () => {
  symlinkSync('/dev/null', join(cwd, 'device.html'));
  const flags = '--peers 2 --seconds 1 --no-events --report device.html';
  expect(await runSim(flags)).toMatchObject({ code: 0 });
  expect(statSync('/dev/null').isCharacterDevice()).toBe(true);
});

test.each([
  ['forest', 'Allowed choices are walk'],
  ['room --loss 5', 'Give a number from 0 to 1'],
  ['room --world 800', 'Give a size such as 800x600'],
  ['room --scale 20', 'Give one with --trace'],
  ['room --variant direct --iaoi-radius 5', 'sets its own IAOI'],
  ['room --report nowhere/report.html', 'The report cannot be written'],
  ['room --world 1e9x1e9 --aoi-radius 0.000001', 'osition'],
  ['--trace bad.csv --peers 3', 'cannot be used with'],
  ['--trace bad.csv', 'bad.csv, line 3: y must be a number, not "north"'],
  ['--latency missing.csv', 'missing.csv: ENOENT'],
])('refuses %s', async (flags, message) => {
  writeFileSync(join(cwd, 'bad.csv'), '0,1,0,0\n\n1,1,0,north\n');
  const { code, output } = await runSim(flags);
  expect(code).toBe(1);
  expect(output).toMatch(/^error: [^\n]*\n$/);
  expect(output).toContain(message);
});
