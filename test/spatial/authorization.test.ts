/** One simulated peer uses the internals to act for keys whose primary it is not. */
import { getClockwiseDistance, getPeerPosition, hashKey } from '@aoicast/dht';
import { getOrOpenDht } from '@aoicast/dht/dht';
import { REPLICATION_FACTOR } from '@aoicast/dht/routing/key-routing';
import { getOrOpenQuadtrees } from '@aoicast/spatial/quadtree/quadtree-store';
import { beforeAll, expect, onTestFinished, test, vi } from 'vitest';
import { IndexFixture } from '../../bench/storage/index-fixture.ts';
import { range } from '../sim/fixtures.ts';

let fixture;
beforeAll(async () => {
  fixture = await IndexFixture.create({ peers: 48 });
  await fixture.fill(40);
});

/** The peers in ring order, starting from the primary of `id`. */
function sortByKeyDistance(id) {
  const getKeyDistance = ({ world }) => getClockwiseDistance(hashKey(id), getPeerPosition(world.id));
  return fixture.indexPeers.toSorted((a, b) => getKeyDistance(a) - getKeyDistance(b));
}

/** Calls `get(id)` on every honest peer, while the methods that `getPatches` lists are replaced on the attackers. */
async function getFromHonestPeers(id, attackers, getPatches) {
  const spies = attackers.flatMap(({ world }) =>
    // `spyOn` throws if the method does not exist, so a rename cannot disable an attack.
    getPatches(getOrOpenDht(world)).map(([target, name, patch]) =>
      vi.spyOn(target, name).mockImplementation(patch),
    ),
  );
  const honestPeers = fixture.indexPeers.filter((peer) => !attackers.includes(peer));
  const results = await fixture.runUntilSettled(
    Promise.all(
      honestPeers.map(({ world, index }) =>
        index.get(id).then(
          (item) => ({ peerId: world.id, item }),
          ({ code }) => ({ peerId: world.id, code }),
        ),
      ),
    ),
  );
  for (const spy of spies) spy.mockRestore();
  return results;
}

test("a peer that is not an id's primary cannot write to the item's block", async () => {
  const item = fixture.items.get('item 0');
  const sortedPeers = sortByKeyDistance(item.id);
  const quadtrees = getOrOpenQuadtrees(sortedPeers[3 * REPLICATION_FACTOR].world);
  const { scanner, port } = quadtrees.dht;
  const blockRow = (await fixture.runUntilSettled(scanner.scanTable('b', item.id)))[0];
  const blockItem = { type: 'removed', version: Math.floor(sortedPeers[0].world.now()), atMs: 0 };
  const removal = quadtrees.blocks.writeItem({
    key: blockRow.content.key,
    id: item.id,
    account: port.id,
    blockItem,
  });
  await expect(fixture.runUntilSettled(removal)).rejects.toMatchObject({ code: 'not-owner' });
  expect(await fixture.runUntilSettled(sortedPeers[0].index.query(item.box))).toContainEqual(item);
});

test('a relay that responds in place of the primary is ignored', async () => {
  let forgedCount = 0;
  for (const id of range(6, (i) => `item ${i}`)) {
    const attacker = sortByKeyDistance(id).at(-REPLICATION_FACTOR / 2);
    const results = await getFromHonestPeers(id, [attacker], ({ router, store }) => [
      [
        router,
        'isLocalTarget',
        (target) =>
          target.position === hashKey(id) || Object.getPrototypeOf(router).isLocalTarget.call(router, target),
      ],
      [store, 'read', async () => void forgedCount++],
    ]);
    expect(results.map(({ item, code }) => code ?? item)).toEqual(range(47, () => fixture.items.get(id)));
  }
  expect(forgedCount).toBeGreaterThan(5);
});

test('a relay that alters a request cannot have the response accepted for the original', async () => {
  const requestedId = 'item 10';
  // An id of the same length and with the same primary, which has no item.
  const substituteId = range(1000, (i) => `no${String(i).padStart(5)}`).find(
    (id) => sortByKeyDistance(id)[0] === sortByKeyDistance(requestedId)[0],
  );
  let swapCount = 0;
  const sortedPeers = sortByKeyDistance(requestedId);
  const attackers = sortedPeers.slice(-3);
  const primaryReceive = vi.spyOn(getOrOpenDht(sortedPeers[0].world).rpc, 'receive');
  onTestFinished(() => primaryReceive.mockRestore());
  const results = await getFromHonestPeers(requestedId, attackers, ({ router }) => [
    [
      router,
      'receive',
      (from, routed) => {
        const fragment = Buffer.from(routed.fragment);
        const at = fragment.indexOf(requestedId);
        if (at >= 0 && routed.target.type === 'key' && routed.target.position === hashKey(requestedId)) {
          swapCount++;
          fragment.write(substituteId, at);
        }
        Object.getPrototypeOf(router).receive.call(router, from, { ...routed, fragment });
      },
    ],
  ]);
  expect(swapCount).toBeGreaterThan(0);
  // A peer times out if every transmission passes an attacker, as it would if the attackers dropped them all.
  const unalteredOrigins = new Set([
    sortedPeers[0].world.id,
    ...primaryReceive.mock.calls
      .filter(([fragment]) => Buffer.from(fragment).includes(requestedId))
      .map(([, origin]) => origin),
  ]);
  const item = fixture.items.get(requestedId);
  expect(results).toEqual(
    results.map(({ peerId }) =>
      unalteredOrigins.has(peerId) ? { peerId, item } : { peerId, code: 'timeout' },
    ),
  );
  expect(results).toHaveLength(45);
  expect(results.filter(({ code }) => code).length).toBeLessThan(5);
});
