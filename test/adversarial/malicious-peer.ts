/**
 * A malicious peer: an honest one whose outgoing packets are rewritten, and which can send arbitrary packets
 * too.
 */
import { Writer } from '../../packages/base/src/codec/bytes.ts';
import {
  readPacket,
  writeFrameHeader,
  writeMessageRecord,
  writeRecord,
  writeUnsequencedHeader,
} from '../../packages/core/src/wire/packet.ts';
import { computeShortId } from '../../packages/core/src/wire/short-id.ts';
import { buildSigningInput, createWorldKey } from '../../packages/core/src/wire/signing-input.ts';
import { applyDelta } from '../../packages/core/src/wire/snapshot-delta.ts';
import { createTestWorlds } from '../sim/fixtures.ts';
import { markAsTestHandler } from '../soak/retained-memory.ts';

export function encodePacket(header, records) {
  const writer = new Writer();
  if (header) writeFrameHeader(writer, header);
  else writeUnsequencedHeader(writer);
  for (const record of records) {
    if (record.kind === 'message') writeMessageRecord(writer, record.bytes);
    else writeRecord(writer, record);
  }
  return writer.finish();
}

export const createMessageRecord = (bytes) => ({ kind: 'message', bytes });

export async function signAs(identity, domain, body) {
  return Uint8Array.of(
    ...body,
    ...(await identity.sign(buildSigningInput(domain, createWorldKey('main', 100), body))),
  );
}

export class MaliciousPeer {
  /** Gets each outgoing record, with a full snapshot in any heartbeat, and the id of the peer that it is about. */
  rewrite = (record, _about, _link) => record;
  header = (header) => header;
  /** Returns records to add to a frame. */
  extra = (_link) => [];
  /** The message records that it has received. */
  messages = [];
  links = [];
  worlds = [];
  world;
  identity;
  platform;
  socket;

  getLinkTo({ id }) {
    return this.links.findLast((link) => link.peerId === id);
  }

  wrap(real) {
    this.platform = real;
    return {
      ...real,
      createIdentity: async () => (this.identity = await real.createIdentity()),
      connectToServer: (handlers) => (this.socket = real.connectToServer(handlers)),
      connectToPeer: (options, handlers) => this.connect(real, options, handlers),
    };
  }

  private connect(real, options, handlers) {
    const connection = real.connectToPeer(options, {
      ...handlers,
      onMessage: (bytes) => {
        for (const record of readPacket(bytes, this.world?.now() ?? 0).records) {
          if (record.kind === 'message') this.messages.push(record);
          if (record.alias === 0 && record.shortId !== undefined) link.shortId = record.shortId;
        }
        handlers.onMessage(bytes);
      },
    });
    const { sendReliable, sendUnreliable } = Object.getPrototypeOf(connection);
    const findIdByShortId = (shortId, receiver) =>
      this.worlds.find(({ id }) => computeShortId(id, receiver) === shortId)?.id;
    const getLocalId = () => this.world.id;
    const link = {
      shortId: undefined,
      routes: new Map(),
      get peerId() {
        return findIdByShortId(this.shortId, getLocalId());
      },
      sendRaw: (bytes) => sendReliable.call(connection, bytes),
      sendMessages: (...messages) => link.sendRaw(encodePacket(undefined, messages.map(createMessageRecord))),
    };
    const tamper = (bytes) => {
      const { header, records } = readPacket(bytes, Math.round(this.world?.now() ?? 0));
      const rewritten = records.flatMap((record) => {
        if (record.kind !== 'route-update') return this.rewrite(record, record.message?.origin, link) ?? [];
        if (record.shortId !== undefined) link.routes.set(record.alias, { shortId: record.shortId });
        const route = link.routes.get(record.alias);
        const { heartbeat } = record;
        if (heartbeat?.delta)
          heartbeat.snapshot = applyDelta(route.snapshot, heartbeat.delta, heartbeat.worldMs);
        if (heartbeat) route.snapshot = heartbeat.snapshot ??= route.snapshot;
        const about = this.world && link.peerId && findIdByShortId(route.shortId, link.peerId);
        return this.rewrite(record, about, link) ?? [];
      });
      return encodePacket(
        header && this.header(header),
        header ? [...rewritten, ...this.extra(link)] : rewritten,
      );
    };
    connection.sendReliable = (bytes) => sendReliable.call(connection, tamper(bytes));
    connection.sendUnreliable = (bytes) => sendUnreliable.call(connection, tamper(bytes));
    this.links.push(link);
    return connection;
  }
}

/** `createTestWorlds`, with malicious peers on the given hosts. They behave correctly until a test changes that. */
export async function createWorldsWithAttackers(points, hosts, overrides = {}) {
  const attackers = hosts.map(() => new MaliciousPeer());
  const pages = [];
  const platform = (real, host) => ({
    ...(attackers[hosts.indexOf(host)]?.wrap(real) ?? real),
    watchPage: markAsTestHandler((handlers) => ((pages[host] = handlers), markAsTestHandler(() => {}))),
  });
  const fixture = await createTestWorlds(points, { ...overrides, settleMs: 300, overrides: { platform } });
  attackers.forEach((attacker, i) =>
    Object.assign(attacker, { world: fixture.worlds[hosts[i]], worlds: fixture.worlds }),
  );
  await fixture.sim.run(overrides.settleMs ?? 20_000);
  return { ...fixture, attackers, pages };
}

/**
 * From the source to the victim, the attacker is the short route and two honest peers are the long route:
 *
 *     source(0) - attacker(1) - victim(2)
 *         \___ honest(3) - honest(4) ___/
 */
export async function createDetourWorlds(overrides = {}) {
  const pairs = ['01', '12', '03', '34', '24'];
  const canLink = (a, b) => pairs.includes([a, b].sort().join(''));
  const points = [
    [0, 0],
    [20, 0],
    [40, 0],
    [10, 20],
    [30, 20],
  ];
  const fixture = await createWorldsWithAttackers(points, [1], {
    ...overrides,
    network: { canLink, ...overrides.network },
  });
  const [source, , victim] = fixture.worlds;
  return { ...fixture, source, victim, attacker: fixture.attackers[0] };
}
