/** Real Chromium tabs that close with the test that opened them. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { chromium } from 'playwright-core';
import { expect, onTestFinished } from 'vitest';
import { findChromium } from '../../scripts/system-tools.mjs';
import { assertIsolated } from './processes.ts';

/** `options` are Playwright's. */
export async function launchBrowser(options = {}) {
  assertIsolated();
  const browser = await chromium.launch({ executablePath: findChromium(), ...options });
  onTestFinished(() => browser.close());
  return browser;
}

/** Opens a Playwright page. Any uncaught error in it fails the test, unless taken out of `errors`. */
export async function openTab(browser, url: string, contextOptions?) {
  const page = await (await browser.newContext(contextOptions)).newPage();
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.stack || error.message));
  onTestFinished(() => expect(errors, 'uncaught errors in the page').toEqual([]));
  await page.goto(url);
  return Object.assign(page, { errors });
}

/** Serves scripts by path, and an empty page at every other path. Returns the site's URL. */
export async function serveSite(scripts: Record<string, string> = {}, headers = {}, host = '127.0.0.1') {
  const server = createServer((request, response) => {
    const script = scripts[request.url];
    response.writeHead(200, { 'content-type': script ? 'text/javascript' : 'text/html', ...headers });
    response.end(script ?? '<!doctype html><title>test</title>');
  });
  await once(server.listen(0, host), 'listening');
  onTestFinished(() => void server.close().closeAllConnections());
  return `http://${host}:${server.address().port}`;
}

/** Puts a module's exports on the page's `window`. As text, since vitest rewrites `import()` in functions. */
export async function loadModule(page, url: string) {
  await page.evaluate(
    `import(${JSON.stringify(url)}).then((exports) => void Object.assign(window, exports))`,
  );
}
