import { openEntities } from 'aoicast/entities';
import { expect, onTestFinished, test, vi } from 'vitest';
import { range, createTestWorlds } from '../sim/fixtures.ts';
import { createBoxAround, BOUNDS, createRow, startGame } from './game.ts';

const HERE = { x: 10, y: 10 };
const matchError = (code, text) =>
  expect.objectContaining({ name: 'AoicastError', code, message: expect.stringContaining(text) });

function recordReports() {
  const spy = vi.spyOn(console, 'error').mockImplementation(() => {});
  onTestFinished(() => spy.mockRestore());
  return () => spy.mock.calls.map(([reported]) => reported);
}

test('bad options are refused, and name the cause', async () => {
  const { worlds } = await createTestWorlds(createRow(1), { settleMs: 500 });
  const open = (options) => () => openEntities(worlds[0], { bounds: BOUNDS, kinds: {}, ...options });
  expect(() => openEntities(Promise.resolve(), {})).toThrow(matchError('bad-option', 'await joinWorld()'));
  expect(open({ bounds: undefined })).toThrow(matchError('bad-box', 'bounds'));
  expect(open({ bounds: { min: BOUNDS.max, max: BOUNDS.min } })).toThrow(
    matchError('bad-box', 'bounds.max.x'),
  );
  expect(open({ kinds: ['coin'] })).toThrow(matchError('bad-option', 'kinds'));
  expect(open({ kinds: { wolf: { tik() {} } } })).toThrow(matchError('bad-option', "'tik'"));
  expect(open({ kinds: { wolf: { methods: { hit: 1 } } } })).toThrow(
    matchError('bad-handler', 'kinds.wolf.methods.hit'),
  );
  expect(open({ kinds: { wolf: { maxDelayMs: NaN } } })).toThrow(
    matchError('bad-option', 'kinds.wolf.maxDelayMs'),
  );
  const entities = open({})();
  expect(open({})).toThrow(matchError('bad-option', 'once'));
  expect(() => entities.onAOIEvent('entre', () => {})).toThrow(matchError('bad-type', 'enter'));
  expect(() => entities.onConflict()).toThrow(matchError('bad-handler', 'function'));
});

test('bad operations reject, and change nothing', async () => {
  const { players, runUntilSettled } = await startGame(createRow(2));
  const [{ spawn, call, take, find }] = players;
  await runUntilSettled(spawn('chest', { id: 'c', position: HERE }));
  const large = { text: 'x'.repeat(5000) };
  for (const [operation, code, text] of [
    [() => spawn('dragon', { position: HERE }), 'unknown-kind', '"coin", "chest", "wolf"'],
    [() => spawn('toString', { position: HERE }), 'unknown-kind', 'toString'],
    [() => spawn('coin'), 'bad-option', 'options of spawn()'],
    [() => spawn('coin', { id: 7, position: HERE }), 'bad-option', 'id'],
    [() => spawn('coin', { position: { x: NaN, y: 0 } }), 'bad-position', 'position.x'],
    [() => spawn('coin', { position: { x: 2001, y: 0 } }), 'out-of-bounds', '2001'],
    [() => spawn('coin', { position: HERE, state: large }), 'too-large', '4 KiB'],
    [() => spawn('coin', { position: HERE, state: { at: new Date() } }), 'bad-data', '.at'],
    [() => spawn('coin', { position: HERE, lifetime: 'short' }), 'bad-option', 'lifetime'],
    [() => call('c', 'add', large), 'too-large', '4 KiB'],
    [() => call('c', 'constructor'), 'no-handler', 'no method "constructor"'],
    [() => call('nothing', 'add'), 'unknown-entity', '"nothing"'],
    [() => take(undefined), 'bad-option', 'id'],
    [() => find(createBoxAround(HERE, -1)), 'bad-box', 'box.max.x'],
  ])
    await expect(runUntilSettled(operation())).rejects.toEqual(matchError(code, text));
  expect(await runUntilSettled(take('nothing'))).toBe(false);
  expect(await runUntilSettled(find(BOUNDS))).toMatchObject([{ id: 'c' }]);
});

test('logic that fails is rolled back, and the entity survives', async () => {
  const reported = recordReports();
  const mutateThen = (then) => (self) => (self.setState({ hp: 0 }), self.move({ x: 50, y: 0 }), then(self));
  const fail = () => {
    throw new Error('handler failed');
  };
  const methods = {
    fail: mutateThen(fail),
    storeOversized: mutateThen((self) => self.setState({ text: 'x'.repeat(5000) })),
    returnOversized: mutateThen(() => 'x'.repeat(5000)),
    hang: mutateThen(() => new Promise(() => {})),
    read: (self) => [self.state, self.position],
  };
  const { players, runUntilSettled } = await startGame(createRow(2), {
    kinds: { imp: { tick: mutateThen(fail), methods } },
  });
  await runUntilSettled(players[0].spawn('imp', { id: 'imp', position: HERE, state: { hp: 3 } }));
  for (const [method, text] of Object.entries({
    fail: 'handler failed',
    storeOversized: '4 KiB',
    returnOversized: '4 KiB',
    hang: '2000 ms',
  }))
    await expect(runUntilSettled(players[1].call('imp', method))).rejects.toEqual(
      matchError('request-failed', text),
    );
  expect(await runUntilSettled(players[1].call('imp', 'read'))).toEqual([{ hp: 3 }, HERE]);
  expect(reported()).toMatchObject([{ message: 'handler failed' }]);
});

