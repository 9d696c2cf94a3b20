import { showOverlay } from '@aoicast/devtools';
import { openEntities } from '@aoicast/entities';
import { createSimulation } from '@aoicast/sim';
import { openSpatialIndex } from '@aoicast/spatial';
import { expect, test } from 'vitest';
import { recordEvents, createTestWorlds, getEventTypes } from './fixtures.ts';

const point = { x: 1, y: 1 };
const bounds = { min: { x: 0, y: 0 }, max: { x: 100, y: 100 } };
const noop = () => {};

test('every public call refuses an unknown option, and does nothing', async () => {
  const { sim, worlds } = await createTestWorlds([
    [0, 0],
    [9, 0],
  ]);
  const [world, other] = worlds;
  const events = recordEvents(other);
  const index = openSpatialIndex(world, { bounds });
  const entities = openEntities(world, { bounds, kinds: { coin: {} } });
  const { port } = world.openService('test', (port) => ({ port, receive: noop }));
  const to = other.id;
  const calls = [
    () => world.emit('whisper', 'secret', { to }),
    () => world.send(to, 'whisper', 'secret', { to }),
    () => world.request(to, 'whisper', 'secret', { to }),
    () => world.setState({ secret: 1 }, { to }),
    () => world.move(point, { to }),
    () => world.teleport(point, { to }),
    () => world.onAOIEvent('chat', noop, { to }),
    () => world.onAOIEvent(noop, { to }),
    () => world.onStatus(noop, { to }),
    () => world.onRequest('buy', noop, { to }),
    () => world.openService('other', noop, { to }),
    () => world.stats({ to }),
    () => world.leave({ to }),
    () => port.send(to, new Uint8Array(), { to }),
    () => showOverlay(world, { to }),
    () => openSpatialIndex(other, { bounds, to }),
    () => index.put({ id: 'a', box: bounds, to }),
    () => index.put({ id: 'a', box: bounds }, { to }),
    () => index.get('a', { to }),
    () => index.remove('a', { to }),
    () => index.query(bounds, { to }),
    () => index.nearest(point, 1, { to }),
    () => openEntities(other, { bounds, kinds: {}, to }),
    () => openEntities(other, { bounds, kinds: { coin: { to } } }),
    () => entities.spawn('coin', { position: point, to }),
    () => entities.call('a', 'hit', 1, { to }),
    () => entities.stats({ to }),
    () => entities.take('a', { to }),
    () => entities.find(bounds, { to }),
    () => entities.findPlayers(bounds, { to }),
    () => entities.findPlayer(to, { to }),
    () => entities.setFindable(true, { to }),
    () => entities.onAOIEvent('enter', noop, { to }),
    () => entities.onConflict(noop, { to }),
    () => createSimulation({ to }),
    () => sim.join({ position: point, aoiRadius: 100, to }),
    () => sim.setNetwork({ to }),
    () => sim.run(1, { to }),
    () => sim.crash(world, { to }),
    () => sim.freeze(world, 1, { to }),
    () => sim.partition([world], { to }),
    () => sim.cut(world, other, { to }),
    () => sim.throttle(world, 1, { to }),
  ];
  for (const call of calls) {
    await expect((async () => call())(), String(call)).rejects.toMatchObject({
      code: 'bad-option',
      message: expect.stringContaining("no option 'to'"),
    });
  }
  await sim.run(1000);
  expect(getEventTypes(events)).toEqual(['enter']);
  expect(world.position).toEqual({ x: 0, y: 0 });
});

test('a method still works as the callback of forEach', async () => {
  const { worlds } = await createTestWorlds([[0, 0]]);
  [point].forEach(worlds[0].move);
  expect(worlds[0].position).toEqual(point);
});
