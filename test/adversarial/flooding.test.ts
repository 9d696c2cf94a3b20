import { PROTOCOL_VERSION } from '@aoicast/core';
import { createSeededRandom } from '@aoicast/sim/random';
import { expect, test } from 'vitest';
import { encodePayload } from '../../packages/base/src/codec/payload.ts';
import {
  encodeEventBody,
  encodePeerMessage,
  encodeStateBody,
} from '../../packages/core/src/wire/peer-message.ts';
import { computeShortId } from '../../packages/core/src/wire/short-id.ts';
import { encodeSignal } from '../../packages/core/src/wire/signal.ts';
import {
  CHAIN_NETWORK,
  findVisibilityErrors,
  getEventData,
  getLinkedIds,
  range,
  recordEvents,
  scatterPoints,
} from '../sim/fixtures.ts';
import { estimateRetainedMemory } from '../soak/retained-memory.ts';
import { createWorldsWithAttackers, signAs } from './malicious-peer.ts';

const BUDGET = 64_000;
/** What a peer may send beyond its budget, once: half a minute of it, accumulated. */
const BURST_BYTES = 30 * BUDGET;
const STEP_MS = 100;
const createFakeId = (n) => n.toString(16).padStart(24, '0');
const encodeRouted = (from, to, contents, body) =>
  encodePeerMessage({ kind: 'routed', from, to, hopsLeft: 255, contents, body });

/** Each is called ten times a second for each of the attacker's initial links. */
const FLOODS = {
  'tiny packets': { isDropped: true, send: ({ link }) => range(300, () => link.sendMessages()) },
  junk: {
    isDropped: true,
    send: ({ link }) =>
      link.sendRaw(Uint8Array.of(PROTOCOL_VERSION << 5, 99)) || link.sendRaw(new Uint8Array(9)),
  },
  'oversized messages': { isDropped: true, send: ({ link }) => link.sendMessages(new Uint8Array(100_000)) },
  'invented peers': {
    isDropped: true,
    send({ links, attacker, step }) {
      attacker.extra = (on) =>
        range(links.includes(on) ? 40 : 0, (i) => ({
          kind: 'route-update',
          alias: 100 + ((40 * attacker.frames++ + i) % 3900),
          shortId: computeShortId(createFakeId(attacker.frames * 100 + i + step), on.peerId),
          metric: { costMs: 0, hops: 1 },
          heartbeat: {
            worldMs: Math.floor(attacker.world.now()),
            revision: 1,
            snapshot: on.routes.get(0).snapshot,
          },
        }));
    },
  },
  dials: {
    isDropped: true,
    async send({ link, attacker }) {
      const to = link.peerId;
      const dial = {
        from: attacker.world.id,
        ticket: attacker.ticket,
        to,
        index: 0,
        fromDialler: true,
        isUrgent: true,
      };
      const signal = encodeSignal({
        ...dial,
        dialledAtMs: Math.floor(attacker.world.now()),
        referrals: [],
        data: 'v=0',
      });
      attacker.socket.send({
        type: 'signal',
        to,
        data: Buffer.from(await signAs(attacker.identity, 'signal', signal)).toString('base64'),
      });
    },
  },
  'large events': {
    async send({ link, attacker, step }) {
      const event = {
        number: step + 1,
        unreliableNumber: 0,
        sentAtMs: Math.floor(attacker.world.now()),
        type: 'noise',
      };
      const body = encodeEventBody({
        ...event,
        payload: encodePayload(new Uint8Array(15_000), 'data', 16_000),
      });
      attacker.made[step] ??= signAs(attacker.identity, 'event', body);
      link.sendMessages(
        encodePeerMessage({ kind: 'event', origin: attacker.world.id, signed: await attacker.made[step] }),
      );
    },
  },
  'large states': {
    async send({ link, attacker, step }) {
      const state = encodePayload({ noise: String(step).padEnd(4000) }, 'state', 4096);
      const signed = await signAs(
        attacker.identity,
        'profile',
        encodeStateBody({ version: step + 9, epoch: 0, observer: false, state }),
      );
      link.sendMessages(encodePeerMessage({ kind: 'state', origin: attacker.world.id, signed }));
    },
  },
  'unicast to forward': {
    send: ({ link, attacker, honest, step }) =>
      link.sendMessages(
        encodeRouted(attacker.world.id, honest[step % honest.length].id, 'unicast', new Uint8Array(19_000)),
      ),
  },
  'signals and lookups from invented peers': {
    send({ link, honest, step }) {
      const from = createFakeId(step + 1);
      const lookup = encodePeerMessage({ kind: 'lookup', from, hopsLeft: 255, x: step % 150, y: 0 });
      link.sendMessages(
        lookup,
        ...honest.slice(0, 9).map(({ id }) => encodeRouted(from, id, 'lookup-response', new Uint8Array())),
      );
      link.sendMessages(encodeRouted(from, honest[step % honest.length].id, 'signal', new Uint8Array(8000)));
    },
  },
  NACKs: {
    send: ({ link, honest }) =>
      link.sendMessages(
        ...honest.map(({ id }) =>
          encodePeerMessage({
            kind: 'nack',
            origin: id,
            numbers: range(128, () => 1 + (honest.emitCount % 9)),
          }),
        ),
      ),
  },
  'messages and requests': {
    send({ link, attacker }) {
      for (let i = 0; i < 25; i++) {
        attacker.world.send(link.peerId, 'noise', i).catch(() => {});
        attacker.world.request(link.peerId, 'noise', i).catch(() => {});
      }
    },
  },
  subscriptions: {
    send({ attacker }) {
      attacker.extra = () => range(200, (i) => ({ kind: 'subscribe', alias: i % 20, stateVersion: 0 }));
    },
  },
  'false mismatch reports': {
    send({ link, honest, attacker }) {
      const digest = { x: 9999, y: 0, z: 0, count: 0 };
      const mismatch = {
        kind: 'mismatch',
        hopsLeft: 255,
        atMs: Math.floor(attacker.world.now()),
        digests: [digest, digest],
      };
      link.sendMessages(...honest.map(({ id }) => encodePeerMessage({ ...mismatch, origin: id })));
    },
  },
};

