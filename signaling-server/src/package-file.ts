import { createRequire } from 'node:module';

/** The path of a file that the aoicast package exports. */
export function resolvePackageFile(name: 'aoicast.js' | 'package.json'): string {
  // Run from source, this file belongs to a workspace, and the aoicast package is two directories up.
  const inPackage = new URL(import.meta.url.endsWith('.ts') ? '../../package.json' : '', import.meta.url);
  return createRequire(inPackage).resolve(`aoicast/${name}`);
}
