import { entitiesOf, openEntities } from '@aoicast/entities';
import { openSpatialIndex } from '@aoicast/spatial';
import { reactive } from '@vue/reactivity';
import { expect, test } from 'vitest';
import { createTestWorlds } from './fixtures.ts';

const bounds = { min: { x: -100, y: -100 }, max: { x: 100, y: 100 } };

test.each([
  ["Vue's reactive", reactive],
  ['a plain Proxy', (target) => new Proxy(target, {})],
])('every public object works behind %s', async (_, wrap) => {
  const { sim, worlds, runUntilSettled } = await createTestWorlds([
    [0, 0],
    [9, 0],
  ]);
  const world = wrap(worlds[0]);
  const peer = wrap(world.peers.get(worlds[1].id));
  expect([peer.position, peer.velocity, peer.hops]).toEqual([{ x: 9, y: 0 }, { x: 0, y: 0 }, 1]);
  expect(peer.ageMs).toBeLessThan(1000);
  expect(Object.keys(peer)).toEqual(['id', 'user', 'state']);

  // One is opened through the Proxy and one without it. Both must find the same DHT.
  const entities = wrap(openEntities(world, wrap({ bounds, kinds: { coin: {} } })));
  const index = wrap(openSpatialIndex(worlds[0], { bounds }));
  expect(entitiesOf(world)).toBe(entitiesOf(worlds[0]));
  await runUntilSettled(
    entities.spawn('coin', wrap({ id: 'c', position: { x: 1, y: 2 }, state: { value: 3 } })),
  );
  await runUntilSettled(index.put(wrap({ id: 'wall', box: bounds, data: [1] })));
  expect({ ...wrap(entities.nearby.get('c')) }).toMatchObject({
    position: { x: 1, y: 2 },
    state: { value: 3 },
  });
  expect(await runUntilSettled(index.get('wall'))).toMatchObject({ data: [1] });

  world.setState(wrap({ items: ['sword'] }));
  await wrap(sim).run(500);
  expect(worlds[1].peers.get(world.id).state).toEqual({ items: ['sword'] });
  expect(wrap(sim).traffic(world)).toEqual(sim.traffic(worlds[0]));
});
