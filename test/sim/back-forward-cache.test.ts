import { openEntities } from '@aoicast/entities';
import { openSpatialIndex } from '@aoicast/spatial';
import { expect, test } from 'vitest';
import {
  CHAIN_NETWORK,
  getEventData,
  range,
  recordEvents,
  createTestWorlds,
  getEventTypes,
  findVisibilityErrors,
} from './fixtures.ts';

const BOUNDS = { min: { x: -500, y: -500 }, max: { x: 500, y: 500 } };

async function createPages(network = {}) {
  const pages = [];
  const platform = (real, host) => ({
    ...real,
    watchPage: (handlers) => ((pages[host] = handlers), () => {}),
  });
  const points = range(4, (index) => [20 * index, 0]);
  const fixture = await createTestWorlds(points, { network, overrides: { platform }, settleMs: 20_000 });
  async function navigateAwayAndBack(host, awayMs) {
    pages[host].onHide(true);
    fixture.sim.freeze(fixture.worlds[host], awayMs);
    await fixture.sim.run(awayMs);
    pages[host].onResume();
  }
  return { ...fixture, navigateAwayAndBack };
}

test.each([
  ['links', 200, {}],
  ['links', 2000, {}],
  ['links', 60_000, {}],
  ['relays', 200, CHAIN_NETWORK],
  ['relays', 2000, CHAIN_NETWORK],
  ['relays', 60_000, CHAIN_NETWORK],
])('over %s, a page that is cached for %i ms quits and enters again, twice', async (_, awayMs, network) => {
  const { sim, worlds, navigateAwayAndBack } = await createPages(network);
  const [observer, player] = [worlds[0], worlds[3]];
  const [observerEvents, playerEvents] = [recordEvents(observer), recordEvents(player)];
  const statuses = [];
  player.onStatus((status) => statuses.push(status));
  for (const round of [1, 2]) {
    await navigateAwayAndBack(3, awayMs);
    player.setState({ round });
    await sim.run(4000);
    expect(findVisibilityErrors(worlds)).toEqual([]);
    expect(observer.peers.get(player.id).state).toEqual({ round });
    player.emit('chat', round);
    observer.emit('chat', round);
    await sim.run(1000);
  }
  const fromPlayer = observerEvents.filter(({ peer }) => peer.id === player.id);
  expect(getEventTypes(fromPlayer).filter((type) => type !== 'state')).toEqual([
    'enter',
    'leave',
    'enter',
    'chat',
    'leave',
    'enter',
    'chat',
  ]);
  expect(fromPlayer.flatMap(({ reason }) => reason ?? [])).toEqual(['quit', 'quit']);
  expect(getEventData(playerEvents, 'chat')).toEqual([1, 2]);
  expect(statuses).toEqual([]);
});

test.each([200, 3000, 60_000])('the index and entities work after %i ms in the cache', async (awayMs) => {
  const { sim, worlds, runUntilSettled, navigateAwayAndBack } = await createPages();
  const methods = { add: (self) => (self.setState({ count: self.state.count + 1 }), self.state.count) };
  const entities = worlds.map((world) =>
    openEntities(world, { bounds: BOUNDS, kinds: { counter: { methods } } }),
  );
  const indexes = worlds.map((world) => openSpatialIndex(world, { bounds: BOUNDS }));
  await sim.run(10_000);
  await runUntilSettled(
    entities[3].spawn('counter', { id: 'c', position: { x: 50, y: 0 }, state: { count: 0 } }),
  );
  await runUntilSettled(entities[0].call('c', 'add'));
  await runUntilSettled(indexes[0].put({ id: 'before', box: BOUNDS }));

  await navigateAwayAndBack(3, awayMs);
  await sim.run(10_000);
  expect(await runUntilSettled(entities[3].call('c', 'add'))).toBe(2);
  expect(await runUntilSettled(entities[0].call('c', 'add'))).toBe(3);
  await runUntilSettled(indexes[3].put({ id: 'after', box: BOUNDS }));
  for (const index of indexes)
    expect((await runUntilSettled(index.query(BOUNDS))).map(({ id }) => id)).toEqual(['after', 'before']);
  expect(entities[3].nearby.get('c').state).toEqual({ count: 3 });
});
