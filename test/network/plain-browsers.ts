/** Browsers under Puppeteer. Playwright drives only its own Firefox, and has every tab believe that it is in front. */
import { execFileSync } from 'node:child_process';
import puppeteer from 'puppeteer-core';
import { expect, onTestFinished } from 'vitest';
import { findChromium } from '../../scripts/system-tools.mjs';
import { assertIsolated } from '../harness/processes.ts';

async function openPage(url, options) {
  assertIsolated();
  const browser = await puppeteer.launch({ ...options, timeout: 90_000 });
  onTestFinished(() => browser.close());
  const page = await browser.newPage();
  const errors = [];
  page.on('pageerror', (error) => errors.push(error.stack || error.message));
  onTestFinished(() => expect(errors, 'uncaught errors in the page').toEqual([]));
  await page.goto(url);
  return page;
}

export function openFirefox(url: string, extraPrefsFirefox = {}) {
  const executablePath = execFileSync('which', ['firefox-esr'], { encoding: 'utf8' }).trim();
  return openPage(url, { browser: 'firefox', executablePath, extraPrefsFirefox });
}

/** Chromium that slows its background tabs, as a player's does. */
export function openThrottlingChromium(url: string) {
  return openPage(url, {
    executablePath: findChromium(),
    args: process.getuid() === 0 ? ['--no-sandbox'] : [],
    ignoreDefaultArgs: [
      '--disable-background-timer-throttling',
      '--disable-backgrounding-occluded-windows',
      '--disable-renderer-backgrounding',
    ],
  });
}
