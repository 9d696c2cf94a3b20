/** Fault and contention scenarios for entities. */
import { EntityFixture, createArray, type EntityFixtureOptions, type Player } from './entity-fixture.ts';

export interface TakeContentionResult {
  twoWinners: number;
  /** No caller crashes, so each of these is an error. */
  noWinner: number;
  /** Takes that rejected. */
  failed: number;
  /** A late joiner respawned or won a taken id. */
  revived: number;
  crashes: number;
}

/**
 * In each round a new player spawns a batch of coins, and three callers race for each coin of the previous
 * batch while its owner crashes. Immediately after joining, each new player also tries to respawn and take an
 * earlier coin.
 */
export async function runTakeContention(
  options: EntityFixtureOptions,
  rounds: number,
  perRound: number,
): Promise<TakeContentionResult> {
  const fixture = await EntityFixture.create(options);
  const callers = [...fixture.players];
  const result = { twoWinners: 0, noWinner: 0, failed: 0, revived: 0, crashes: 0 };
  const pending: Promise<unknown>[] = [];
  const taken: string[] = [];

  async function raceForCoin(id: string): Promise<void> {
    const outcomes = await Promise.allSettled(
      createArray(3, () => fixture.pickPeer(callers).entities.take(id)),
    );
    const winners = outcomes.filter((outcome) => outcome.status === 'fulfilled' && outcome.value).length;
    result.failed += outcomes.filter(({ status }) => status === 'rejected').length;
    if (winners === 1) taken.push(id);
    else result[winners > 1 ? 'twoWinners' : 'noWinner']++;
  }

  async function joinAndSpawn(round: number): Promise<{ owner: Player; ids: string[] }> {
    const owner = await fixture.join();
    const [takenId, position] = [taken.at(-1), fixture.pickPosition()];
    const attempts = takenId
      ? [owner.entities.take(takenId), owner.entities.spawn('coin', { id: takenId, position })]
      : [];
    result.revived += (await Promise.all(attempts)).filter(Boolean).length;
    const ids = createArray(perRound, (i) => `coin ${round} ${i}`);
    await Promise.all(ids.map((id) => fixture.spawn('coin', id, owner)));
    return { owner, ids };
  }

  let next = joinAndSpawn(0);
  for (let round = 1; round <= rounds; round++) {
    const { owner, ids } = await fixture.runUntilSettled(next);
    if (round < rounds) next = joinAndSpawn(round);
    const crashStep = 10 + Math.floor(10 * fixture.random());
    for (let step = 0; step < 20; step++) {
      pending.push(...ids.filter((_, i) => i % 20 === step).map(raceForCoin));
      await fixture.run(100);
      if (step !== crashStep) continue;
      fixture.sim.crash(fixture.remove(owner));
      result.crashes++;
    }
  }
  await fixture.runUntilSettled(Promise.all(pending));
  return result;
}

export interface FaultResult {
  /** Entities that are missing, have reappeared after a take, or lack a confirmed call. */
  lost: number;
  /** Entities on which a call ran twice. */
  duplicated: number;
  /** Rejected calls and takes of surviving peers. */
  failed: number;
  /** For each ticking entity whose owner crashed, the time until it ticked again. */
  orphanedMs: number[];
}

export type Fault = 'a fifth crash' | 'churn' | 'all but one leave';

/** Issues calls and takes before and during `fault`, and then checks that every confirmed one took effect. */
export async function runFaultCase(
  options: EntityFixtureOptions,
  fault: Fault,
  churnSeconds = 60,
): Promise<FaultResult> {
  const fixture = await EntityFixture.create(options);
  const kinds = ['coin', 'chest', 'wolf'] as const;
  const records = createArray(3 * Math.ceil(options.peers / 2), (i) => ({
    ...{ id: `entity ${i}`, kind: kinds[i % 3] ?? 'coin' },
    ...{ requested: 0, confirmed: 0 },
  }));
  await fixture.runUntilSettled(Promise.all(records.map(({ id, kind }) => fixture.spawn(kind, id))));

  let failed = 0;
  const pending = new Set<{ player: Player }>();
  function startRandomOperation(): void {
    const [player, record] = [fixture.pickPeer(), records[Math.floor(fixture.random() * records.length)]];
    if (!record || (record.kind === 'coin' && fixture.random() < 0.5)) return;
    const entry = { player };
    pending.add(entry);
    record.requested++;
    void (record.kind === 'coin' ? player.entities.take(record.id) : player.entities.call(record.id, 'add'))
      .then(
        () => record.confirmed++,
        () => (failed += Number(fixture.players.includes(player))),
      )
      .then(() => pending.delete(entry));
  }
  for (let step = 0; step < 20; step++, await fixture.run(100)) createArray(2, startRandomOperation);

  const orphanedMs: number[] = [];
  if (fault === 'a fifth crash') orphanedMs.push(...(await crashOneFifth(fixture)));
  if (fault === 'all but one leave')
    await fixture.runUntilSettled(
      Promise.all(fixture.players.slice(1).map((player) => fixture.remove(player).leave())),
    );
  for (
    let step = 0, departedCount = 0;
    fault === 'churn' && step < 10 * churnSeconds;
    step++, await fixture.run(100)
  ) {
    startRandomOperation();
    for (; departedCount + 1 <= (0.01 * options.peers * step) / 10; departedCount++) {
      const world = fixture.remove(fixture.pickPeer());
      if (departedCount % 2 === 0) fixture.sim.crash(world);
      else void world.leave();
      void fixture.join();
    }
  }
  while ([...pending].some(({ player }) => fixture.players.includes(player))) await fixture.run(100);

  const found = new Map(
    (await fixture.runUntilSettled(fixture.pickPeer().entities.find(fixture.bounds))).map((entity) => [
      entity.id,
      entity,
    ]),
  );
  const getCount = (id: string): number => Number(found.get(id)?.state.count ?? -1);
  return {
    lost: records.filter(({ id, kind, requested, confirmed }) => {
      if (kind !== 'coin') return getCount(id) < confirmed;
      return found.has(id) ? confirmed > 0 : requested === 0;
    }).length,
    duplicated: records.filter(({ id, requested }) => getCount(id) > requested).length,
    failed,
    orphanedMs,
  };
}

async function crashOneFifth(fixture: EntityFixture): Promise<number[]> {
  const orphans = new Set<string>();
  for (let remainingCount = Math.round(fixture.players.length / 5); remainingCount > 0; remainingCount--) {
    const player = fixture.pickPeer();
    for (const { id, kind } of player.entities.stats().owned) if (kind === 'wolf') orphans.add(id);
    fixture.sim.crash(fixture.remove(player));
  }
  const crashMs = fixture.sim.now;
  const durationsMs: number[] = [];
  while (orphans.size > 0 && fixture.sim.now - crashMs < 60_000) {
    await fixture.run(100);
    for (const id of orphans) {
      const { atMs = 0 } = fixture.groundTruth.get(id) ?? {};
      if (atMs > crashMs && orphans.delete(id)) durationsMs.push(atMs - crashMs);
    }
  }
  return [...durationsMs, ...createArray(orphans.size, () => Infinity)];
}
