/** What a peer costs away from the walls, where a bigger world at the same density should change nothing. */
import { setImmediate } from 'node:timers/promises';
import type { Platform } from '@aoicast/core';
import { measureMetrics } from '@aoicast/sim/scenarios/metrics';
import type { Player, PlayerPool } from '@aoicast/sim/scenarios/player-pool';
import { openScenario, populateScenario, type Scenario } from '@aoicast/sim/scenarios/scenario';
import { withPlatformHooks, type Call } from './platform-hooks.ts';

const WALL_RADII = 2;

export interface InnerCost {
  innerPeers: number;
  upload: number;
  links: number;
  heapBytes: number;
}

/**
 * All the references that the simulator has to one peer's protocol. Once they are cleared, the protocol is
 * collected.
 */
class CallbackRegistry {
  readonly platform: WeakRef<Platform>;
  private callbacks = new WeakMap<object, unknown>();

  constructor(platform: Platform) {
    const hooks = { inward: this.register.bind(this), outward: <T>(call: T): T => call };
    this.platform = new WeakRef(withPlatformHooks(platform, hooks));
  }

  clear(): void {
    this.callbacks = new WeakMap();
  }

  private register<Args extends unknown[]>(callback: Call<Args, void>): Call<Args, void> {
    const proxy = (...args: Args): void =>
      (this.callbacks.get(proxy) as Call<Args, void> | undefined)?.(...args);
    this.callbacks.set(proxy, callback);
    return proxy;
  }
}

export async function measureInnerCost(scenario: Scenario, durationMs: number): Promise<InnerCost> {
  const margin = WALL_RADII * scenario.options.aoiRadius;
  const isInner = ({ position: { x, y } }: Player): boolean =>
    Math.min(x, y, scenario.width - x, scenario.height - y) >= margin;
  if (Math.min(scenario.width, scenario.height) <= 2 * margin)
    throw new Error(`A world of ${scenario.peers} peers has no point ${WALL_RADII} radii from every wall`);

  const registries: CallbackRegistry[] = [];
  const { pool, random } = openScenario(scenario, (platform, host) => {
    registries[host] = new CallbackRegistry(platform);
    return registries[host].platform.deref() ?? platform;
  });
  await populateScenario(scenario, pool, random);
  const { upload, links } = await measureMetrics(pool, durationMs, 0, isInner);

  // The whole heap would include the simulator, and the cheaper peers by the walls. So this measures what
  // releasing these frees.
  const inner = pool.players.flatMap((player, host) =>
    isInner(player) && registries[host] ? { player, registry: registries[host] } : [],
  );
  const bytesBefore = await measureLiveBytes();
  for (const { player, registry } of inner) release(pool, player, registry);
  const freedBytes = bytesBefore - (await measureLiveBytes());
  if (inner.some(({ registry }) => registry.platform.deref()))
    throw new Error('Something still holds a released peer, so its heap cannot be measured');
  // Reading the pool here keeps the other peers alive until both heaps have been measured.
  const innerPeers = pool.players.filter(isInner).length;
  return { innerPeers, upload, links, heapBytes: freedBytes / innerPeers };
}

function release(pool: PlayerPool, player: Player, registry: CallbackRegistry): void {
  registry.clear();
  if (player.world) pool.byId.delete(player.world.id);
  player.world = undefined;
}

async function measureLiveBytes(): Promise<number> {
  if (!globalThis.gc) throw new Error('Measuring the heap needs node --expose-gc');
  // Array buffers are swept after a collection has ended, so it takes a second to count them out.
  for (let round = 0; round < 2; round++) {
    await setImmediate();
    globalThis.gc();
  }
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  return heapUsed + arrayBuffers;
}
