import { readFile } from 'node:fs/promises';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { DecodeError, Reader, Writer } from '../../../base/src/codec/bytes.ts';
import { quantizeMotion } from '../../../base/src/motion/motion-state.ts';
import { readPacket, writeFrameHeader, writeMessageRecord, writeRecord } from './packet.ts';
import { encodePeerMessage } from './peer-message.ts';

const WORLD_MS = Date.UTC(2027, 0, 1);
const ID = '00112233445566778899aabb';
const header = {
  number: 7,
  ack: 5,
  ackBits: 0b11,
  ackDelayMs: 40,
  isAckEliciting: true,
  isDesired: true,
  isDraining: false,
  isOverloaded: false,
};

function encodeFrame(records, messages = []) {
  const writer = new Writer();
  writeFrameHeader(writer, header);
  for (const record of records) writeRecord(writer, record);
  for (const message of messages) writeMessageRecord(writer, encodePeerMessage(message));
  return writer.finish();
}

function createSnapshotRecord(motion) {
  const snapshot = { motion: motion, teleportCount: 1, eventCount: 3, eventsBeforeJump: 1, stateVersion: 2 };
  return {
    kind: 'route-update',
    alias: 9,
    shortId: undefined,
    metric: undefined,
    heartbeat: { worldMs: WORLD_MS, revision: 4, snapshot, delta: undefined },
  };
}

const records = [
  {
    kind: 'route-update',
    alias: 200,
    shortId: 0x4433221100,
    metric: { costMs: 64, hops: 1, isLowPriority: false },
    heartbeat: undefined,
  },
  createSnapshotRecord(quantizeMotion(WORLD_MS - 20, { x: 100, y: -50 }, { x: 10, y: 0, z: 0 })),
  { kind: 'subscribe', alias: 3, stateVersion: 0, revision: undefined },
  { kind: 'withdraw', alias: 4 },
];

test('the example in docs/protocol.md is what goes on the wire', async () => {
  const page = await readFile(new URL('../../../../docs/protocol.md', import.meta.url), 'utf8');
  const listing = page.split('## An example')[1].split('```')[1];
  const bytes = Buffer.from(listing.replace(/#.*|text|\s/g, ''), 'hex');
  expect(Buffer.from(encodeFrame(records)).toString('hex')).toBe(bytes.toString('hex'));
  expect(readPacket(bytes, WORLD_MS + 5000)).toEqual({ header, records });
});

test('any quantised motion state survives encoding exactly', async () => {
  const number = (max) => fc.double({ min: -max, max, noNaN: true });
  const optional = (value) => fc.option(value, { nil: undefined });
  const position = fc.record({
    x: number(1e15),
    y: number(1e15),
    z: optional(number(1e15)),
    heading: optional(number(1e12)),
  });
  const velocity = fc.record({ x: number(1e10), y: number(1e10), z: number(1e10) });
  const property = fc.property(
    position,
    fc.oneof(velocity, fc.constant({ x: 0, y: 0, z: 0 })),
    (from, speed) => {
      const record = createSnapshotRecord(quantizeMotion(WORLD_MS, from, speed));
      expect(readPacket(encodeFrame([record]), WORLD_MS).records).toEqual([record]);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 1000 });
});

test('integers survive to the ends of their range', async () => {
  const property = fc.property(
    fc.maxSafeNat(),
    fc.integer({ min: -(2 ** 52), max: 2 ** 52 - 1 }),
    (unsigned, signed) => {
      const reader = new Reader(new Writer().uint(unsigned).int(signed).finish());
      expect([reader.uint(), reader.int(), reader.isAtEnd]).toEqual([unsigned, signed, true]);
    },
  );
  await fc.assert(property, { seed: 1 });
});

test('a damaged frame decodes or is malformed, and never throws anything else', async () => {
  const signed = new Uint8Array(80).fill(1);
  const frame = encodeFrame(records, [
    { kind: 'event', origin: ID, signed: Uint8Array.of(1, 0, 5, 0, 1, 65, ...signed) },
    { kind: 'state', origin: ID, ticket: signed, signed },
    { kind: 'nack', origin: ID, numbers: [1, 2] },
    { kind: 'lookup', from: ID, hopsLeft: 9, x: 1, y: 2 },
  ]);
  let rejectedCount = 0;
  const damage = fc.array(fc.tuple(fc.nat(frame.length - 1), fc.nat(255)), { minLength: 1, maxLength: 4 });
  const property = fc.property(damage, fc.option(fc.nat(frame.length), { freq: 2 }), (changes, cut) => {
    const bytes = frame.slice(0, cut ?? frame.length);
    for (const [index, byte] of changes) bytes[index] = byte;
    try {
      readPacket(bytes, WORLD_MS);
    } catch (error) {
      expect(error).toBeInstanceOf(DecodeError);
      rejectedCount++;
    }
  });
  expect(readPacket(frame, WORLD_MS).records).toHaveLength(8);
  await fc.assert(property, { seed: 1, numRuns: 5000 });
  expect(rejectedCount).toBeGreaterThan(1000);
});
