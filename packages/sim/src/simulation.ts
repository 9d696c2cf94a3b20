/** The real protocol and the server's real matchmaking, on a virtual network and clock. */
import {
  AoicastError,
  assertArgument,
  assertKnownOptions,
  assertNoOptions,
  isBetween,
  unwrapProxy,
} from '@aoicast/base';
import type { DeadlineTimer, Platform, Settings } from '@aoicast/core';
import {
  joinWithSettings,
  resolveSettings,
  type JoinFunction,
  type World,
  type WorldOptions,
} from '@aoicast/sdk';
import { createMockIdentity, mockVerify } from './mock-crypto.ts';
import { Network, type NetworkOptions } from './network.ts';
import { createSeededRandom, type Random } from './random.ts';
import { Scheduler } from './scheduler.ts';
import { ConnectionRegistry, VirtualConnection } from './virtual-connection.ts';
import { VirtualHost, type Traffic } from './virtual-host.ts';
import { VirtualServer } from './virtual-server.ts';

export interface SimulationOptions extends NetworkOptions {
  /** The same seed gives the same run, byte for byte. Default 1. */
  seed?: number;
}

/** Any world that a simulation's `join` returned. */
export type Joined = Pick<World, 'id'>;

export interface Simulation {
  /** Virtual ms since the start. */
  readonly now: number;
  /** Hosts are numbered from 0 in the order of these calls. It settles only while time runs. */
  join: JoinFunction;
  /** Advances virtual time. Promises settle, and their continuations run, as it advances. */
  run(ms: number): Promise<void>;
  /** The peer stops at once, and sends no leave message. */
  crash(world: Joined): void;
  /** The peer stops running for `ms`, and then resumes. */
  freeze(world: Joined, ms: number): void;
  /** Cuts these off from the other peers and the server. */
  partition(worlds: Iterable<Joined>): void;
  /** Nothing that `from` sends reaches `to`. The other way stays open. */
  cut(from: Joined, to: Joined): void;
  /** Undoes every partition and cut. */
  heal(): void;
  /** Limits the peer's downlink from other peers. `Infinity` undoes it. */
  throttle(world: Joined, bytesPerSecond: number): void;
  /** Changes the given conditions from now on, on open links too. */
  setNetwork(changes: NetworkOptions): void;
  stopServer(): void;
  /** The server restarts with its key and no other state. */
  startServer(): void;
  traffic(world: Joined): Traffic;
}

/** For this project's own tests and benchmarks, which need more than the public options. */
export interface SimulationOverrides {
  settings?: Partial<Settings>;
  platform?: (platform: Platform, host: number) => Platform;
}

const NETWORK_OPTIONS = ['latencyMs', 'jitterMs', 'loss', 'duplicates', 'reordering', 'canLink'];

export function createSimulation(options: SimulationOptions = {}): Simulation {
  return createSimulationWithOverrides(options, {});
}

