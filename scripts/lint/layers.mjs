// The direction of imports. In every list, an entry may import only the entries before it, type imports included.

/** The packages that each package may import. */
export const PACKAGE_DEPENDENCIES = {
  base: [],
  core: ['base'],
  sdk: ['base', 'core'],
  node: ['base', 'core', 'sdk'],
  dht: ['base', 'core', 'sdk'],
  spatial: ['base', 'core', 'sdk', 'dht'],
  entities: ['base', 'core', 'sdk', 'dht', 'spatial'],
  devtools: ['base', 'core', 'sdk', 'spatial', 'entities'],
  'signaling-server': ['base', 'core', 'sdk'],
  sim: ['base', 'core', 'sdk', 'signaling-server'],
  cli: ['base', 'core', 'sdk', 'node', 'dht', 'spatial', 'entities', 'signaling-server', 'sim'],
};

/** The only imports from another package that bypass its index.ts, with the files that may make them. */
export const DEEP_IMPORTS = {
  // An entry re-exports the public types whole, and the index also has internal ones.
  '@aoicast/sdk/types': /\/public\.ts$/,
  // The simulator runs in browsers, and the server's index imports Node's modules.
  '@aoicast/signaling-server/matchmaker': /\/sim\/src\//,
};

/**
 * The directories of each package that has any, lowest first. Files at the top of `src` are listed by name, or
 * are covered by `*`. Imports within one entry are checked only for cycles.
 */
export const LAYERS = {
  base: ['*', 'codec', 'motion', 'index.ts'],

  core: [
    'metrics',
    'wire',
    'security',
    'runtime',
    'transport',
    'topology',
    'multicast',
    'overlay',
    'unicast',
    'services',
    '*',
  ],

  sdk: ['platform', '*'],

  dht: ['*', 'key-space', 'routing', 'rpc', 'chord', 'replication', 'tables', 'dht.ts', 'index.ts'],

  spatial: ['*', 'quadtree', 'public.ts', 'index.ts'],

  'signaling-server': [
    'matchmaking',
    'matchmaker.ts',
    '*',
    'http',
    'admission',
    'ice',
    'metrics.ts',
    'redis',
    'gateway',
    'public.ts',
    'index.ts',
  ],

  cli: ['*', 'bots', 'persistence', 'sim', 'main.ts'],

  entities: [
    'limits.ts',
    'types.ts',
    'ignore-network-errors.ts',
    'records',
    'entity-rpc.ts',
    'entity-context.ts',
    'interest',
    'replication',
    'commands',
    'ownership',
    'persistence',
    '*',
  ],

  sim: ['*', 'scenarios', 'public.ts', 'index.ts'],
};
