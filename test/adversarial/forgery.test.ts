import { expect, test } from 'vitest';
import { encodePayload } from '../../packages/base/src/codec/payload.ts';
import { derivePeerId } from '../../packages/base/src/codec/peer-id.ts';
import {
  encodeEventBody,
  encodeLeaveBody,
  encodePeerMessage,
  encodeStateBody,
} from '../../packages/core/src/wire/peer-message.ts';
import { computeShortId } from '../../packages/core/src/wire/short-id.ts';
import { encodeSignal, readSignal } from '../../packages/core/src/wire/signal.ts';
import { createWorldKey } from '../../packages/core/src/wire/signing-input.ts';
import { issueTicket } from '../../packages/core/src/wire/ticket.ts';
import { getEventData, getLinkedIds, range, recordEvents, getEventTypes } from '../sim/fixtures.ts';
import {
  createDetourWorlds,
  createMessageRecord,
  signAs,
  createWorldsWithAttackers,
} from './malicious-peer.ts';

const encodeData = (data) => encodePayload(data, 'data', 1000);
const createEventBody = (world, numbers) =>
  encodeEventBody({
    ...numbers,
    sentAtMs: Math.floor(world.now()),
    type: 'say',
    payload: encodeData('forged'),
  });

test.each([
  [
    'a reliable event',
    'event',
    'event',
    (world) => createEventBody(world, { number: 1, unreliableNumber: 0 }),
  ],
  [
    'an unreliable event',
    'event',
    'event',
    (world) => createEventBody(world, { number: 0, unreliableNumber: 2 ** 40 }),
  ],
  [
    'state',
    'state',
    'profile',
    () => encodeStateBody({ version: 2 ** 40, epoch: 0, observer: false, state: encodeData({ hp: 0 }) }),
  ],
  ['a leave message', 'leave', 'goodbye', () => encodeLeaveBody(0)],
])("%s in another's name is dropped, and the true ones still arrive", async (_, kind, domain, createBody) => {
  const { sim, source, victim, attacker } = await createDetourWorlds();
  const received = recordEvents(victim);
  const signed = await signAs(attacker.identity, domain, createBody(source));
  attacker
    .getLinkTo(victim)
    .sendMessages(encodePeerMessage({ kind, origin: source.id, signed, eventCount: 0 }));
  await sim.run(4000);
  expect(victim.stats().drops).toEqual({ 'bad-signature': 1 });

  source.setState({ hp: 5 });
  source.emit('say', 'true');
  source.emit('say', 'quick', { reliable: false });
  await sim.run(1000);
  expect(getEventTypes(received.slice(4))).toEqual(['state', 'say', 'say']);
  expect(getEventData(received, 'say')).toEqual(['true', 'quick']);
  expect(victim.peers.get(source.id).state).toEqual({ hp: 5 });
});

test('a leave message cannot be replayed after its peer has returned from the back/forward cache', async () => {
  const { sim, source, victim, attacker, pages } = await createDetourWorlds();
  pages[0].onHide(true);
  await sim.run(1000);
  pages[0].onResume();
  await sim.run(10_000);
  const events = recordEvents(victim);
  attacker
    .getLinkTo(victim)
    .sendMessages(attacker.messages.find(({ message }) => message.kind === 'leave').bytes);
  await sim.run(2000);
  expect(getEventTypes(events)).not.toContain('leave');
  expect(victim.peers.has(source.id)).toBe(true);
});

test('nothing that a relay has seen can be replayed: at once, later, or after the sender has been evicted', async () => {
  const { sim, source, victim, attacker, runUntilSettled } = await createDetourWorlds();
  const received = recordEvents(victim);
  victim.onRequest('ask', () => received.push({ type: 'say', data: 'asked' }));
  source.setState({ hp: 1 });
  source.emit('say', 'reliable');
  source.emit('say', 'unreliable', { reliable: false });
  await sim.run(500);
  await runUntilSettled(source.send(victim.id, 'say', 'sent'));
  await runUntilSettled(source.request(victim.id, 'ask'));
  source.setState({ hp: 2 });
  await sim.run(500);
  const captured = attacker.messages.filter(({ message }) => (message.origin ?? message.from) === source.id);
  expect(new Set(captured.map(({ message }) => message.contents ?? message.kind))).toEqual(
    new Set(['state', 'event', 'unicast', 'signal']),
  );

  // It also claims that the source has never emitted an event.
  attacker.rewrite = (record) => {
    if (record.heartbeat?.snapshot)
      record.heartbeat.snapshot = { ...record.heartbeat.snapshot, eventCount: 0, eventsBeforeJump: 0 };
    return record;
  };
  const replay = async () => {
    for (const { bytes, message } of captured)
      if (message.kind !== 'state' || message.version < 3) attacker.getLinkTo(victim).sendMessages(bytes);
    await sim.run(1000);
  };
  await replay();
  await sim.run(12_000);
  await replay();
  sim.partition([source]);
  await sim.run(70_000);
  sim.heal();
  await sim.run(20_000);
  await replay();
  expect(getEventData(received, 'say')).toEqual(['reliable', 'unreliable', 'sent', 'asked']);
  expect(victim.peers.get(source.id).state).toEqual({ hp: 2 });
});

