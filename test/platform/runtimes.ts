/** Runtimes for a platform. `run(fn, arg)` calls `fn(scope, arg)` there; `scope.platform` is the platform. */
import { join } from 'node:path';
import { rollup } from 'rollup';
import { createNodePlatform } from '../../packages/node/src/platform.ts';
import { compile } from '../../rollup.config.mjs';
import { launchBrowser, loadModule, openTab, serveSite } from '../harness/browser.ts';
import { assertIsolated, ROOT } from '../harness/processes.ts';

const UNUSED_SERVER = 'http://127.0.0.1';

let bundling: Promise<string>;

/** Compiled as the browser bundle is, with the same shims. */
async function bundlePlatform() {
  const input = join(ROOT, 'packages/sdk/src/platform/browser.ts');
  const build = await rollup({ input, plugins: compile({ browser: true }), logLevel: 'silent' });
  return (await build.generate({})).output[0].code;
}

export async function getPlatformScripts() {
  return { '/platform.js': await (bundling ??= bundlePlatform()) };
}

/** The page's site has to serve `getPlatformScripts()`. */
export async function createPageRuntime(page) {
  await loadModule(page, '/platform.js');
  const scope = await page.evaluateHandle(
    (server) => ({ platform: createBrowserPlatform(server) }),
    UNUSED_SERVER,
  );
  return { page, run: (fn, arg?) => scope.evaluate(fn, arg) };
}

export async function createTabRuntime({ headers = {}, insecure = false } = {}) {
  const site = await serveSite(await getPlatformScripts(), headers);
  // Browsers trust loopback addresses, but not a name that merely leads to one.
  const browser = await launchBrowser({ args: ['--host-resolver-rules=MAP lan.test 127.0.0.1'] });
  return createPageRuntime(await openTab(browser, insecure ? site.replace('127.0.0.1', 'lan.test') : site));
}

export async function createNodeRuntime() {
  assertIsolated();
  const scope = { platform: await createNodePlatform(UNUSED_SERVER) };
  return { run: async (fn, arg?) => fn(scope, arg) };
}
