/** Tabs whose errors and requests are monitored, and directories laid out like a user's project. */
import { mkdirSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { openTab } from '../harness/browser.ts';
import { ROOT, createTempDirectory } from '../harness/processes.ts';

export const pollText = (page, selector) => expect.poll(() => page.textContent(selector));
export const pollNumber = (page, selector) =>
  expect.poll(async () => Number(await page.textContent(selector)));

/** A console error, or a request to any other host, fails the test. */
export async function openMonitoredTab(browser, url, contextOptions = {}, firstScript = '') {
  const page = await openTab(browser, 'about:blank', contextOptions);
  const checkHost = (request) => {
    const { host } = new URL(request.url().replace(/^blob:/, ''));
    if (host !== new URL(url).host) page.errors.push(`requested ${request.url()}`);
  };
  page.on('request', checkHost).on('websocket', checkHost);
  page.on('console', (message) => message.type() === 'error' && page.errors.push(message.text()));
  // Records the screen position at which this tab last drew each text.
  await page.addInitScript(() => {
    const { fillText } = CanvasRenderingContext2D.prototype;
    window.drawn = {};
    CanvasRenderingContext2D.prototype.fillText = function (words, x, y) {
      const point = this.getTransform().transformPoint({ x, y });
      window.drawn[words] = { x: point.x / devicePixelRatio, y: point.y / devicePixelRatio };
      fillText.call(this, words, x, y);
    };
  });
  if (firstScript) await page.addInitScript(firstScript);
  await page.goto(url);
  return page;
}

/** The texts of the next whole frame. */
export function getDrawnTexts(page) {
  return page.evaluate(async () => {
    const waitForFrame = () => new Promise(requestAnimationFrame);
    await waitForFrame();
    window.drawn = {};
    await waitForFrame();
    return window.drawn;
  });
}

export const pollDrawnTexts = (page) => expect.poll(async () => Object.keys(await getDrawnTexts(page)));

/** What the overlay's panel shows beside a name. */
export const pollOverlayValue = (page, name) =>
  expect.poll(async () => parseFloat(await page.textContent(`aoicast-overlay p:has-text("${name}") b`)));

/** A directory in which `aoicast` is the built package. `others` are linked from this project's own. */
export function createUserProject(...others: string[]) {
  const directory = createTempDirectory();
  mkdirSync(join(directory, 'node_modules'));
  symlinkSync(ROOT, join(directory, 'node_modules/aoicast'), 'junction');
  for (const name of others)
    symlinkSync(join(ROOT, 'node_modules', name), join(directory, 'node_modules', name), 'junction');
  return directory;
}
