/**
 * Hashes every packet and signaling message of a few seeded runs. A refactoring must leave the digests unchanged.
 * After a deliberate change of behaviour, update them with `npx vitest run packet-digests --update`.
 */
import { createHash } from 'node:crypto';
import { openEntities } from '@aoicast/entities';
import { createSeededRandom } from '@aoicast/sim/random';
import { openSpatialIndex } from '@aoicast/spatial';
import { expect, test } from 'vitest';
import { scatterPoints, createTestWorlds } from './fixtures.ts';

const bounds = { min: { x: -1000, y: -1000 }, max: { x: 1000, y: 1000 } };
const createBox = ({ x, y }, size) => ({ min: { x, y }, max: { x: x + size, y: y + size } });

/** Peers walk for 20 s under loss, with a crash, a leave, a partition and a server restart. */
async function computeDigest(peerCount, createWorkload) {
  const hash = createHash('sha256');
  let packetCount = 0;
  const platform = (real, host) => {
    const addToDigest = (target, method) => {
      const original = target[method].bind(target);
      target[method] = (message) => {
        packetCount++;
        hash.update(`${real.nowMs()} ${host} ${method}`);
        hash.update(message instanceof Uint8Array ? message : JSON.stringify(message));
        original(message);
      };
      return target;
    };
    return {
      ...real,
      reportError: (error) => expect.soft(error).toBeUndefined(),
      connectToServer: (handlers) => addToDigest(real.connectToServer(handlers), 'send'),
      connectToPeer: (...args) =>
        ['sendReliable', 'sendUnreliable'].reduce(addToDigest, real.connectToPeer(...args)),
    };
  };
  const random = createSeededRandom(7, 0);
  const { sim, worlds } = await createTestWorlds(scatterPoints(random, peerCount, 250), {
    network: { loss: 0.02 },
    overrides: { platform },
  });
  const runStep = createWorkload(worlds, random);
  const faults = {
    60: () => sim.crash(worlds[0]),
    80: () => worlds[1].leave(),
    100: () => sim.partition(worlds.slice(2, 5)),
    150: () => (sim.heal(), sim.stopServer()),
    160: () => sim.startServer(),
    180: () => worlds[5].teleport({ x: 400, y: 0 }),
  };
  for (let step = 0; step < 250; step++) {
    void faults[step]?.();
    for (const [index, world] of worlds.entries()) {
      const angle = index + Math.floor(step / 15) ** 2;
      world.move({ x: world.position.x + 2 * Math.cos(angle), y: world.position.y + 2 * Math.sin(angle) });
    }
    // The outcome is hashed too, since the faults make some calls fail.
    void runStep(step, 2 + Math.floor(random() * (peerCount - 2)))?.then(
      (result) => hash.update(JSON.stringify([result])),
      (error) => hash.update(error.code),
    );
    await sim.run(100);
  }
  return `${packetCount} packets, ${hash.digest('hex').slice(0, 16)}`;
}

test('movement', async () => {
  expect(await computeDigest(30, () => () => undefined)).toMatchInlineSnapshot(
    `"37409 packets, ea146f2f70684b54"`,
  );
});

test('events, state, messages and requests', async () => {
  const digest = await computeDigest(12, (worlds) => {
    for (const world of worlds) {
      world.onAOIEvent('data', () => {});
      world.onRequest('negate', (value) => -value);
    }
    return (step, index) => {
      const world = worlds[index];
      world.setState({ step });
      world.emit('data', step, { reliable: step % 3 > 0, radius: step % 5 === 0 ? 40 : undefined });
      const peerId = [...world.peers.keys()].at(-1);
      return step % 2 === 0
        ? world.request(peerId, 'negate', step)
        : world.send(peerId, 'data', new Uint8Array(step % 25 === 0 ? 200_000 : 10));
    };
  });
  expect(digest).toMatchInlineSnapshot(`"9805 packets, 5ce35ed75421f593"`);
});

test('spatial index', async () => {
  const digest = await computeDigest(14, (worlds, random) => {
    const indexes = worlds.map((world) => openSpatialIndex(world, { bounds }));
    return (step, peerIndex) => {
      const index = indexes[peerIndex];
      const id = `item:${Math.floor(40 * random())}`;
      const point = { x: 900 * random() - 500, y: 900 * random() - 500 };
      const put = () => index.put({ id, box: createBox(point, 30), data: step, shared: step % 7 > 0 });
      const operations = [
        put,
        put,
        () => index.get(id),
        () => index.query(createBox(point, 400)),
        () => index.nearest(point, 3),
        () => index.remove(id),
      ];
      return operations[step % operations.length]();
    };
  });
  expect(digest).toMatchInlineSnapshot(`"18499 packets, 1417da1ac059f6b7"`);
});

test('entities', async () => {
  const kinds = {
    coin: {},
    wolf: {
      tick: (self, dtMs) => self.move({ x: self.position.x + dtMs / 200, y: self.position.y }),
      methods: { hit: (self) => (self.setState({ hits: (self.state.hits ?? 0) + 1 }), self.state.hits) },
    },
  };
  const digest = await computeDigest(12, (worlds, random) => {
    const all = worlds.map((world) => openEntities(world, { bounds, kinds, findable: true }));
    return (step, peerIndex) => {
      const index = step < 30 ? step % worlds.length : peerIndex;
      const entities = all[index];
      const { position } = worlds[index];
      const number = Math.floor(10 * random());
      const operations = [
        () => entities.spawn('wolf', { id: `wolf:${number}`, position }),
        () =>
          entities.spawn('coin', {
            id: `coin:${number}`,
            position,
            lifetime: number < 3 ? 'owner' : 'world',
          }),
        () => entities.call(`wolf:${number}`, 'hit'),
        () => entities.call(`wolf:${number}`, 'hit'),
        () => entities.take(`coin:${2 * number}`),
        () => entities.find(createBox(position, 100)),
        () => entities.findPlayers(bounds),
      ];
      return operations[step % operations.length]();
    };
  });
  expect(digest).toMatchInlineSnapshot(`"26692 packets, eda976c307915642"`);
});
