/** Real players, on the SDK and WebRTC, through what operators do to a server. */
import { joinWorld } from 'aoicast/node';
import { expect, onTestFinished, test } from 'vitest';
import { assertIsolated } from '../../test/harness/processes.ts';
import { SECRET, startServer } from './fixtures.ts';
import { startRedis } from './redis-server.ts';

async function joinPlayer({ url }, token?) {
  assertIsolated();
  const world = await joinWorld({ server: url, position: { x: 0, y: 0 }, aoiRadius: 100, token });
  onTestFinished(() => world.leave());
  return world;
}

const getPort = ({ url }) => Number(new URL(url).port);
const getVisibleUsers = (world) => [...world.peers.values()].map(({ user }) => user).sort();

/** Each token works once, so only a ticket can bring a player back. */
function createOneTimeAuthorizer(...users) {
  const unused = new Set(users);
  return ({ token }) => unused.delete(token) && { user: token };
}

test("players see each other's verified users, before and after a restart", async () => {
  const options = { secret: SECRET, authorize: createOneTimeAuthorizer('ann', 'bob', 'cat') };
  const server = await startServer(options);
  await expect(joinPlayer(server, 'nobody')).rejects.toMatchObject({
    name: 'AoicastError',
    code: 'unauthorized',
  });
  const [ann, bob] = [await joinPlayer(server, 'ann'), await joinPlayer(server, 'bob')];
  await expect.poll(() => getVisibleUsers(ann)).toEqual(['bob']);

  await server.close();
  await expect.poll(() => [ann.status, bob.status]).toEqual(['serverless', 'serverless']);
  await startServer({ ...options, port: getPort(server) });
  await expect.poll(() => [ann.status, bob.status]).toEqual(['online', 'online']);
  const cat = await joinPlayer(server, 'cat');
  await expect.poll(() => getVisibleUsers(cat)).toEqual(['ann', 'bob']);
});

test('players on two nodes link, and none leaves when Redis restarts and a node is replaced', async () => {
  const redis = await startRedis();
  const options = { authorize: createOneTimeAuthorizer('ann', 'bob', 'cat') };
  const [a, b] = [await redis.node(options), await redis.node(options)];
  const [ann, bob] = [await joinPlayer(a, 'ann'), await joinPlayer(b, 'bob')];
  await expect.poll(() => [ann, bob].map(getVisibleUsers)).toEqual([['bob'], ['ann']]);
  const leaves = [];
  for (const world of [ann, bob]) world.onAOIEvent('leave', (event) => leaves.push(event.reason));

  await redis.kill();
  await a.close();
  await startRedis(redis.port);
  await redis.node({ ...options, port: getPort(a) });
  const cat = await joinPlayer(a, 'cat');
  await expect.poll(() => getVisibleUsers(cat), { timeout: 60_000 }).toEqual(['ann', 'bob']);
  expect(leaves).toEqual([]);
});
