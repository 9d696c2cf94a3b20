// The package's entries. The table is `paths` in tsconfig.json; a new row needs its export in package.json,
// where the `aoicast-source` condition names the same file, for running the source on plain Node.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { ROOT } from '../project.mjs';

const { paths } = JSON.parse(readFileSync(join(ROOT, 'tsconfig.json'), 'utf8')).compilerOptions;

export const ENTRIES = Object.entries(paths).map(([specifier, [source]]) => ({
  specifier,
  source: join(ROOT, source),
  /** It is built to dist/<name>.js. */
  name: specifier.split('/')[1] ?? 'index',
}));

/** A plugin that lets the examples import the package by name, and get its source. */
export function resolveEntriesToSource() {
  return {
    name: 'entries-from-source',
    resolveId: (id) => ENTRIES.find(({ specifier }) => specifier === id)?.source,
  };
}
