import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { DecodeError, Writer } from './bytes.ts';
import { decodePayload, encodePayload } from './payload.ts';

const roundTrip = (data) => decodePayload(encodePayload(data, 'data', 2 ** 20)).data;

test('anything that JSON holds, and any bytes, comes back equal', async () => {
  const text = fc.oneof(
    fc.string({ unit: 'binary' }),
    fc.constantFrom('\0', '\0\0', '\0x', '"\\u0000', '\ud800', '\ufeff'),
  );
  const number = fc.double({ noNaN: true, noDefaultInfinity: true }).map((value) => value + 0);
  const { value } = fc.letrec((localPeer) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.oneof(text, number, fc.boolean(), fc.constant(null), fc.uint8Array()),
      fc.array(localPeer('value'), { maxLength: 4 }),
      fc.dictionary(fc.oneof(text, fc.nat(9).map(String)), localPeer('value'), {
        maxKeys: 4,
        noNullPrototype: true,
      }),
    ),
  }));
  await fc.assert(
    fc.property(value, (data) => void expect(roundTrip(data)).toEqual(data)),
    { seed: 1, numRuns: 500 },
  );
});

test('a Buffer travels as bytes, and __proto__ as a key', () => {
  expect(roundTrip({ bytes: Buffer.from([1, 2]) })).toStrictEqual({ bytes: Uint8Array.of(1, 2) });
  const hostile = roundTrip(
    Object.assign(JSON.parse('{"__proto__": {"admin": true}}'), { bytes: new Uint8Array() }),
  );
  expect([hostile.admin, Object.keys(hostile)]).toEqual([undefined, ['__proto__', 'bytes']]);
});

test.each([
  ['broken JSON', '{"a":'],
  ['an infinite number', '1e999'],
  ['deep nesting', '['.repeat(50_000) + ']'.repeat(50_000)],
  ['a missing attachment', '"\\u0000"'],
])('%s is malformed', (_, json) => {
  expect(() => decodePayload(new Writer().text(json).finish())).toThrow(DecodeError);
});
