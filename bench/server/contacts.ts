/** The CPU time of finding a peer's contacts, in a small world and in one a hundred times its size. */
import { randomBytes } from 'node:crypto';
import { setImmediate as settle } from 'node:timers/promises';
import { PROTOCOL_VERSION, type PositionReport } from '@aoicast/core';
import { Matchmaker } from '@aoicast/signaling-server/matchmaker';
import { WorldRegistry } from '@aoicast/signaling-server/matchmaking/world-registry';
import { computePercentile } from '@aoicast/sim/scenarios/statistics';
import { printMetric } from './load.ts';

const SETTINGS = { name: 'main', aoiRadius: 100, version: PROTOCOL_VERSION };
const LOCATE_INTERVAL_MS = 20_000;
const CALLS = 5000;
const ROUNDS = 9;

/** The width of the world, for so many peers. Its height is three quarters of that. */
const LAYOUTS: Record<string, { width: (peers: number) => number; speed: number }> = {
  'walking, the world grows with them': { width: (peers) => 800 * Math.sqrt(peers / 1000), speed: 10 },
  'running, all in 800 × 600': { width: () => 800, speed: 30 },
  'standing on one spot': { width: () => 0, speed: 0 },
};

export async function findContacts(): Promise<void> {
  for (const [name, { width, speed }] of Object.entries(LAYOUTS)) {
    console.log(`Contacts among 100,000 peers and among 1,000: ${name}`);
    const small = await createPopulatedWorld(1000, width(1000), speed);
    const large = await createPopulatedWorld(100_000, width(100_000), speed);
    await compareTimes('a locate: validate, index, search, encode', small.locate, large.locate);
    await compareTimes('the search alone', small.search, large.search);
  }
}

/** Alternates the two, so that both sizes run under the same load. */
async function compareTimes(label: string, small: () => void, large: () => void): Promise<void> {
  const smallTimes = [];
  const largeTimes = [];
  for (let round = 0; round < ROUNDS; round++) {
    smallTimes.push(await measureMicroseconds(small));
    largeTimes.push(await measureMicroseconds(large));
  }
  const [smallUs, largeUs] = [computePercentile(smallTimes, 0.5), computePercentile(largeTimes, 0.5)];
  printMetric(
    label,
    largeUs / smallUs,
    `times as long (${largeUs.toFixed(1)} µs against ${smallUs.toFixed(1)})`,
  );
}

async function measureMicroseconds(call: () => void): Promise<number> {
  const before = process.cpuUsage();
  for (let i = 0; i < CALLS; i++) call();
  await settle();
  const { user, system } = process.cpuUsage(before);
  return (user + system) / CALLS;
}

/** The real matchmaker with no sockets, and no cryptography, which a locate does not use. */
async function createPopulatedWorld(
  peers: number,
  width: number,
  speed: number,
): Promise<Record<'locate' | 'search', () => void>> {
  let nowMs = 0;
  const registry = new WorldRegistry();
  const matchmaker = new Matchmaker({
    nowMs: () => nowMs,
    random: Math.random,
    nonce: () => '',
    signer: { signingKey: new Uint8Array(32), sign: () => Promise.resolve(new Uint8Array(64)) },
    verify: () => Promise.resolve(true),
    registry,
  });
  const getRandomPosition = (): PositionReport => ({
    x: width * Math.random(),
    y: 0.75 * width * Math.random(),
    speed,
  });
  const { name, ...settings } = SETTINGS;
  const proof = Buffer.alloc(64).toString('base64');
  const socket = {
    send: (message: unknown) => void JSON.stringify(message),
    close() {
      throw new Error('A peer was refused');
    },
  };

  const sessions = Array.from({ length: peers }, () => matchmaker.accept(socket));
  for (const session of sessions) {
    const key = randomBytes(32).toString('base64');
    session.receive({
      type: 'join',
      world: name,
      ...settings,
      ...getRandomPosition(),
      signingKey: key,
      encryptionKey: key,
      proof,
    });
    nowMs += LOCATE_INTERVAL_MS / peers;
    await settle();
  }

  const world = registry.find(SETTINGS)!;
  const { sink } = world.tree.all[0]!;
  let nextIndex = 0;
  return {
    locate() {
      nowMs += LOCATE_INTERVAL_MS / peers;
      sessions[nextIndex++ % peers]!.receive({ type: 'locate', ...getRandomPosition() });
    },
    search() {
      const { x, y } = getRandomPosition();
      world.selectContacts({ id: '', x, y, speed, atMs: nowMs, sinceMs: nowMs, sink }, nowMs, Math.random);
    },
  };
}
