// Serves a Vite app with no configuration, and prints what its page comes to show, and any error in it.
import { createSignalingServer } from 'aoicast/server';
import { chromium } from 'playwright-core';
import { createServer, preview } from 'vite';
import { findChromium } from '../../scripts/system-tools.mjs';

const [root, mode] = process.argv.slice(2);
const settings = { root, configFile: false, logLevel: 'warn' };
const site = mode === 'preview' ? await preview(settings) : await (await createServer(settings)).listen();
const server = await createSignalingServer({ port: 0 });
const browser = await chromium.launch({ executablePath: findChromium() });
try {
  const page = await browser.newPage();
  page.on('pageerror', (error) => console.log(error));
  await page.goto(`${site.resolvedUrls.local[0]}?server=${server.url}`);
  console.log(await page.locator('body', { hasText: /\w/ }).innerText());
} finally {
  await browser.close();
  await Promise.all([site.close(), server.close()]);
}