test.each(Object.keys(FLOODS))(
  'under a flood of %s, honest peers play on within their limits',
  async (name) => {
    const seconds = 40;
    const options = { state: { pad: 'x'.repeat(2000) }, iaoiRadius: 0 };
    // With few links of its own, it needs relays to reach the rest.
    const network = { canLink: (a, b) => a > 0 || b < 4 };
    const { sim, worlds, attackers } = await createWorldsWithAttackers(
      scatterPoints(createSeededRandom(3), 16, 70),
      [0],
      {
        options,
        network,
        settleMs: 20_000,
      },
    );
    const [attacker] = attackers;
    const honest = Object.assign(worlds.slice(1), { emitCount: 0 });
    const targets = honest.filter((world) => getLinkedIds(world).includes(attacker.world.id));
    expect(targets.length).toBeGreaterThan(1);
    const links = targets.map((world) => attacker.getLinkTo(world));
    const { port } = attacker.world.openService('any', (port) => ({ port }));
    Object.assign(attacker, { made: [], frames: 0, ticket: port.ticket() });
    const received = honest.map(recordEvents);
    for (const world of honest) world.onRequest('noise', () => 'x'.repeat(500));
    const before = honest.map((world) => sim.traffic(world));

    const stepCount = (1000 * seconds) / STEP_MS;
    for (let step = 0; step < stepCount; step++) {
      for (const link of links) await FLOODS[name].send({ link, links, attacker, honest, step });
      if (step % 20 === 0) honest[0].emit('say', String(honest.emitCount++).padEnd(1000));
      await sim.run(STEP_MS);
      if (step % 100 !== 99) continue;
      for (const world of honest) {
        const includeClosures = step + 100 >= stepCount && targets.includes(world);
        expect(estimateRetainedMemory(world, { includeClosures }).bytes).toBeLessThan(4 * 2 ** 20);
      }
    }

    honest.forEach((world, i) => {
      const { bytesSent, linksOpened } = sim.traffic(world);
      expect(bytesSent - before[i].bytesSent).toBeLessThan(BUDGET * seconds + BURST_BYTES);
      expect(linksOpened - before[i].linksOpened).toBeLessThan(10);
      expect(
        received[i].filter(
          ({ type, peer }) => peer.id !== attacker.world.id && ['leave', 'gap'].includes(type),
        ),
      ).toEqual([]);
      if (i > 0) expect(getEventData(received[i], 'say').map(Number)).toEqual(range(honest.emitCount));
      if (!targets.includes(world)) expect(world.stats().drops.offender).toBeUndefined();
    });
    expect(findVisibilityErrors(honest)).toEqual([]);
    if (FLOODS[name].isDropped)
      for (const world of targets) expect(getLinkedIds(world)).not.toContain(attacker.world.id);
  },
);

