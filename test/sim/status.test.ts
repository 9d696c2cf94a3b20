import { describe, expect, test } from 'vitest';
import { range, createTestWorlds, findVisibilityErrors } from './fixtures.ts';

const PAIR = [
  [0, 0],
  [9, 0],
];
const BLOCKED = { network: { canLink: () => false }, settleMs: 12_000 };

function recordStatuses(world) {
  const statuses = [];
  world.onStatus((status, reason) => statuses.push({ status, reason }));
  return statuses;
}

/** Simulates an admission check: a join is refused unless `isValidToken` accepts its token. */
function withAdmission(isValidToken) {
  const platform = (real) => ({
    ...real,
    connectToServer(handlers) {
      const socket = real.connectToServer(handlers);
      const send = (message) =>
        message.type === 'join' && !isValidToken(message.token)
          ? queueMicrotask(() =>
              handlers.onMessage({
                type: 'refused',
                code: 'unauthorized',
                message: 'The token has expired.',
              }),
            )
          : socket.send(message);
      return { ...socket, send };
    },
  });
  return { platform };
}

async function restartServer(sim) {
  sim.stopServer();
  await sim.run(1000);
  sim.startServer();
  await sim.run(10_000);
}

describe('isolated', () => {
  test.each([0, 2000, 5000, 60_000])('ends when the other player leaves, %i ms later', async (delayMs) => {
    const { sim, worlds } = await createTestWorlds(PAIR, BLOCKED);
    await sim.run(delayMs);
    expect(worlds.map(({ status }) => status)).toEqual(['isolated', 'isolated']);
    const statuses = recordStatuses(worlds[0]);
    void worlds[1].leave();
    await sim.run(6000);
    expect(worlds[0].status).toBe('online');
    await sim.run(20_000);
    expect(statuses).toEqual([{ status: 'online', reason: undefined }]);
  });

  test('lasts for as long as its cause, and ends once links can open', async () => {
    const { sim, worlds } = await createTestWorlds(PAIR, BLOCKED);
    const statuses = recordStatuses(worlds[0]);
    await sim.run(200_000);
    expect(statuses).toEqual([]);
    sim.setNetwork({ canLink: undefined });
    await sim.run(20_000);
    expect(statuses).toEqual([{ status: 'online', reason: undefined }]);
    expect(findVisibilityErrors(worlds)).toEqual([]);
  });

  test('does not hide a server outage', async () => {
    const { sim, worlds } = await createTestWorlds(PAIR, BLOCKED);
    const statuses = recordStatuses(worlds[0]);
    await restartServer(sim);
    expect(statuses[0]).toEqual({
      status: 'serverless',
      reason: expect.stringContaining('server is unreachable'),
    });
    expect(statuses.at(-1)).toEqual({ status: 'isolated', reason: expect.stringContaining('firewall') });
  });

  test('is not reported for an outage after the only other player has crashed', async () => {
    const { sim, worlds } = await createTestWorlds(PAIR);
    sim.crash(worlds[1]);
    await sim.run(10_000);
    sim.stopServer();
    await sim.run(1000);
    expect(worlds[0].status).toBe('serverless');
  });
});

describe('token', () => {
  test('a refused reconnection is named once, with its remedy', async () => {
    let validToken = 'first';
    const overrides = withAdmission((token) => token === validToken);
    const { sim, worlds } = await createTestWorlds([[0, 0]], { overrides, options: { token: 'first' } });
    const statuses = recordStatuses(worlds[0]);
    validToken = 'second';
    await restartServer(sim);
    expect(statuses).toEqual([
      { status: 'serverless', reason: expect.stringContaining('server is unreachable') },
      {
        status: 'serverless',
        reason: expect.stringMatching(/unauthorized: The token has expired.*as a function/),
      },
    ]);
  });

  test('a function is called for each connection, and again after it has thrown', async () => {
    let validToken = 'first';
    let isOffline = false;
    async function token() {
      if (isOffline) throw new Error('login is down');
      return validToken;
    }
    const overrides = withAdmission((token) => token === validToken);
    const { sim, worlds } = await createTestWorlds([[0, 0]], { overrides, options: { token } });
    const statuses = recordStatuses(worlds[0]);
    [validToken, isOffline] = ['second', true];
    await restartServer(sim);
    expect(statuses.at(-1).reason).toContain('login is down');
    isOffline = false;
    await sim.run(5000);
    expect(worlds[0].status).toBe('online');
  });

  test.each([
    ['throws', () => Promise.reject(new Error('login is down')), 'unauthorized', 'login is down'],
    ['returns no string', () => ({ jwt: 'x' }), 'bad-option', 'got an object'],
    ['never returns', () => new Promise(() => {}), 'unauthorized', 'token function had not returned'],
  ])('a join whose function %s rejects', async (_, token, code, text) => {
    const { sim, runUntilSettled } = await createTestWorlds([]);
    await expect(
      runUntilSettled(sim.join({ position: { x: 0, y: 0 }, aoiRadius: 100, token })),
    ).rejects.toMatchObject({
      code,
      message: expect.stringContaining(text),
    });
  });
});

describe('a burst of joins', () => {
  test('a peer that was told that the world is empty asks again', async () => {
    // Every welcome is empty, as on the nodes of a cluster that have not yet synchronised.
    const platform = (real) => ({
      ...real,
      connectToServer: (handlers) =>
        real.connectToServer({
          ...handlers,
          onMessage: (message) =>
            handlers.onMessage(message.type === 'welcome' ? { ...message, contacts: [] } : message),
        }),
    });
    const { worlds } = await createTestWorlds(PAIR, { overrides: { platform }, settleMs: 6000 });
    expect(findVisibilityErrors(worlds)).toEqual([]);
  });

  test('each welcome names only earlier joiners, so that the dials connect everyone', async () => {
    const contactsByHost = new Map();
    const platform = (real, host) => ({
      ...real,
      connectToServer: (handlers) =>
        real.connectToServer({
          ...handlers,
          onMessage(message) {
            if (message.type === 'welcome') contactsByHost.set(host, message.contacts);
            handlers.onMessage(message);
          },
        }),
    });
    const points = range(20, () => [0, 0]);
    const { worlds } = await createTestWorlds(points, { overrides: { platform }, network: { jitterMs: 0 } });
    const ids = worlds.map(({ id }) => id);
    const laterContacts = ids.flatMap((_, host) =>
      contactsByHost.get(host).filter(({ id }) => ids.indexOf(id) > host),
    );
    expect(laterContacts).toEqual([]);
    expect(findVisibilityErrors(worlds)).toEqual([]);
  });
});
