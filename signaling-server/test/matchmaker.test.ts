import { buildSigningInput, createWorldKey, readTicket } from '@aoicast/core';
import { createSigner, verify } from '@aoicast/sdk/platform/ed25519';
import { describe, expect, test } from 'vitest';
import { Matchmaker } from '../src/matchmaker.ts';
import { KeyedRateLimiter } from '../src/matchmaking/rate-limiter.ts';
import { RejectionError } from '../src/matchmaking/rejection-error.ts';
import { WorldRegistry } from '../src/matchmaking/world-registry.ts';
import { Client, Keys } from './bare-client.ts';
import { getContactIds, OFFER } from './fixtures.ts';

const HOUR_MS = 3_600_000;
const signer = await createSigner(new Uint8Array(32));
const matchRejection = (code, text = '') => ({
  type: 'refused',
  code,
  message: expect.stringContaining(text),
});

function createMatchmaker(options = {}) {
  const clock = { ms: 1_000_000 };
  let seed = 1;
  let nonces = 0;
  const matchmaker = new Matchmaker({
    nowMs: () => clock.ms,
    random: () => (seed = (seed * 48271) % 0x7fffffff) / 0x7fffffff,
    nonce: () => `nonce ${nonces++}`,
    signer,
    verify,
    ...options,
  });

  class InMemoryClient extends Client {
    constructor({ keys, ...socket } = {}) {
      super(keys);
      this.session = matchmaker.accept({
        send: (message) => this.receive(JSON.parse(JSON.stringify(message))),
        close: () => this.receive({ type: 'closed', reason: '' }),
        ...socket,
      });
    }

    send(message) {
      this.session.receive(message);
    }
  }
  const connect = (socket?) => new InMemoryClient(socket);
  return { clock, connect, join: (fields?, socket?) => connect(socket).join(fields) };
}

