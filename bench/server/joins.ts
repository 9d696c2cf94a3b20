/** How fast one process admits players, how soon each is answered, and what holding them costs. */
import { setTimeout as sleep } from 'node:timers/promises';
import { computePercentile } from '@aoicast/sim/scenarios/statistics';
import type { BareClient } from '../../signaling-server/test/bare-client.ts';
import { createClient, runConcurrently, printMetric, getRandomPosition } from './load.ts';
import { startAoicast } from './servers.ts';

const PACED_JOINS_PER_SECOND = 450;
const LOCATE_INTERVAL_MS = 20_000;

export async function joinAtMaxRate(players: number): Promise<void> {
  console.log(`${players} players join one world, 64 at a time`);
  const server = await startAoicast();
  const before = await server.read('cpu');
  const startMs = performance.now();
  const clients = await runConcurrently(players, 64, (n) =>
    createClient(server.url, n).join(getRandomPosition()),
  );
  const seconds = (performance.now() - startMs) / 1000;
  const after = await server.read('cpu');
  await runConcurrently(players, 64, (n) => clients[n]!.locate(n % 2500, n % 1900, 10));

  printMetric('admitted', players / seconds, 'a second');
  printMetric('admitted, per second of server CPU', (1000 * players) / (after.cpuMs - before.cpuMs), '');
  printMetric('peak resident memory', (await server.read('cpu')).peakRss / 1e6, 'MB');
  await server.stop();
  await Promise.all(clients.map((client) => client.closed));
}

/** Joins keep to their schedule however slow the responses are, which avoids coordinated omission. */
export async function joinPaced(players: number): Promise<void> {
  console.log(
    `${players} players join at ${PACED_JOINS_PER_SECOND} a second, and go on reporting their positions`,
  );
  const server = await startAoicast();
  const timers: NodeJS.Timeout[] = [];

  function locateAfter(client: BareClient, delayMs: number): void {
    const timer = setTimeout(() => {
      client.send({ type: 'locate', ...getRandomPosition() });
      locateAfter(client, LOCATE_INTERVAL_MS);
    }, delayMs);
    timers.push(timer);
  }

  async function timeJoin(n: number, dueMs: number): Promise<{ responseMs: number; totalMs: number }> {
    const client = createClient(server.url, n);
    const join = client.keys.createJoinMessage((await client.expect('challenge')).nonce, getRandomPosition());
    const sentMs = performance.now();
    client.send(join);
    await client.expect('welcome');
    locateAfter(client, Math.random() * LOCATE_INTERVAL_MS);
    return { responseMs: performance.now() - sentMs, totalMs: performance.now() - dueMs };
  }

  const startMs = performance.now();
  const joins = [];
  for (let n = 0; n < players; n++) {
    const dueMs = startMs + (1000 * n) / PACED_JOINS_PER_SECOND;
    if (dueMs > performance.now()) await sleep(dueMs - performance.now());
    joins.push(timeJoin(n, dueMs));
  }
  const times = await Promise.all(joins);
  timers.forEach(clearTimeout);

  const responseTimes = times.map(({ responseMs }) => responseMs);
  const totals = times.map(({ totalMs }) => totalMs);
  printMetric('join to welcome, median', computePercentile(responseTimes, 0.5), 'ms');
  printMetric('join to welcome, 99th percentile', computePercentile(responseTimes, 0.99), 'ms');
  printMetric('from before TCP connect to welcome, 99th percentile', computePercentile(totals, 0.99), 'ms');
  await server.stop();
}