export function createSimulationWithOverrides(
  options: SimulationOptions,
  overrides: SimulationOverrides,
): Simulation {
  assertKnownOptions('createSimulation()', options, ['seed', ...NETWORK_OPTIONS]);
  const { seed = 1, ...conditions } = options;
  assertArgument(Number.isSafeInteger(seed), 'bad-option', 'seed', 'a whole number', seed);
  assertNetworkOptions(conditions);
  const scheduler = new Scheduler();
  const network = new Network(scheduler, conditions, createSeededRandom(seed, 0));
  const server = new VirtualServer(network, createSeededRandom(seed, 1));
  const peerRandom = createSeededRandom(seed, 2);
  const registry = new ConnectionRegistry();
  const hosts: VirtualHost[] = [];
  const hostsByWorld = new WeakMap<Joined, VirtualHost>();
  let partitionCount = 0;

  function getHost(world: Joined): VirtualHost {
    const host = hostsByWorld.get(unwrapProxy(world));
    if (host) return host;
    throw new AoicastError(
      'unknown-peer',
      "That is not one of this simulation's worlds. Pass what `await sim.join()` gave.",
    );
  }

  function createPlatform(host: VirtualHost, random: Random): Platform {
    return {
      nowMs: () => scheduler.nowMs,
      random,
      createTimer: (onTimeout) => createVirtualTimer(scheduler, host, onTimeout),
      createIdentity: () => Promise.resolve(createMockIdentity(random)),
      verify: mockVerify,
      connectToServer: (handlers) => server.connect(host, handlers),
      connectToPeer: ({ initiator }, handlers) =>
        new VirtualConnection(network, registry, host, initiator, handlers),
      reportError: (error) => console.error(error),
      warn: (message) => console.warn(message),
    };
  }

  async function join(worldOptions: WorldOptions): Promise<World> {
    const host = new VirtualHost(hosts.length, scheduler);
    hosts.push(host);
    const settings = { ...resolveSettings(worldOptions), ...overrides.settings };
    const platform = createPlatform(host, peerRandom);
    const world = await joinWithSettings(
      worldOptions,
      settings,
      () => overrides.platform?.(platform, host.number) ?? platform,
    );
    hostsByWorld.set(world, host);
    // Tests end with `await world.leave()`. If that takes virtual time, it continues in the next run.
    const { leave } = world;
    world.leave = (...args) => scheduler.whileRunning(leave(...args));
    return world;
  }

  return {
    get now() {
      return scheduler.nowMs;
    },
    join: join as JoinFunction,
    async run(ms, options?: unknown) {
      assertNoOptions('run()', options);
      assertDuration('The time to run', ms);
      await scheduler.run(ms);
    },
    crash(world, options?: unknown) {
      assertNoOptions('crash()', options);
      getHost(world).hasCrashed = true;
    },
    freeze(world, ms, options?: unknown) {
      assertNoOptions('freeze()', options);
      assertDuration('The time to freeze for', ms);
      getHost(world).freeze(ms);
    },
    partition(worlds, options?: unknown) {
      assertNoOptions('partition()', options);
      const cutOff = [...worlds].map(getHost);
      partitionCount++;
      for (const host of cutOff) host.partitionId = partitionCount;
    },
    cut(from, to, options?: unknown) {
      assertNoOptions('cut()', options);
      getHost(from).cutFrom.add(getHost(to));
    },
    heal() {
      for (const host of hosts) {
        host.partitionId = 0;
        host.cutFrom.clear();
      }
    },
    throttle(world, bytesPerSecond, options?: unknown) {
      assertNoOptions('throttle()', options);
      const isValidRate = isBetween(bytesPerSecond, 1, Infinity);
      assertArgument(
        isValidRate,
        'bad-option',
        'bytesPerSecond',
        'a number from 1 up, or Infinity',
        bytesPerSecond,
      );
      getHost(world).downloadBytesPerSecond = bytesPerSecond;
    },
    setNetwork(changes) {
      assertKnownOptions('setNetwork()', changes, NETWORK_OPTIONS);
      assertNetworkOptions(changes);
      network.options = { ...network.options, ...changes };
    },
    stopServer: () => server.stop(),
    startServer: () => server.start(),
    traffic: (world) => ({ ...getHost(world).traffic }),
  };
}

function createVirtualTimer(scheduler: Scheduler, host: VirtualHost, onTimeout: () => void): DeadlineTimer {
  let dueMs = Infinity;
  const fireIfDue = (): void => {
    if (scheduler.nowMs < dueMs) return;
    dueMs = Infinity;
    onTimeout();
  };
  const wake = (): void => host.run(fireIfDue);
  return {
    set: (atMs) => scheduler.schedule((dueMs = atMs), wake),
    close: () => (dueMs = Infinity),
  };
}

function assertDuration(name: string, ms: unknown): void {
  assertArgument(
    isBetween(ms, 0, Number.MAX_SAFE_INTEGER),
    'bad-option',
    name,
    'a number of ms from 0 up',
    ms,
  );
}

function assertNetworkOptions(options: NetworkOptions): void {
  const { latencyMs = 0, jitterMs = 0, loss = 0, duplicates = 0, reordering = 0, canLink } = options;
  if (typeof latencyMs !== 'function') assertDuration('latencyMs', latencyMs);
  assertDuration('jitterMs', jitterMs);
  for (const [name, ratio] of Object.entries({ loss, duplicates, reordering }))
    assertArgument(isBetween(ratio, 0, 1), 'bad-option', name, 'a fraction from 0 to 1', ratio);
  assertArgument(
    canLink === undefined || typeof canLink === 'function',
    'bad-option',
    'canLink',
    'a function',
    canLink,
  );
}
