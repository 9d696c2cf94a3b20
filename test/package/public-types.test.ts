/** After an intended change to the API, `npm test -- public-types --update` rewrites the snapshot. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { ENTRIES } from '../../scripts/build/entries.mjs';
import { ROOT, createTempDirectory } from '../harness/processes.ts';
import { describeTypes } from './describe-types.ts';

test('the public types match their snapshot', async () => {
  const entryPaths = ENTRIES.map(({ specifier, name }) => [specifier, join(ROOT, `dist/${name}.d.ts`)]);
  await expect(describeTypes(Object.fromEntries(entryPaths))).toMatchFileSnapshot('public-types.txt');
});

function describeSource(source) {
  const path = join(createTempDirectory(), 'index.d.ts');
  writeFileSync(path, `${source}\nexport {};`);
  return describeTypes({ example: path });
}

const EXAMPLE = `
  interface Inner<Item> { count?: number; mode: 'a' | 'b'; item: Item }
  export interface Outer { get(index: number): Inner<string>; readonly id: string }`;

test('the description ignores comments, order and internal names', () => {
  const refactored = `
    /** A comment. */
    export interface Outer { /** Another. */ readonly id: string; get(position: number): Renamed<string>; }
    interface Renamed<Value> { item: Value; mode: 'b' | 'a'; count?: number }
    interface Unreachable { size: number }`;
  expect(describeSource(refactored)).toBe(describeSource(EXAMPLE));
});

test.each([
  ['Outer', 'Other'],
  ['count', 'total'],
  ['count?', 'count'],
  ["'b'", "'c'"],
  ['index: number', 'index: string'],
  ['Inner<string>', 'Inner<number>'],
  ['readonly ', ''],
  ['interface Inner', 'export interface Inner'],
])('the description changes when "%s" becomes "%s"', (before, after) => {
  expect(describeSource(EXAMPLE.replace(before, after))).not.toBe(describeSource(EXAMPLE));
});
