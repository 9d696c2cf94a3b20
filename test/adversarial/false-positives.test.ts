/** Honest peers in circumstances that look like an attack. */
import { createMockIdentity } from '@aoicast/sim/mock-crypto';
import { createSeededRandom } from '@aoicast/sim/random';
import { VirtualServer } from '@aoicast/sim/virtual-server';
import { expect, test, vi } from 'vitest';
import { encodePayload } from '../../packages/base/src/codec/payload.ts';
import { derivePeerId } from '../../packages/base/src/codec/peer-id.ts';
import { encodePeerMessage, encodeStateBody } from '../../packages/core/src/wire/peer-message.ts';
import { computeShortId } from '../../packages/core/src/wire/short-id.ts';
import { createWorldKey } from '../../packages/core/src/wire/signing-input.ts';
import { issueTicket } from '../../packages/core/src/wire/ticket.ts';
import { CHAIN_NETWORK, getEventData, range, recordEvents, createTestWorlds } from '../sim/fixtures.ts';
import { signAs, createWorldsWithAttackers } from './malicious-peer.ts';

/** Restarts the server with a new key, which the second of two peers learns of only when it is let through. */
async function changeKey() {
  const second = { isKeptOut: false };
  const platform = (real, host) => ({
    ...real,
    connectToServer: (handlers) =>
      host === 1 && second.isKeptOut ? { send() {}, close() {} } : real.connectToServer(handlers),
  });
  const start = vi.spyOn(VirtualServer.prototype, 'start');
  const fixture = await createTestWorlds(
    range(2, (i) => [20 * i, 0]),
    { network: CHAIN_NETWORK, overrides: { platform } },
  );
  start.mock.contexts[0].signer = createMockIdentity(createSeededRandom(77));
  start.mockRestore();
  second.isKeptOut = true;
  fixture.sim.stopServer();
  fixture.sim.startServer();
  return { ...fixture, second };
}

test("a neighbour's events and state still arrive while the key of its new ticket is unknown", async () => {
  const { sim, worlds } = await changeKey();
  const received = recordEvents(worlds[1]);
  for (const number of range(150)) {
    worlds[0].emit('say', number);
    worlds[0].emit('shot', number, { reliable: false });
    if (number % 50 === 0) worlds[0].setState({ number });
    await sim.run(100);
  }
  expect(worlds[1].stats().drops['bad-ticket']).toBeGreaterThan(0);
  expect([getEventData(received, 'say'), getEventData(received, 'shot')]).toEqual([range(150), range(150)]);
  expect(worlds[1].peers.get(worlds[0].id).state).toEqual({ number: 100 });
});

test('a relay that learns of a new key late passes on the new ticket of a peer whose state keeps changing', async () => {
  const { sim, worlds, second, join } = await changeKey();
  for (const number of range(400)) {
    second.isKeptOut = number < 100;
    worlds[0].setState({ number });
    await sim.run(50);
  }
  const newcomer = await join(40, 0);
  await sim.run(15_000);
  expect(newcomer.peers.has(worlds[1].id)).toBe(true);
  expect(newcomer.peers.get(worlds[0].id)?.state).toEqual({ number: 399 });
});

test.each([
  ['slowly is not banned', 2, false],
  ['never is banned', 0, true],
])('a neighbour whose tickets for a crowd follow %s', async (_, perSecond, isBanned) => {
  const start = vi.spyOn(VirtualServer.prototype, 'start');
  const { sim, worlds, attackers } = await createWorldsWithAttackers(
    range(2, (i) => [9 * i, 0]),
    [0],
    { settleMs: 3000 },
  );
  const [{ signer }] = start.mock.contexts;
  start.mockRestore();
  const [[relay], [, joiner]] = [attackers, worlds];
  const body = encodeStateBody({
    version: 1,
    epoch: 0,
    observer: false,
    state: encodePayload({}, 'state', 99),
  });
  const random = createSeededRandom(78);
  const [routeUpdates, states] = [[], []];
  for (const identity of range(100, () => createMockIdentity(random))) {
    const origin = derivePeerId(identity.signingKey);
    const ticket = await issueTicket({ ...identity, expiresAtMs: 2e12 }, createWorldKey('main', 100), signer);
    const metric = { costMs: 0, hops: 1 };
    routeUpdates.push({
      kind: 'route-update',
      alias: 9 + routeUpdates.length,
      shortId: computeShortId(origin, joiner.id),
      metric,
    });
    const signed = await signAs(identity, 'profile', body);
    states.push(encodePeerMessage({ kind: 'state', origin, ticket, signed }));
  }
  relay.extra = () => routeUpdates.splice(0);
  for (let second = 0; second < 13; second++) {
    await sim.run(1000);
    relay.getLinkTo(joiner).sendMessages(...states.splice(0, perSecond));
  }
  expect('offender' in joiner.stats().drops).toBe(isBanned);
});

test('where everyone emits past the budget, a relay takes nobody for a flooder', async () => {
  const { sim, worlds } = await createTestWorlds(
    range(4, (i) => [9 * i, 0]),
    { network: { canLink: (a, b) => Math.min(a, b) === 0 }, settleMs: 15_000 },
  );
  const received = recordEvents(worlds[1]);
  for (let tick = 0; tick < 400; tick++, await sim.run(50))
    for (const world of worlds) world.emit('shot', 'x'.repeat(2000), { reliable: false });
  await sim.run(500);
  // Of unreliable events, one that a later one overtakes is dropped.
  expect(getEventData(received, 'shot').length).toBeGreaterThan(0.99 * 3 * 400);
});