describe('joining', () => {
  test('gives a day-long ticket for these keys in this world, and the time', async () => {
    const { clock, join } = createMatchmaker();
    const { keys, welcome } = await join();
    const bytes = Buffer.from(welcome.credentials.ticket, 'base64');
    const { signingKey, encryptionKey } = keys;
    expect(readTicket(bytes)).toEqual({ signingKey, encryptionKey, expiresAtMs: clock.ms + 24 * HOUR_MS });
    const signed = buildSigningInput('ticket', createWorldKey('main', 100), bytes.subarray(0, -64));
    expect(
      await verify(Buffer.from(welcome.credentials.serverKey, 'base64'), signed, bytes.subarray(-64)),
    ).toBe(true);
    expect(welcome).toMatchObject({ timeMs: clock.ms, contacts: [], notices: [] });
  });

  test("refuses another's key, and a join replayed from another socket", async () => {
    const { connect, join } = createMatchmaker();
    const victim = await join();
    const signingKey = victim.keys.signingKey.toString('base64');
    expect(await connect().tryJoin({ signingKey })).toEqual(matchRejection('bad-message', 'proof'));
    expect(await connect().tryJoin(victim.keys.createJoinMessage('nonce 0'))).toEqual(
      matchRejection('bad-message', 'proof'),
    );
    expect(await victim.drain()).toEqual([]);
  });

  test('the same id takes over from its old socket, even in a full world', async () => {
    const { join } = createMatchmaker({ limits: { peersPerWorld: 2 } });
    const [old, other] = [await join(), await join()];
    const again = await join({ x: 50 }, { keys: old.keys });
    await old.expect('closed');
    old.session.handleClose();
    expect((await other.locate()).contacts).toEqual([{ id: old.id, within: 50 }]);
    other.signal(old.id, OFFER);
    expect(await again.drain()).toEqual([{ type: 'signal', data: OFFER }]);
  });

  test('worlds that differ in name, radius or version never meet, and those with one name get a notice', async () => {
    const { join } = createMatchmaker();
    const first = await join();
    for (const [fields, notices] of [
      [{ world: 'other' }, 0],
      [{ aoiRadius: 50 }, 1],
      [{ version: 99 }, 2],
    ]) {
      const outsider = await join(fields);
      expect(outsider.welcome.contacts).toEqual([]);
      expect(outsider.welcome.notices).toHaveLength(notices);
      if (notices) expect(outsider.welcome.notices[0]).toContain('also runs with aoiRadius 100');
      outsider.signal(first.id, OFFER);
    }
    expect(await first.drain()).toEqual([]);
  });

  test('a pinned world refuses other settings, and opens at the limit of worlds', async () => {
    const pinned = new Map([['main', { aoiRadius: 100, maxPeers: 1 }]]);
    const { connect, join } = createMatchmaker({ pinned, limits: { worlds: 1 } });
    await join({ world: 'squatter' });
    expect(await connect().tryJoin({ world: 'another' })).toEqual(matchRejection('server-busy', '1 worlds'));
    expect(await connect().tryJoin({ aoiRadius: 5 })).toEqual(
      matchRejection('settings-mismatch', 'aoiRadius 100'),
    );
    expect(await connect().tryJoin({ version: 99 })).toEqual(matchRejection('version-mismatch'));
    await join();
    expect(await connect().tryJoin()).toEqual(matchRejection('world-full'));
    const strict = createMatchmaker({ pinned, onlyPinned: true });
    expect(await strict.connect().tryJoin({ world: 'typo' })).toEqual(
      matchRejection('settings-mismatch', '"typo"'),
    );
  });

  test('leaves nothing behind, at whichever step the socket closes', async () => {
    const directory = new WorldRegistry();
    let closeNow;
    const sign = (message) => (closeNow?.(), signer.sign(message));
    const { connect, join } = createMatchmaker({ registry: directory, signer: { ...signer, sign } });
    (await join()).session.handleClose();

    const admitted = Promise.resolve('ann');
    await new Promise((resolve) => {
      const client = connect({
        admit: () => (client.session.handleClose(), setImmediate(resolve), admitted),
      });
      void client.tryJoin();
    });
    await new Promise((resolve) => {
      const client = connect();
      closeNow = () => resolve(client.session.handleClose());
      void client.tryJoin();
    });
    expect(directory.worldCount).toBe(0);
    expect([...directory.findByName('main')]).toEqual([]);
  });

  test('a signal that beats the welcome waits for it', async () => {
    let onSign = () => {};
    const { connect, join } = createMatchmaker({
      signer: { ...signer, sign: (m) => (onSign(), signer.sign(m)) },
    });
    const [first, second] = [await join(), connect()];
    onSign = () => first.signal(second.id, OFFER);
    await second.join();
    expect(await second.drain()).toEqual([{ type: 'signal', data: OFFER }]);
  });
});

describe('a ticket in place of a token', () => {
  const rejectAdmission = () => Promise.reject(new RejectionError('unauthorized', 'expired'));

  test('keeps the user across a restart, until it expires', async () => {
    const { keys, welcome } = await createMatchmaker().join({}, { admit: async () => 'ann' });
    const { ticket } = welcome.credentials;
    const { clock, connect, join } = createMatchmaker();
    const again = await join({ ticket }, { keys, admit: rejectAdmission });
    expect(readTicket(Buffer.from(again.welcome.credentials.ticket, 'base64')).user).toBe('ann');
    clock.ms += 25 * HOUR_MS;
    expect(await connect({ keys, admit: rejectAdmission }).tryJoin({ ticket })).toEqual(
      matchRejection('unauthorized'),
    );
  });

  test('serves no other peer, world or server, and not without a user', async () => {
    const { connect, join } = createMatchmaker();
    const { keys, welcome } = await join({}, { admit: async () => 'ann' });
    const { ticket } = welcome.credentials;
    const anonymous = await join();
    const elsewhere = createMatchmaker({ signer: await createSigner(new Uint8Array(32).fill(1)) });
    const responses = await Promise.all([
      connect({ admit: rejectAdmission }).tryJoin({ ticket }),
      connect({ keys, admit: rejectAdmission }).tryJoin({ ticket, world: 'other' }),
      connect({ keys, admit: rejectAdmission }).tryJoin({ ticket: 'AAAA' }),
      elsewhere.connect({ keys, admit: rejectAdmission }).tryJoin({ ticket }),
      connect({ keys: anonymous.keys, admit: rejectAdmission }).tryJoin({
        ticket: anonymous.welcome.credentials.ticket,
      }),
    ]);
    for (const response of responses) expect(response).toEqual(matchRejection('unauthorized'));
  });
});

