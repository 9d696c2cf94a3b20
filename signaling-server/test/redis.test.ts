import { expect, test } from 'vitest';
import { startProcess } from '../../test/harness/processes.ts';
import { connect, findFreePort, sendGet, getContactIds, OFFER, SECRET } from './fixtures.ts';
import { startRedis } from './redis-server.ts';

const getHealth = async ({ url }) => JSON.parse((await sendGet(url, '/healthz')).text).status;

async function waitForContacts(peer, others) {
  const ids = others.map(({ id }) => id).sort();
  await expect.poll(async () => getContactIds(await peer.locate()).sort(), { interval: 500 }).toEqual(ids);
}

async function expectSignalsDelivered(first, second) {
  for (const [from, to] of [
    [first, second],
    [second, first],
  ]) {
    from.signal(to.id, OFFER);
    expect(await to.next()).toEqual({ type: 'signal', data: OFFER });
  }
}

test('players on different nodes meet, move, signal and leave', async () => {
  const redis = await startRedis();
  const [a, b, c] = [await redis.node(), await redis.node(), await redis.node()];
  const ann = await a.join({ x: 30 });
  const outsider = await c.join({ aoiRadius: 7 });
  const bob = await b.join();
  expect(bob.welcome.contacts).toEqual([{ id: ann.id, within: 30 }]);
  expect(bob.welcome.notices).toHaveLength(1);
  expect(bob.welcome.credentials.serverKey).toBe(ann.welcome.credentials.serverKey);
  outsider.signal(ann.id, 'AAAA');
  await expectSignalsDelivered(ann, bob);

  await ann.locate(500);
  await expect.poll(async () => (await bob.locate()).contacts).toEqual([{ id: ann.id, within: 500 }]);
  await ann.close();
  await waitForContacts(bob, []);
});

test('of two who join two nodes at the same moment, one learns of the other', async () => {
  const redis = await startRedis();
  const nodes = [await redis.node(), await redis.node()];
  for (let i = 0; i < 20; i++) {
    const pair = await Promise.all(nodes.map((node) => node.join({ world: `world ${i}` })));
    expect(pair.flatMap(({ welcome }) => welcome.contacts)).not.toEqual([]);
  }
});

test('a new node reads the registry before it serves, and limits span nodes', async () => {
  const redis = await startRedis();
  const ann = await (await redis.node()).join();
  const late = await redis.node({ limits: { peersPerWorld: 2 } });
  expect(getContactIds((await late.join()).welcome)).toEqual([ann.id]);
  expect(await late.connect().tryJoin()).toMatchObject({ code: 'world-full' });
  const otherDeployment = await redis.node({ secret: `${SECRET} and more` });
  expect((await otherDeployment.join()).welcome.contacts).toEqual([]);
});

test('a player that comes back on another node takes over from its old socket', async () => {
  const redis = await startRedis();
  const [a, b, c] = [await redis.node(), await redis.node(), await redis.node()];
  const [old, bob] = [await a.join(), await c.join()];
  const again = await b.join({}, { keys: old.keys });
  await old.expect('closed');
  // Each join waits until its node has received all earlier publications.
  for (const node of [a, c]) await node.join({ world: 'elsewhere' });
  await expectSignalsDelivered(bob, again);
});

test('killing a node loses no player', async () => {
  const redis = await startRedis();
  const survivor = await redis.node({ authorize: ({ token }) => token === 'fresh' && { user: 'someone' } });
  const killedNode = startProcess(
    [process.execPath, '--conditions=aoicast-source', 'packages/cli/src/main.ts', 'serve', '--port=0'],
    {
      env: { AOICAST_SECRET: SECRET, AOICAST_REDIS: redis.url },
    },
  );
  const [, url] = await killedNode.printed(/"url":"(.*?)"/);
  const [ann, leaver] = [await connect(url).join(), await connect(url).join()];
  const bob = await survivor.join({ token: 'fresh' });
  expect(getContactIds(bob.welcome).sort()).toEqual([ann.id, leaver.id].sort());

  await killedNode.kill('SIGKILL');
  await ann.expect('closed');
  const annAgain = await survivor.join({ token: 'fresh' }, { keys: ann.keys });
  await expectSignalsDelivered(annAgain, bob);
  await waitForContacts(bob, [ann]);
  await expect.poll(() => redis.run('dbsize').trim(), { interval: 500 }).toBe('1');
});

test('a node that stops takes its players and its hash with it, and their tickets work elsewhere', async () => {
  const redis = await startRedis();
  const [a, b] = [
    await redis.node({ authorize: () => ({ user: 'ann' }) }),
    await redis.node({ authorize: () => false }),
  ];
  const { keys, welcome } = await a.join();
  await a.close();
  expect(redis.run('dbsize').trim()).toBe('1');
  await b.join({ ticket: welcome.credentials.ticket }, { keys });
});

test.each(['restarting', 'freezing'])('%s Redis loses no player', async (fault) => {
  const redis = await startRedis();
  const [a, b] = [await redis.node(), await redis.node()];
  const [ann, bob, leaver] = [await a.join(), await b.join(), await b.join()];

  if (fault === 'freezing') redis.child.kill('SIGSTOP');
  else await redis.kill();
  const lateJoiner = await a.join();
  await expectSignalsDelivered(ann, lateJoiner);
  bob.signal(ann.id, OFFER); // Lost or late, but it must not end the node.
  await leaver.close();
  await expect.poll(() => Promise.all([a, b].map(getHealth))).toEqual(['degraded', 'degraded']);

  if (fault === 'freezing') redis.child.kill('SIGCONT');
  else await startRedis(redis.port);
  await expect.poll(() => Promise.all([a, b].map(getHealth))).toEqual(['ok', 'ok']);
  await waitForContacts(bob, [ann, lateJoiner]);
  await waitForContacts(lateJoiner, [ann, bob]);
  await expectSignalsDelivered(lateJoiner, bob);
  expect(a.log).toContainEqual(expect.objectContaining({ level: 'warn' }));
});

test('a flushed registry is written again', async () => {
  const redis = await startRedis();
  const a = await redis.node();
  const ann = await a.join();
  redis.run('flushall');
  const bob = await a.join();
  await waitForContacts(await (await redis.node()).join(), [ann, bob]);
});

test('a Redis that is absent or wants a password stops the start, which keeps the password to itself', async () => {
  const redis = await startRedis();
  redis.run('config', 'set', 'requirepass', 'right');
  for (const [port, reason] of [
    [await findFreePort(), 'ECONNREFUSED'],
    [redis.port, 'WRONGPASS'],
  ]) {
    const error = await redis.node({ redis: `redis://:hunter2@127.0.0.1:${port}` }).catch((error) => error);
    expect(error).toMatchObject({ code: 'server-unreachable', message: expect.stringContaining(reason) });
    expect(error.message).not.toContain('hunter2');
  }
  await redis.node({ redis: `redis://:right@127.0.0.1:${redis.port}` });
});
