/** `npm run bench:api-latency -- [PATTERN]`: times the calls whose row matches, over real WebRTC on loopback. */
import { availableParallelism, cpus, loadavg } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { MAX_EVENT_BYTES, MAX_MESSAGE_BYTES, MAX_STATE_BYTES } from '@aoicast/base';
import { Command } from 'commander';
import { formatMarkdownTable } from '../scenarios/markdown.ts';
import { startAoicast } from '../server/servers.ts';
import type { Case, Timing } from './worker-api.ts';
import { launchInChromium, launchInNode, type WorkerHandle } from './workers.ts';

const SMALL_BYTES = 128;
const FAR_X = 5000;
/** A joiner is not visible until it has links. */
const SETTLE_MS = 3000;
/** About as many real peers as one process can hold. */
const BOT_COUNT = 25;
const PLATFORMS = { Node: launchInNode, Chromium: launchInChromium };

function createCases(call: Case['call'], bytes: number, ...payloads: Case['payload'][]): Case[] {
  const rounds = bytes < 2 ** 20 ? 15 : bytes < MAX_MESSAGE_BYTES ? 7 : 3;
  return payloads.map((payload) => ({ call, payload, bytes, rounds }));
}

const CASES = [
  createCases('emit', SMALL_BYTES, 'JSON'),
  createCases('emit', MAX_EVENT_BYTES, 'bytes', 'JSON'),
  createCases('setState', SMALL_BYTES, 'JSON'),
  createCases('setState', MAX_STATE_BYTES, 'bytes', 'JSON'),
  createCases('send', SMALL_BYTES, 'JSON'),
  createCases('send', 2 ** 20, 'bytes', 'JSON', 'mixed'),
  createCases('send', MAX_MESSAGE_BYTES, 'bytes', 'JSON', 'mixed'),
  createCases('request', SMALL_BYTES, 'JSON'),
  createCases('request', MAX_MESSAGE_BYTES, 'bytes', 'JSON'),
].flat();

function describeSize(bytes: number): string {
  return bytes < 2 ** 10
    ? `${bytes} B`
    : bytes < 2 ** 20
      ? `${bytes / 2 ** 10} KiB`
      : `${bytes / 2 ** 20} MiB`;
}

const command = new Command('npm run bench:api-latency --')
  .argument('[pattern]', 'time only the rows that match this regular expression')
  .parse();
const pattern = new RegExp(command.args[0] ?? '');
const rows = new Map<string, string[]>();

async function addRow(label: string, measure: () => Promise<Timing>): Promise<void> {
  if (!pattern.test(label)) return;
  const { callMs, doneMs } = await measure();
  const cells = [callMs, doneMs].map((ms) => ms?.toFixed(ms < 1 ? 3 : ms < 100 ? 1 : 0) ?? '');
  rows.set(label, [...(rows.get(label) ?? []), ...cells]);
  console.error(`  ${label}: ${cells.filter(Boolean).join(', ')}`);
}

async function timeCalls(
  server: string,
  world: string,
  [caller, listener]: [WorkerHandle, WorkerHandle],
): Promise<void> {
  await listener('listen', server, world, 10);
  await caller('joinAndWait', server, world, 1);
  for (const benchCase of CASES)
    await addRow(`${benchCase.call}, ${describeSize(benchCase.bytes)}, ${benchCase.payload}`, () =>
      caller('timeCase', benchCase),
    );
  await addRow('teleport, within the AOI', () => caller('timeTeleport', 20, 10));
  await addRow('teleport, 50 radii', async () => {
    await listener('listen', server, world, FAR_X);
    await sleep(SETTLE_MS);
    return caller('timeTeleport', FAR_X, 10);
  });
  await addRow('move and read 1 position', () => caller('timeFrames'));
  await addRow(`move and read ${BOT_COUNT} positions`, () =>
    launchInNode(1, async ([bots]) => {
      await bots!('addBots', server, `${world} crowd`, BOT_COUNT);
      await caller('joinAndWait', server, `${world} crowd`, BOT_COUNT);
      return caller('timeFrames');
    }),
  );
}

console.log(
  `Node ${process.version}, ${availableParallelism()} × ${cpus()[0]?.model}, shared by both ends. Load at the ` +
    `start: ${loadavg()[0]?.toFixed(1)}.\n\nIn ms: medians, and means for frames. "Call" is until the call returns. ` +
    '"Done" is until the other\'s handler runs, or until `request` or `teleport` resolves.\n',
);
for (const [platform, launchWorkers] of Object.entries(PLATFORMS)) {
  console.error(`Timing in ${platform}…`);
  const server = await startAoicast();
  await launchWorkers(2, (workers) =>
    timeCalls(server.url, platform, workers as [WorkerHandle, WorkerHandle]),
  ).finally(server.stop);
}
const heading = Object.keys(PLATFORMS).flatMap((platform) => [`${platform}: call`, `${platform}: done`]);
console.log(
  formatMarkdownTable(
    ['', ...heading],
    [...rows].map(([label, cells]) => [label, ...cells]),
  ),
);