test('a method that has timed out changes nothing when it continues', async () => {
  let pay;
  const paid = new Promise((resolve) => (pay = resolve));
  const methods = {
    async buy(self) {
      await paid;
      self.state.sold = true;
      self.setState({ stock: 0 });
      self.move({ x: 50, y: 0 });
      self.remove();
    },
    read: (self) => [self.state, self.position],
  };
  const { sim, players, runUntilSettled } = await startGame(createRow(1), { kinds: { shop: { methods } } });
  const [{ spawn, call }] = players;
  await runUntilSettled(spawn('shop', { id: 'shop', position: HERE, state: { stock: 1 } }));
  await expect(runUntilSettled(call('shop', 'buy'))).rejects.toEqual(matchError('request-failed', '2000 ms'));
  pay();
  await sim.run(500);
  expect(await runUntilSettled(call('shop', 'read'))).toEqual([{ stock: 1 }, HERE]);
});

test('a peer with other bounds gets an error, and neither spawns nor adopts', async () => {
  const reported = recordReports();
  const { sim, players, runUntilSettled, join, crash } = await startGame(createRow(2));
  await runUntilSettled(players[0].spawn('wolf', { id: 'w', position: HERE }));
  const mismatched = await join(0, 5, { bounds: createBoxAround(HERE, 500) });
  for (const operation of [
    () => mismatched.spawn('coin', { id: 'c', position: HERE }),
    () => mismatched.take('w'),
    () => mismatched.find(BOUNDS),
  ])
    await expect(runUntilSettled(operation())).rejects.toEqual(matchError('bounds-mismatch', '2000'));
  crash(players[0]);
  await sim.run(15_000);
  expect(reported()).toEqual([matchError('bounds-mismatch', '2000')]);
  expect(players.map(({ stats }) => stats().owned.length)).toEqual([1, 0]);
  expect(await runUntilSettled(players[0].spawn('coin', { id: 'c', position: HERE }))).toBe(true);
});

test('a call that nobody can run times out, and the entity waits for a peer that can', async () => {
  const { players, runUntilSettled, join, crash } = await startGame(createRow(1));
  await runUntilSettled(players[0].spawn('chest', { id: 'c', position: HERE, state: { count: 4 } }));
  const peerWithoutKind = await join(0, 5, { kinds: {} });
  await runUntilSettled(peerWithoutKind.find(BOUNDS));
  await runUntilSettled(peerWithoutKind.call('c', 'read'));
  crash(players[0]);
  await expect(runUntilSettled(peerWithoutKind.call('c', 'add'), 40_000)).rejects.toEqual(
    matchError('timeout', 'kind'),
  );
  await join(0, 9);
  expect(await runUntilSettled(peerWithoutKind.call('c', 'add'))).toBe(5);
});

test('too many operations are refused at once, and leaving settles the rest', async () => {
  const { sim, players, runAll, leave } = await startGame(createRow(2));
  const [player] = players;
  await runAll([
    players[1].spawn('chest', { id: 'c', position: HERE }),
    player.spawn('coin', { position: HERE }),
  ]);
  sim.freeze(players[1].world, 60_000);
  const calls = Promise.allSettled(range(20_000, () => player.call('c', 'add')));
  await expect(player.take('c')).rejects.toEqual(matchError('queue-full', '20000'));
  await leave(player);
  const [outcomes] = await runAll([calls], 1000);
  expect(outcomes.at(-1).reason).toEqual(matchError('left', ''));
  await expect(player.take('c')).rejects.toEqual(matchError('left', 'take()'));
  expect(player.nearby.size).toBe(0);
});

test("a full quota stops one peer's spawns, and what it has spawned can still be played with", async () => {
  const { players, runAll, runUntilSettled } = await startGame(createRow(1));
  const [{ spawn, call, take }] = players;
  const state = { text: 'x'.repeat(4000) };
  const spawns = range(6000, (i) =>
    spawn('chest', { id: `c${i}`, position: { x: 1000 + i / 8, y: 0 }, state }),
  );
  const [outcomes] = await runAll([Promise.allSettled(spawns)], 120_000);
  const rejections = outcomes.flatMap(({ reason }) => reason ?? []);
  expect(new Set(rejections.map(({ code }) => code))).toEqual(new Set(['quota-exceeded']));
  expect(await runUntilSettled(call('c0', 'add'))).toBe(1);
  expect(await runUntilSettled(take('c1'))).toBe(true);
  expect(await runUntilSettled(players[0].find(BOUNDS))).toHaveLength(6000 - rejections.length - 1);
});

test('no player sees the state of a method that is later rolled back', async () => {
  recordReports();
  const hang = (self) => (self.setState({ hp: 0 }), new Promise(() => {}));
  const { sim, players, runUntilSettled } = await startGame(createRow(2), {
    kinds: { imp: { tick() {}, methods: { hang } } },
  });
  await runUntilSettled(players[0].spawn('imp', { id: 'imp', position: HERE, state: { hp: 3 } }));
  await sim.run(3000);
  const calling = players[1].call('imp', 'hang').catch((error) => error.code);
  const seenValues = new Set();
  for (let step = 0; step < 30; step++) {
    await sim.run(100);
    for (const { nearby } of players) seenValues.add(nearby.get('imp').state.hp);
  }
  expect(await calling).toBe('request-failed');
  expect([...seenValues]).toEqual([3]);
});
