/** Chromium pages that run one bundled script, each in a context and a process of its own. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { chromium, type Browser, type Page } from 'playwright-core';

export function resolvePath(path: string): string {
  return fileURLToPath(new URL(path, import.meta.url));
}

/** As a game's bundler would, from the built package. */
export async function bundleScript(entry: string): Promise<string> {
  const { outputFiles } = await build({
    entryPoints: [entry],
    alias: { aoicast: resolvePath('../../dist/index.js') },
    bundle: true,
    write: false,
  });
  return outputFiles.map(({ text }) => text).join('');
}

export async function withChromium<Result>(
  script: string,
  pageCount: number,
  use: (pages: Page[], browser: Browser) => Promise<Result>,
): Promise<Result> {
  const browser = await chromium.launch({
    executablePath: process.env.CHROME_PATH,
    // Players on the internet find each other by address, not by multicast names.
    args: ['--disable-features=WebRtcHideLocalIpsWithMdns'],
  });
  const site = createServer((request, response) => {
    const isScript = request.url === '/game.js';
    response.writeHead(200, {
      'content-type': `text/${isScript ? 'javascript' : 'html'}; charset=utf-8`,
      // Without these two, `performance.now()` moves in steps of 0.1 ms.
      'cross-origin-opener-policy': 'same-origin',
      'cross-origin-embedder-policy': 'require-corp',
    });
    response.end(isScript ? script : '<!doctype html><script src="/game.js"></script>');
  });
  try {
    await once(site.listen(0, '127.0.0.1'), 'listening');
    const pages: Page[] = [];
    while (pages.length < pageCount) {
      const page = await browser.newPage({ viewport: { width: 100, height: 100 } });
      page.on('pageerror', (error) => console.error(error));
      await page.goto(`http://127.0.0.1:${(site.address() as AddressInfo).port}`);
      pages.push(page);
    }
    return await use(pages, browser);
  } finally {
    await browser.close();
    site.close();
  }
}
