/** Serves the SDK as ES modules, to pages on any origin: `/aoicast.js`, and the services under `/aoicast/`. */
import { createHash } from 'node:crypto';
import { readdir, readFile } from 'node:fs/promises';
import type { IncomingMessage, ServerResponse } from 'node:http';
import { dirname, join } from 'node:path';
import { gzipSync } from 'node:zlib';
import { resolvePackageFile } from '../package-file.ts';

interface Bundle {
  plain: Buffer;
  gzipped: Buffer;
  etag: string;
}

export function isSdkPath(path: string): boolean {
  return /^\/aoicast(\/(spatial|entities|devtools|shared-[\w-]+))?\.js$/.test(path);
}

export class SdkBundle {
  private bundles: Map<string, Bundle> | undefined;

  /** Resolves to false, with nothing sent, if the SDK has no such file. */
  async send(path: string, { headers }: IncomingMessage, response: ServerResponse): Promise<boolean> {
    const bundle = (this.bundles ??= await loadBundles()).get(path);
    if (!bundle) return false;
    const { plain, gzipped, etag } = bundle;
    response.setHeader('Access-Control-Allow-Origin', '*');
    response.setHeader('Cross-Origin-Resource-Policy', 'cross-origin');
    // Always revalidated, so that an upgraded server leaves no stale protocol in caches.
    response.setHeader('Cache-Control', 'no-cache');
    response.setHeader('Vary', 'Accept-Encoding');
    response.setHeader('ETag', etag);
    if (headers['if-none-match'] === etag) {
      response.writeHead(304).end();
      return true;
    }

    const acceptsGzip = /\bgzip\b(?!;\s*q=0(\.0*)?\s*(,|$))/.test(String(headers['accept-encoding']));
    if (acceptsGzip) response.setHeader('Content-Encoding', 'gzip');
    response.setHeader('Content-Type', 'text/javascript; charset=utf-8');
    response.end(acceptsGzip ? gzipped : plain);
    return true;
  }
}

async function loadBundles(): Promise<Map<string, Bundle>> {
  const dist = dirname(resolvePackageFile('aoicast.js'));
  const services = (await readdir(join(dist, 'aoicast'))).map((name) => `/aoicast/${name}`);
  const paths = ['/aoicast.js', ...services].filter(isSdkPath);
  return new Map(
    await Promise.all(paths.map(async (path) => [path, await loadBundle(join(dist, path))] as const)),
  );
}

async function loadBundle(file: string): Promise<Bundle> {
  const plain = await readFile(file);
  const etag = `W/"${createHash('sha256').update(plain).digest('base64url')}"`;
  return { plain, gzipped: gzipSync(plain), etag };
}