test('a neighbour that calls every frame lost does not have its messages retransmitted for ever', async () => {
  const { sim, worlds, attackers } = await createWorldsWithAttackers(
    range(2, (i) => [9 * i, 0]),
    [0],
    { network: { latencyMs: 40 } },
  );
  attackers[0].header = (header) => ({ ...header, ack: header.ack + 40, ackBits: 0 });
  const before = sim.traffic(worlds[1]).bytesSent;
  for (let ms = 0; ms < 20_000; ms += 20, await sim.run(20)) {
    worlds[0].emit('noise', ms, { reliable: false });
    if (ms < 2000) worlds[1].emit('say', 'x'.repeat(20));
  }
  expect(attackers[0].messages.filter(({ message }) => message.kind === 'event').length).toBeGreaterThan(200);
  expect(sim.traffic(worlds[1]).bytesSent - before).toBeLessThan(20 * 12_000);
});

test('a relay that invents events for everyone does not have its child ask for them past the budget', async () => {
  const network = { canLink: (a, b) => Math.min(a, b) > 0 || Math.max(a, b) === 1 };
  const options = { maxUploadBytesPerSecond: BUDGET / 4 };
  const { sim, worlds, attackers } = await createWorldsWithAttackers(
    scatterPoints(createSeededRandom(3), 10, 50),
    [1],
    {
      network,
      options,
      settleMs: 25_000,
    },
  );
  const [victim] = worlds;
  expect(victim.peers.size).toBe(9);
  attackers[0].rewrite = (record, _, link) => {
    if (record.heartbeat && link.peerId === victim.id)
      record.heartbeat.snapshot = {
        ...record.heartbeat.snapshot,
        eventCount: 1000 * record.heartbeat.worldMs,
      };
    return record;
  };
  await sim.run(25_000);
  const before = sim.traffic(victim).bytesSent;
  await sim.run(20_000);
  expect(attackers[0].messages.filter(({ message }) => message.kind === 'nack').length).toBeGreaterThan(100);
  expect((sim.traffic(victim).bytesSent - before) / 20).toBeLessThan(1.1 * options.maxUploadBytesPerSecond);
});

test("a neighbour's NACKs do not block the local peer's own", async () => {
  const { sim, worlds, attackers } = await createWorldsWithAttackers(
    range(4, (i) => [20 * i, 0]),
    [1, 3],
    { network: { ...CHAIN_NETWORK, jitterMs: 0 } },
  );
  const [source, , victim] = worlds;
  const [relay, attacker] = attackers;
  const received = recordEvents(victim);
  const nack = encodePeerMessage({ kind: 'nack', origin: source.id, numbers: [0] });
  for (let ms = 0; ms < 2000; ms += 2, await sim.run(2)) {
    attacker.getLinkTo(victim).sendMessages(nack);
    if (ms === 1000) source.emit('say', 'lost at first');
    relay.rewrite = (record) => (record.message?.kind === 'event' && ms < 1150 ? undefined : record);
  }
  expect(getEventData(received, 'say')).toEqual(['lost at first']);
});