test('a relay can neither read, change nor return the unicast that it forwards', async () => {
  const { sim, source, victim, attacker, runUntilSettled } = await createDetourWorlds();
  const [received, echoes] = [recordEvents(victim), recordEvents(source)];
  victim.onRequest('ask', () => 'the secret answer');
  await runUntilSettled(source.send(victim.id, 'say', 'the secret word'));
  await runUntilSettled(source.request(victim.id, 'ask', 'the secret question'));
  const segments = attacker.messages.filter(({ message }) => message.contents === 'unicast');
  expect(segments.length).toBeGreaterThanOrEqual(5);
  const keys = attacker.messages.flatMap(({ message }) =>
    message.ticket ? [message.ticket.subarray(32, 64)] : [],
  );
  for (const { message, bytes } of segments) {
    expect(Buffer.from(bytes).includes('secret')).toBe(false);
    for (const key of keys) expect(attacker.identity.deriveCipher(key).open(message.body)).toBeUndefined();
  }

  const { message } = segments[0];
  attacker
    .getLinkTo(victim)
    .sendMessages(encodePeerMessage({ ...message, body: message.body.with(30, message.body[30] ^ 1) }));
  attacker
    .getLinkTo(source)
    .sendMessages(encodePeerMessage({ ...message, from: message.to, to: message.from }));
  await sim.run(1000);
  expect([getEventData(received, 'say'), getEventData(echoes, 'say')]).toEqual([['the secret word'], []]);
  expect([victim, source].map((world) => world.stats().drops['bad-signature'])).toEqual([1, 1]);
});

test.each([
  ["under the dialler's signature", (body, message) => Uint8Array.of(...body, ...message.body.subarray(-64))],
  ['under its own', (body, _, attacker) => attacker.identity.signNow(body)],
])('a relay that puts its own description in an offer %s gets no link', async (_, sign) => {
  let isOpen = false;
  const canLink = (a, b) => isOpen || Math.abs(a - b) === 1;
  const { sim, worlds, attackers } = await createWorldsWithAttackers(
    range(3, (i) => [20 * i, 0]),
    [1],
    { network: { canLink } },
  );
  const [attacker] = attackers;
  const middle = { opened: 0, descriptions: [] };
  const handlers = {
    onSignal: (text) => middle.descriptions.push(text),
    onOpen: () => middle.opened++,
    onMessage() {},
    onClose() {},
  };
  const connection = attacker.platform.connectToPeer({ initiator: true, iceServers: [] }, handlers);
  await sim.run(10);
  const forgeries = [];
  attacker.rewrite = (record, _, link) => {
    if (record.message?.contents !== 'signal') return record;
    const signal = readSignal(record.message.body);
    if (!signal.fromDialler) return void connection.signal(signal.data);
    const body = encodeSignal({ ...signal, data: middle.descriptions[0] });
    forgeries.push(
      Promise.resolve(sign(body, record.message, attacker)).then((body) =>
        link.sendMessages(encodePeerMessage({ ...record.message, body })),
      ),
    );
  };
  attacker.identity.signNow = (body) => signAs(attacker.identity, 'signal', body);
  isOpen = true;
  await sim.run(90_000);

  expect(forgeries.length).toBeGreaterThan(0);
  expect(middle.opened).toBe(0);
  // The server is the other path for an offer.
  expect(getLinkedIds(worlds[0])).toContain(worlds[2].id);
});

test.each([
  ['signs its own ticket', (outsider) => outsider, 'main'],
  ['has one signed by its accomplice', (_, attacker) => attacker.identity, 'main'],
  ["borrows its accomplice's", undefined, 'main'],
])('an outsider that %s is neither linked to nor visible', async (_, getIssuer, world) => {
  const { sim, victim, attacker } = await createDetourWorlds();
  const received = recordEvents(victim);
  const outsider = await attacker.platform.createIdentity();
  const id = derivePeerId(outsider.signingKey);
  const ticket = getIssuer
    ? await issueTicket(
        { ...outsider, expiresAtMs: victim.now() + 1e7 },
        createWorldKey(world, 100),
        getIssuer(outsider, attacker),
      )
    : attacker.world.openService('any', (port) => ({ port })).port.ticket();

  const stateBody = encodeStateBody({ version: 1, epoch: 0, observer: false, state: encodeData({}) });
  const signed = await signAs(outsider, 'profile', stateBody);
  attacker.extra = (link) => {
    const { snapshot } = link.routes.get(0);
    const heartbeat = { worldMs: Math.floor(victim.now()), revision: 1, snapshot };
    const routeUpdate = {
      kind: 'route-update',
      alias: 99,
      shortId: computeShortId(id, link.peerId),
      metric: { costMs: 0, hops: 1 },
      heartbeat,
    };
    return [
      routeUpdate,
      createMessageRecord(encodePeerMessage({ kind: 'state', origin: id, ticket, signed })),
    ];
  };
  const dial = {
    from: id,
    ticket,
    to: victim.id,
    dialledAtMs: Math.floor(victim.now()),
    index: 0,
    fromDialler: true,
  };
  const body = await signAs(outsider, 'signal', encodeSignal({ ...dial, referrals: [], data: 'v=0' }));
  attacker
    .getLinkTo(victim)
    .sendMessages(
      encodePeerMessage({ kind: 'routed', from: id, to: victim.id, hopsLeft: 9, contents: 'signal', body }),
    );

  for (let i = 0; i < 100; i++, await sim.run(100)) {
    const { links, openingLinks, sites } = victim.stats();
    expect([...links, ...openingLinks, ...sites].map(({ peerId }) => peerId)).not.toContain(id);
  }
  expect(received).toHaveLength(4);
  expect(victim.stats().drops['bad-ticket']).toBeGreaterThan(0);
});
