import { readFileSync } from 'node:fs';
import { decodePayload, encodePayload } from '@aoicast/base';
import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { formatSaveData, parseSaveData } from './format.ts';

const VERSION_1 = readFileSync(new URL('fixtures/version-1.json', import.meta.url), 'utf8');

test('a file of version 1 opens whole, and is saved as it was', () => {
  const saved = parseSaveData(VERSION_1);
  expect(saved.index.items.map(({ data }) => decodePayload(data).data)).toEqual([
    { name: 'Café 🗡', $price: 3, sign: new Uint8Array([1, 2, 3]) },
    undefined,
  ]);
  expect(decodePayload(saved.entities.living[1].state).data).toEqual({ hp: 7 });
  expect(JSON.parse(formatSaveData(saved))).toEqual(JSON.parse(VERSION_1));
});

test("any data of a game's comes back the same", async () => {
  const key = fc.oneof(fc.string(), fc.constantFrom('$bytes', '$$bytes', '$', '__proto__'));
  const { value } = fc.letrec((tie) => ({
    value: fc.oneof(
      { maxDepth: 4 },
      fc.string({ unit: 'binary' }),
      fc.integer(),
      fc.uint8Array(),
      fc.array(tie('value'), { maxLength: 3 }),
      fc.array(fc.tuple(key, tie('value')), { maxLength: 3 }).map(Object.fromEntries),
    ),
  }));
  const saved = parseSaveData(VERSION_1);
  await fc.assert(
    fc.property(value, (data) => {
      const encoded = (saved.index.items[0].data = encodePayload(data, 'data', 2 ** 14));
      expect(parseSaveData(formatSaveData(saved)).index.items[0].data).toEqual(encoded);
    }),
    { seed: 1 },
  );
});

test.each([
  ['"format": "aoicast-world"', '"format": "other"', 'no "format"'],
  ['"version": 1', '"version": 2', 'upgrade aoicast'],
  ['"hp": 7', `"hp": "${'x'.repeat(5000)}"`, 'entities.living[1].state: state is too large'],
  ['"heading"', '"bearing"', 'entities.living[1].position: Unrecognized key: "bearing"'],
  ['"x": 30', '"x": "30"', 'entities.living[1].position.x'],
  ['"x": 30', '"x": 3000', '"wolf:1" lies outside the bounds'],
  ['"x": 20.5', '"x": 2', '"shop"'],
  ['"coin:7"', '"wolf:1"', 'the id "wolf:1" appears twice'],
  [
    '"taken":',
    '"living": [], "taken":',
    'entities.living: duplicate key at line 43, column 5, first used at line 28',
  ],
  ['"hp": 7', '"hp": 7, "h\\u0070": 8', 'entities.living[1].state.hp: duplicate key at line 40'],
  ['"world"', '"index": {}, "world"', 'index: duplicate key at line 7, column 3, first used at line 5'],
  ['"$$price": 3', '"$$$$price": 3, "$price": 4', 'index.items[0]: duplicate key: "$price"'],
  ['AQID', 'A?', 'index.items[0]'],
])('a file with %s changed is refused with the path of the error', (from, to, message) => {
  expect(() => parseSaveData(VERSION_1.replace(from, to))).toThrow(message);
});

test('what no honest peer could have stored is left out, so the file still opens', () => {
  const saved = parseSaveData(VERSION_1);
  const [item] = saved.index.items;
  saved.index.items.push(
    { ...item, id: 'garbled', data: new Uint8Array([200]) },
    { ...item, id: 'x'.repeat(300) },
    { ...item, id: 'outside', box: { min: { x: -5, y: 0 }, max: { x: 0, y: 0 } } },
    { ...item, id: 'inverted', box: { min: item.box.max, max: item.box.min } },
  );
  saved.entities.living.push({
    ...saved.entities.living[0],
    id: 'list',
    state: encodePayload([], 'state', 9),
  });
  expect(parseSaveData(formatSaveData(saved))).toEqual(parseSaveData(VERSION_1));
});
