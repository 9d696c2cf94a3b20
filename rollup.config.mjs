import { cpSync, readFileSync, rmSync } from 'node:fs';
import { isBuiltin } from 'node:module';
import commonjs from '@rollup/plugin-commonjs';
import { nodeResolve } from '@rollup/plugin-node-resolve';
import { dts } from 'rollup-plugin-dts';
import esbuild from 'rollup-plugin-esbuild';
import { minify } from 'terser';
import { ENTRIES, resolveEntriesToSource } from './scripts/build/entries.mjs';
import { emitLicences } from './scripts/build/licences.mjs';
import { shimSimplePeer } from './scripts/build/shim-simple-peer.mjs';
import { keepOnlyWebSocketTransport } from './scripts/build/websocket-only.mjs';

const { dependencies, optionalDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
const installed = Object.keys({ ...dependencies, ...optionalDependencies });
const entries = Object.fromEntries(ENTRIES.map(({ name, source }) => [name, source]));

/** What users' package managers install stays outside. The workspaces and simple-peer go in. */
function isExternal(id) {
  if (id.startsWith('node:')) return isBuiltin(id);
  return installed.some((name) => id === name || id.startsWith(`${name}/`));
}

export function compile({ browser }) {
  return [
    shimSimplePeer(),
    nodeResolve({ browser, preferBuiltins: !browser, extensions: ['.ts', '.mjs', '.js'] }),
    commonjs(),
    // Its own resolver ignores `browser` fields, and would pull Node's modules into the browser bundle.
    { ...esbuild({ target: 'esnext', sourceMap: false }), resolveId: undefined },
  ];
}

function minifyChunks() {
  return {
    name: 'minify',
    renderChunk: (code) => minify(code, { module: true, format: { comments: false } }),
  };
}

/** An import that was not resolved is only a warning, and would leave a broken package. */
function onwarn(warning) {
  const isOthers = (warning.ids ?? [warning.id]).every((id) => id?.includes('node_modules'));
  if (warning.code === 'UNRESOLVED_IMPORT' || !isOthers) throw new Error(warning.message);
}

/** One build with shared chunks, so that `AoicastError` is one class across entries. */
const library = {
  input: { ...entries, cli: 'packages/cli/src/main.ts' },
  output: {
    dir: 'dist',
    chunkFileNames: 'shared-[hash].js',
    minifyInternalExports: false,
    hoistTransitiveImports: false,
  },
  external: isExternal,
  plugins: [
    resolveEntriesToSource(),
    ...compile({ browser: false }),
    { name: 'clean', renderStart: () => rmSync('dist', { recursive: true, force: true }) },
  ],
};

const browserBundle = {
  input: entries.index,
  output: { file: 'dist/aoicast.js' },
  plugins: [keepOnlyWebSocketTransport(), ...compile({ browser: true }), minifyChunks(), emitLicences()],
};

/** For pages with no build step, beside aoicast.js. They take its `AoicastError`, so that there is one class. */
const browserServices = {
  input: { spatial: entries.spatial, entities: entries.entities, devtools: entries.devtools },
  output: { dir: 'dist/aoicast', chunkFileNames: 'shared-[hash].js', paths: { aoicast: '../aoicast.js' } },
  external: ['aoicast'],
  plugins: [
    {
      name: 'one-error-class',
      load: (id) =>
        /base[\\/]src[\\/]errors\.ts$/.test(id) ? "export { AoicastError } from 'aoicast';" : null,
    },
    ...compile({ browser: true }),
    minifyChunks(),
    emitLicences(),
  ],
};

/** The demo's pages. They take the SDK from the server that they come from, as any page may. */
const SERVED = {
  aoicast: '/aoicast.js',
  'aoicast/entities': '/aoicast/entities.js',
  'aoicast/devtools': '/aoicast/devtools.js',
};

function demoPage(example, dir, modules) {
  return {
    input: modules.map((name) => `examples/${example}/src/${name}.ts`),
    output: { dir, paths: SERVED },
    external: Object.keys(SERVED),
    plugins: [
      resolveEntriesToSource(),
      ...compile({ browser: true }),
      { name: 'copy', writeBundle: () => cpSync(`examples/${example}/public`, dir, { recursive: true }) },
    ],
  };
}

const demo = [
  demoPage('arena', 'dist/arena', ['main']),
  demoPage('playground', 'dist/arena/playground', ['main', 'worker']),
];

/** Reached through node_modules, each file of a workspace would be compiled as a program of its own. */
const workspaces = {
  '@aoicast/signaling-server': ['./signaling-server/src/index.ts'],
  '@aoicast/signaling-server/*': ['./signaling-server/src/*.ts'],
  '@aoicast/sdk/types': ['./packages/sdk/src/types.ts'],
  '@aoicast/*': ['./packages/*/src/index.ts'],
};

const types = {
  input: entries,
  output: { dir: 'dist', chunkFileNames: 'shared-[hash].d.ts' },
  external: isExternal,
  plugins: [
    dts({ respectExternal: true, tsconfig: 'tsconfig.json', compilerOptions: { paths: workspaces } }),
  ],
};

export default [library, browserBundle, browserServices, ...demo, types].map((build) => ({
  ...build,
  // A package's index.ts must not pull in the modules that its importer does not use.
  treeshake: { moduleSideEffects: false },
  onwarn,
}));