describe('contacts', () => {
  test('are the four surest to be near, then one from anywhere', async () => {
    const { clock, join } = createMatchmaker();
    const runner = await join({ x: 1, speed: 30 });
    const others = [];
    for (let i = 1; i <= 8; i++) others.push(await join({ x: i * 100.01 }));
    clock.ms += 5000;
    const requester = await join();
    expect(requester.welcome.contacts.slice(0, 4)).toEqual([
      { id: others[0].id, within: 101 },
      { id: runner.id, within: 151 },
      { id: others[1].id, within: 201 },
      { id: others[2].id, within: 301 },
    ]);
    const randomIds = new Set();
    for (let i = 0; i < 50; i++) randomIds.add(getContactIds(await requester.locate())[4]);
    expect(randomIds).toEqual(new Set(others.slice(3).map(({ id }) => id)));
  });

  test('spread over many peers at one position', async () => {
    const { join } = createMatchmaker();
    const peers = await Promise.all(Array.from({ length: 100 }, () => join()));
    const timesNamed = new Map();
    for (const peer of peers) {
      const ids = getContactIds(await peer.locate());
      expect(new Set([peer.id, ...ids]).size).toBe(6);
      for (const id of ids) timesNamed.set(id, (timesNamed.get(id) ?? 0) + 1);
    }
    expect(Math.max(...timesNamed.values())).toBeLessThanOrEqual(15);
  });

  test('stay finite for absurd speeds', async () => {
    const { clock, join } = createMatchmaker();
    await join({ speed: 1e308 });
    clock.ms += 20_000;
    expect((await join()).welcome.contacts[0].within).toBe(Number.MAX_VALUE);
  });

  test('carry new credentials once the old are half spent', async () => {
    for (const [iceLifetimeMs, halfMs] of [
      [undefined, 12 * HOUR_MS],
      [HOUR_MS, HOUR_MS / 2],
    ]) {
      const { clock, join } = createMatchmaker({ iceLifetimeMs });
      const peer = await join();
      clock.ms += halfMs - 1;
      expect((await peer.locate()).credentials).toBeUndefined();
      clock.ms += 1;
      const { ticket } = (await peer.locate()).credentials;
      expect(readTicket(Buffer.from(ticket, 'base64')).expiresAtMs).toBe(clock.ms + 24 * HOUR_MS);
      expect((await peer.locate()).credentials).toBeUndefined();
    }
  });

  test('stop changing for a peer that enumerates the world, which still gets responses', async () => {
    const { clock, join } = createMatchmaker({ limits: { searches: { burst: 2, perSecond: 1 } } });
    const peers = [];
    for (let i = 0; i < 30; i++) peers.push(await join({ x: 1000 * i }));
    const scanner = await join();
    const learnt = new Set();
    for (let i = 0; i < 30; i++)
      for (const id of getContactIds(await scanner.locate(1000 * i))) learnt.add(id);
    expect(learnt.size).toBe(5);
    clock.ms += 1000;
    expect(getContactIds(await scanner.locate(20_000))[0]).toBe(peers[20].id);
  });
});

