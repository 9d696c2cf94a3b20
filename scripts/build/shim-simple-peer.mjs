// simple-peer is written against Node's streams and buffers, whose polyfills are four times its own size.
// The shims cover what the pinned version uses, and no other module gets them.
import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';

export function shimSimplePeer() {
  return {
    name: 'slim-simple-peer',
    resolveId(id, importer) {
      if (!/[\\/]simple-peer[\\/]index\.js$/.test(importer ?? '') || !/^[a-z-]+$/.test(id)) return;
      const shimPath = fileURLToPath(new URL(`shims/${id}.cjs`, import.meta.url));
      if (existsSync(shimPath)) return shimPath;
    },
  };
}
