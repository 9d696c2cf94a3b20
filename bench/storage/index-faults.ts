/** Fault scenarios for the index. Each starts from a stable fixture, and returns once the fault has ended. */
import { isDeepStrictEqual } from 'node:util';
import { boolean, nothing, peerId } from '@aoicast/base';
import { getOrOpenDht } from '@aoicast/dht/dht';
import type { Table } from '@aoicast/dht/types';
import type { World } from 'aoicast';
import type { IndexFixture, IndexPeer } from './index-fixture.ts';

/** Counts the confirmed items that a query of the whole bounds does not return unchanged. */
export async function countLostItems(fixture: IndexFixture): Promise<number> {
  const found = await fixture.runUntilSettled(fixture.pickPeer().index.query(fixture.bounds));
  const byId = new Map(found.map((item) => [item.id, item]));
  return [...fixture.items.values()].filter((item) => !isDeepStrictEqual(byId.get(item.id), item)).length;
}

/** Tracks calls from peers that may depart before the calls settle. */
class CallTracker {
  private readonly fixture: IndexFixture;
  failed = 0;
  private readonly pending = new Set<{ peer: IndexPeer }>();

  constructor(fixture: IndexFixture) {
    this.fixture = fixture;
  }

  start(call: (peer: IndexPeer) => Promise<unknown>, peer = this.fixture.pickPeer()): void {
    const entry = { peer };
    this.pending.add(entry);
    void call(peer)
      .catch(() => (this.failed += Number(this.fixture.indexPeers.includes(peer))))
      .then(() => this.pending.delete(entry));
  }

  waitUntilSettled(): Promise<number> {
    const { fixture } = this;
    return fixture.waitUntil(() => ![...this.pending].some(({ peer }) => fixture.indexPeers.includes(peer)));
  }
}

/** Crashes the peers while puts are at every stage. Returns how many puts of surviving peers failed. */
export async function crashOneFifth(fixture: IndexFixture): Promise<number> {
  const calls = new CallTracker(fixture);
  for (let i = 0; i < 30; i++) {
    calls.start((peer) => fixture.put(fixture.createItem(`late ${i}`), peer));
    await fixture.sim.run(50);
  }
  for (const { world } of fixture.removeRandomPeers(Math.round(fixture.indexPeers.length / 5)))
    fixture.sim.crash(world);
  await calls.waitUntilSettled();
  return calls.failed;
}

/**
 * Runs in steps of 100 ms. Each second `churnRatio` of the peers depart, half of them by crashing, and as many
 * join.
 */
async function runUnderChurn(
  fixture: IndexFixture,
  seconds: number,
  churnRatio: number,
  step: (stepIndex: number) => void,
): Promise<void> {
  const perStep = (fixture.indexPeers.length * churnRatio) / 10;
  for (let stepIndex = 0, departedCount = 0; stepIndex < 10 * seconds; stepIndex++) {
    for (; departedCount + 1 <= perStep * stepIndex; departedCount++) {
      for (const { world } of fixture.removeRandomPeers(1)) {
        if (departedCount % 2 === 0) fixture.sim.crash(world);
        else void world.leave();
      }
      void fixture.join().then((world) => fixture.open(world));
    }
    step(stepIndex);
    await fixture.sim.run(100);
  }
}

/**
 * Issues puts and queries throughout. A query is wrong if it lacks an item that was confirmed before it
 * started.
 */
export async function runChurn(
  fixture: IndexFixture,
  seconds: number,
  churnRatio = 0.01,
): Promise<{ failed: number; wrong: number }> {
  const calls = new CallTracker(fixture);
  let wrong = 0;
  await runUnderChurn(fixture, seconds, churnRatio, (stepIndex) => {
    calls.start((peer) => fixture.put(fixture.createItem(`churn ${stepIndex}`), peer));
    calls.start(async ({ index }) => {
      const box = fixture.createBox(300);
      const expected = fixture.getIntersecting(box);
      const found = new Set((await index.query(box)).map(({ id }) => id));
      if (expected.some(({ id }) => !found.has(id))) wrong++;
    });
  });
  await calls.waitUntilSettled();
  return { failed: calls.failed, wrong };
}

export async function leaveAllButOne(fixture: IndexFixture, order: 'at once' | 'in turn'): Promise<void> {
  const leavers = fixture.removeRandomPeers(fixture.indexPeers.length - 1);
  if (order === 'at once')
    await fixture.runUntilSettled(Promise.all(leavers.map(({ world }) => world.leave())));
  else for (const { world } of leavers) await fixture.runUntilSettled(world.leave());
}

const claimTables = new WeakMap<World, Table<string, void, boolean>>();

/** A first-writer-wins table. */
export function openClaimTable(world: World): Table<string, void, boolean> {
  const table =
    claimTables.get(world) ??
    getOrOpenDht(world).defineTable({
      name: 'prizes',
      value: peerId,
      operation: nothing,
      result: boolean,
      apply: (winner, _, { from }) =>
        winner ? { result: winner === from.id } : { result: true, value: from.id },
    });
  claimTables.set(world, table);
  return table;
}

export interface ContentionResult {
  twoWinners: number;
  /** Counted only if every caller survived and got a response. */
  noWinner: number;
  failed: number;
}

/** Three peers race for each key, and a fourth claims it later, under churn and freezes that outlast a lease. */
export async function runContention(
  fixture: IndexFixture,
  keys: number,
  seconds: number,
  churnRatio = 0.01,
): Promise<ContentionResult> {
  const calls = new CallTracker(fixture);
  const races = Array.from({ length: keys }, () => ({ winners: new Set<string>(), unanswered: 0 }));
  const perStep = Math.ceil(keys / seconds / 10);
  const startClaims = (stepIndex: number, callers: number): void => {
    for (let key = Math.max(0, stepIndex * perStep); key < (stepIndex + 1) * perStep; key++) {
      const race = races[key];
      for (let i = 0; race && i < callers; i++) {
        race.unanswered++;
        calls.start(async ({ world }) => {
          if (await openClaimTable(world).apply(`prize ${key}`)) race.winners.add(world.id);
          race.unanswered--;
        });
      }
    }
  };
  await runUnderChurn(fixture, seconds + 5, churnRatio, (stepIndex) => {
    for (const { world } of fixture.indexPeers) openClaimTable(world);
    if (fixture.random() < (fixture.indexPeers.length * churnRatio) / 40)
      fixture.sim.freeze(fixture.pickPeer().world, 2000 + 5000 * fixture.random());
    startClaims(stepIndex, 3);
    startClaims(stepIndex - 50, 1);
  });
  await calls.waitUntilSettled();
  return {
    twoWinners: races.filter(({ winners }) => winners.size > 1).length,
    noWinner: races.filter(({ winners, unanswered }) => winners.size === 0 && unanswered === 0).length,
    failed: calls.failed,
  };
}

/** Whether every peer has the correct successor, and is that peer's predecessor. */
export function isOneRing({ indexPeers }: IndexFixture): boolean {
  const worlds = indexPeers.map(({ world }) => world).sort((a, b) => (a.id < b.id ? -1 : 1));
  return worlds.every((world, i) => {
    const { ring } = getOrOpenDht(world);
    return worlds.length === 1 ? ring.isAlone : ring.successor === worlds[(i + 1) % worlds.length]?.id;
  });
}
