/** The players of the benchmark. The same code runs in Node processes and in pages. */
import type { joinWorld, World } from 'aoicast';
import { createSeededRandom } from '../../packages/sim/src/random.ts';
import { createRandomWalk } from '../../packages/sim/src/scenarios/random-walk.ts';
import { computeMean, computePercentile } from '../../packages/sim/src/scenarios/statistics.ts';
import { PAYLOADS } from './payloads.ts';

interface Game {
  state: { round?: number; data?: unknown };
  events: { data: unknown; arrived: number };
  requests: { take: (data: unknown) => boolean };
}

export interface Case {
  call: 'emit' | 'send' | 'request' | 'setState';
  payload: keyof typeof PAYLOADS;
  bytes: number;
  rounds: number;
}

export interface Timing {
  /** Until the call returns. */
  callMs: number;
  doneMs?: number;
}

export type WorkerApi = ReturnType<typeof createWorkerApi>;

const AOI_RADIUS = 100;
const FRAME_MS = 16;
const FRAMES = 300;
const WAIT_TIMEOUT_MS = 60_000;

/** Comparable between the processes of one machine. */
const getClockMs = (): number => performance.timeOrigin + performance.now();
const sleep = (ms: number) => new Promise((resolve) => setTimeout(resolve, ms));

async function waitUntil(description: string, condition: () => boolean): Promise<void> {
  for (const startMs = getClockMs(); !condition(); await sleep(20))
    if (getClockMs() - startMs > WAIT_TIMEOUT_MS) throw new Error(`Timed out waiting for ${description}`);
}

/** Medians. `waitForEffect` gives the time at which the call had its effect. */
async function timeRounds<Result>(
  rounds: number,
  call: (round: number) => Result,
  waitForEffect: (result: Result) => Promise<number>,
): Promise<Timing> {
  const [callsMs, donesMs]: [number[], number[]] = [[], []];
  for (let round = 0; round < rounds; round++) {
    // Each call finds the link idle, at any point between two ticks.
    await sleep(100 + (100 * round) / rounds);
    const [startMs, startClockMs] = [performance.now(), getClockMs()];
    const result = call(round);
    callsMs.push(performance.now() - startMs);
    donesMs.push((await waitForEffect(result)) - startClockMs);
  }
  return { callMs: computePercentile(callsMs, 0.5), doneMs: computePercentile(donesMs, 0.5) };
}

export function createWorkerApi(joinOnPlatform: typeof joinWorld) {
  let world: World<Game>;
  const join = (server: string, name: string, x: number, y: number, iaoiRadius?: number) =>
    joinOnPlatform<Game>({ server, world: name, position: { x, y }, aoiRadius: AOI_RADIUS, iaoiRadius });

  /** Resolves to the time at which the listener's handler ran, as the listener reports it. */
  const waitForArrival = () =>
    new Promise<number>((resolve) => {
      const stop = world.onAOIEvent('arrived', ({ data }) => (stop(), resolve(data)));
    });
  const waitForSettled = (promise: Promise<unknown>): Promise<number> => promise.then(getClockMs);

  return {
    async listen(server: string, name: string, x: number): Promise<void> {
      const listener = await join(server, name, x, 0);
      listener.onRequest('take', () => true);
      listener.onAOIEvent(({ type, peer }) => {
        if (type === 'data' || type === 'state') void listener.send(peer.id, 'arrived', getClockMs());
      });
    },

    /** Bots that all stay in the caller's AOI. With few links each, so that one process can hold them. */
    async addBots(server: string, name: string, count: number): Promise<void> {
      const walk = { width: 60, height: 45, speed: 0.5, turnMs: 10_000 };
      for (let i = 0; i < count; i++) {
        const trajectory = createRandomWalk(walk, createSeededRandom(i), performance.now());
        const { x, y } = trajectory(performance.now());
        const bot = await join(server, name, x, y, 0);
        setInterval(() => bot.move(trajectory(performance.now())), 100);
        await sleep(120);
      }
    },

    async joinAndWait(server: string, name: string, peers: number): Promise<void> {
      await world?.leave();
      world = await join(server, name, 0, 0);
      await waitUntil(`${peers} peers`, () => world.peers.size === peers);
    },

    timeCase({ call, payload, bytes, rounds }: Case): Promise<Timing> {
      const data = PAYLOADS[payload](bytes);
      const [to = ''] = world.peers.keys();
      switch (call) {
        case 'emit':
          return timeRounds(rounds, () => world.emit('data', data), waitForArrival);
        case 'setState':
          return timeRounds(rounds, (round) => world.setState({ round, data }), waitForArrival);
        case 'request':
          return timeRounds(rounds, () => world.request(to, 'take', data), waitForSettled);
        case 'send':
          return timeRounds(
            rounds,
            () => world.send(to, 'data', data),
            async (sending) => (await Promise.all([waitForArrival(), sending]))[0],
          );
      }
    },

    /** To `x` and back, in turn. Someone must be waiting at each end. */
    timeTeleport(x: number, rounds: number): Promise<Timing> {
      return timeRounds(
        rounds,
        (round) => world.teleport({ x: round % 2 === 0 ? x : 0, y: 0 }),
        async (teleporting) => {
          await teleporting;
          if (world.peers.size === 0) throw new Error('teleport() resolved with nobody in sight');
          return getClockMs();
        },
      );
    },

    /** The mean, at a game's pace: in a tight loop, every cache would be warm. */
    async timeFrames(): Promise<Timing> {
      const trajectory = createRandomWalk(
        { width: 20, height: 20, speed: 10, turnMs: 3000 },
        createSeededRandom(1),
        getClockMs(),
      );
      const framesMs = [];
      let sum = 0;
      while (framesMs.length < FRAMES) {
        await sleep(FRAME_MS);
        const to = trajectory(getClockMs());
        const startMs = performance.now();
        world.move(to);
        for (const { position } of world.peers.values()) sum += position.x + position.y;
        framesMs.push(performance.now() - startMs);
      }
      if (!Number.isFinite(sum)) throw new Error('A position was not a number');
      return { callMs: computeMean(framesMs) };
    },
  };
}