describe('signals', () => {
  const REAL_SIZED = 'A'.repeat(1800);

  test('the first player can answer 100 joiners at once, with late candidates', async () => {
    const { join } = createMatchmaker();
    const first = await join();
    const joiners = await Promise.all(Array.from({ length: 100 }, () => join()));
    for (const { id } of joiners) for (let i = 0; i < 4; i++) first.signal(id, REAL_SIZED);
    for (const joiner of joiners) expect(await joiner.drain()).toHaveLength(4);
  });

  test('are no data pipe, and an attempt at one costs no other link', async () => {
    const { clock, join } = createMatchmaker();
    const [sender, receiver, third] = [await join(), await join(), await join()];
    for (let tick = 0; tick < 6000; tick++, clock.ms += 100) sender.signal(receiver.id, REAL_SIZED);
    expect((await receiver.drain()).length * REAL_SIZED.length).toBeLessThan(64_000 + 600 * 250);
    sender.signal(third.id, REAL_SIZED);
    sender.signal(sender.id, REAL_SIZED);
    expect(await third.drain()).toHaveLength(1);
    expect(await sender.drain()).toEqual([]);
  });

  test('to many peers are limited too', async () => {
    const { join } = createMatchmaker({ limits: { signalBytes: { burst: 4000, perSecond: 1 } } });
    const [sender, ...others] = await Promise.all(Array.from({ length: 5 }, () => join()));
    for (const { id } of others) sender.signal(id, REAL_SIZED);
    expect(others.map(({ inbox }) => inbox.length)).toEqual([1, 1, 0, 0]);
  });
});

describe('bad input', () => {
  test.each([
    [null, 'message'],
    [{ type: 'list' }, 'type'],
    [{ type: 'locate', x: NaN, y: 0, speed: 0 }, 'x'],
    [{ type: 'locate', x: 0, y: 0, speed: -1 }, 'speed'],
    [{ type: 'locate', x: 2e8, y: 0, speed: 0 }, 'position'],
    [{ type: 'signal', to: '__proto__', data: '' }, 'to'],
    [{ type: 'signal', to: 'a'.repeat(24), data: '<script>' }, 'data'],
    [{ type: 'signal', to: 'a'.repeat(24), data: 'A'.repeat(11_000) }, 'data'],
    [new Keys().createJoinMessage('again'), 'join'],
  ])('ends the session of a joined peer (%#)', async (message, field) => {
    const { join } = createMatchmaker();
    const [attacker, honest] = [await join(), await join()];
    attacker.send(message);
    expect(attacker.inbox).toEqual([
      matchRejection('bad-message', `"${field}"`),
      { type: 'closed', reason: '' },
    ]);
    expect((await honest.locate()).contacts).toEqual([]);
  });

  test.each([
    [{ aoiRadius: 0 }, 'bad-message'],
    [{ world: 'w'.repeat(129) }, 'bad-message'],
    [{ signingKey: 'AAAA' }, 'bad-message'],
    [{ proof: 'A' }, 'bad-message'],
    [{ type: 'locate' }, 'bad-message'],
    [{ version: 99, x: 'in a later format' }, 'version-mismatch'],
  ])('in a join is refused: %j', async (fields, code) => {
    expect(await createMatchmaker().connect().tryJoin(fields)).toEqual(matchRejection(code));
  });

  test('a flood ends the session', async () => {
    const peer = await createMatchmaker().join();
    for (let i = 0; i < 5000; i++) peer.send({ type: 'time' });
    expect(peer.inbox.slice(1998)).toMatchObject([
      { type: 'time' },
      matchRejection('server-busy'),
      { type: 'closed' },
    ]);
  });
});

test('a keyed rate limiter evicts full buckets, and never exceeds maxKeys', () => {
  const limiter = new KeyedRateLimiter({ burst: 1, perSecond: 1 }, 100);
  for (let i = 0; i < 1000; i++) limiter.tryConsume(`key ${i}`, 1, 0);
  expect(limiter.size).toBe(100);
  expect(limiter.tryConsume('key 999', 1, 999)).toBe(false);
  expect(limiter.tryConsume('key 999', 1, 1000)).toBe(true);
  expect(limiter.size).toBe(1);
});
