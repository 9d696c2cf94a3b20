/** What the build has put in dist/. */
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { build } from 'esbuild';
import { expect, test } from 'vitest';
import { ENTRIES } from '../../scripts/build/entries.mjs';
import { ROOT, startScript } from '../harness/processes.ts';

const read = (path) => readFileSync(join(ROOT, path), 'utf8');
const specifiers = ENTRIES.map(({ specifier }) => specifier);

test('the browser bundle is at most 100 kB gzipped', () => {
  expect(gzipSync(read('dist/aoicast.js')).length).toBeLessThanOrEqual(100_000);
});

test('inlined packages keep their licence notices', () => {
  expect(read('dist/aoicast.js')).toMatch(/^\/\*!.*simple-peer \(MIT\)/);
  expect(read('dist/THIRD-PARTY-NOTICES.txt')).toMatch(/simple-peer \(MIT\)[^=]*Copyright/);
});

test.each([...specifiers, 'aoicast/aoicast.js'])(
  'importing %s in bare Node has no side effect',
  async (entry) => {
    const script = startScript(`
    import assert from 'node:assert';
    const traces = () => [
      ...Object.getOwnPropertyNames(globalThis),
      ...process.eventNames(),
      ...process.getActiveResourcesInfo().filter((name) => /Timeout|Immediate|TCP|UDP/.test(name)),
      ...process.report.getReport().sharedObjects.filter((path) => path.endsWith('.node')),
    ];
    // zod, with which the server checks messages, shares its settings among its copies through these two.
    const expected = [...traces(), '__zod_globalConfig', '__zod_globalRegistry'];
    assert.notDeepEqual(Object.keys(await import('${entry}')), []);
    assert.deepEqual(traces().filter((trace) => !expected.includes(trace)), []);`);
    expect(await script.exited).toMatchObject({ code: 0, output: '' });
  },
);

test.each([
  'aoicast',
  'aoicast/aoicast.js',
  'aoicast/sim',
  'aoicast/spatial',
  'aoicast/entities',
  'aoicast/devtools',
])("%s can be imported without the globals that Jest's jsdom lacks", async (entry) => {
  const script = startScript(`
    // Node loads its WebSocket lazily, with the global TextDecoder. jsdom has its own.
    void WebSocket;
    for (const name of ['TextEncoder', 'TextDecoder', 'structuredClone']) delete globalThis[name];
    await import('${entry}');`);
  expect(await script.exited).toMatchObject({ code: 0, output: '' });
});

test.each(['aoicast', 'aoicast/sim'])(
  'a bundler needs no polyfill to take %s to a browser',
  async (entry) => {
    const { errors, warnings } = await build({
      stdin: { contents: `export * from '${entry}';`, resolveDir: ROOT },
      // Or else the package's name would lead to its source.
      tsconfigRaw: {},
      platform: 'browser',
      bundle: true,
      write: false,
    });
    expect([...errors, ...warnings]).toEqual([]);
  },
);

test('AoicastError is one class across entries', async () => {
  const script = startScript(`
    const entries = await Promise.all(${JSON.stringify(specifiers)}.map((entry) => import(entry)));
    console.log(new Set(entries.map((entry) => entry.AoicastError).filter(Boolean)).size);`);
  expect(await script.exited).toMatchObject({ code: 0, output: '1\n' });
});

test('in Node, the browser entry points to aoicast/node', async () => {
  const script = startScript(`
    import { joinWorld } from 'aoicast';
    await joinWorld({ server: 'http://127.0.0.1', position: { x: 0, y: 0 }, aoiRadius: 1 })
      .catch((error) => console.log(error.code, error.message));`);
  expect((await script.exited).output).toMatch(/^no-webrtc .*'aoicast\/node'/);
});
