/** Malformed messages and half-open sockets, while honest players keep joining. */
import { randomBytes } from 'node:crypto';
import { createConnection } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { computePercentile } from '@aoicast/sim/scenarios/statistics';
import { createClient, runConcurrently, getLoopbackAddress, printMetric, getRandomPosition } from './load.ts';
import { startAoicast, type ServerProcess } from './servers.ts';

const encodeMessage = (body: unknown) => `42${JSON.stringify(['message', body])}`;
const MALFORMED: (string | Buffer)[] = [
  encodeMessage(null),
  encodeMessage({ type: 'join', version: 1, world: 7 }),
  encodeMessage({ type: 'locate', x: 'here', y: 0, speed: 0 }),
  encodeMessage({ type: 'signal', to: 'a'.repeat(24), data: '<>' }),
  '42["message",{"type":"jo',
  `42["message",${'['.repeat(2000)}${']'.repeat(2000)}]`,
  '4'.repeat(20_000),
  'nonsense',
  randomBytes(200),
];

export async function runAbuse(messages: number, halfOpen: number): Promise<void> {
  console.log(
    `${messages} malformed messages, a socket each as each ends one, and ${halfOpen} half-open sockets`,
  );
  const server = await startAoicast();
  const sendMalformed = (count: number) =>
    runConcurrently(count, 32, async (n) => {
      const client = createClient(server.url, n);
      await client.expect('challenge');
      client.socket.send(MALFORMED[n % MALFORMED.length]!);
      await client.closed;
    });
  // Compiled code and caches would otherwise count as a leak.
  await sendMalformed(2000);
  const before = await server.read('memory');

  let isUnderAttack = true;
  const attack = Promise.all([
    sendMalformed(messages),
    runConcurrently(halfOpen, halfOpen, (n) => openStalledSocket(server, n)),
  ]).finally(() => (isUnderAttack = false));
  const joinsMs: number[] = [];
  while (isUnderAttack) {
    const startMs = performance.now();
    const honest = await createClient(server.url, joinsMs.length).join(getRandomPosition());
    joinsMs.push(performance.now() - startMs);
    await Promise.all([honest.close(), sleep(100)]);
  }
  await attack;
  await sleep(2000);
  const after = await server.read('memory');

  printMetric('honest joins meanwhile (one refusal fails the run)', joinsMs.length, '');
  printMetric('from before TCP connect to welcome, 99th percentile', computePercentile(joinsMs, 0.99), 'ms');
  printMetric('heap before', before.heapUsed / 1e6, 'MB');
  printMetric('heap after', after.heapUsed / 1e6, 'MB');
  printMetric('peak resident memory', after.peakRss / 1e6, 'MB');
  await server.stop();
}

/** Stops at one of three steps, and resolves once the server has hung up. */
function openStalledSocket({ url, port }: ServerProcess, n: number): Promise<unknown> {
  if (n % 3 === 0) return createClient(url, n).closed;
  const socket = createConnection({ host: '127.0.0.1', port, localAddress: getLoopbackAddress(n) });
  if (n % 3 === 1) socket.write('GET /aoicast/socket/ HTTP/1.1\r\nHost: ');
  socket.on('error', () => {}).resume();
  return new Promise((resolve) => socket.once('close', resolve));
}
