// Finds the programs that the tests need, and installs those that are missing.
import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { chromium } from 'playwright-core';
import { fail, isRunnable, runCommand } from './project.mjs';

const BROWSER_NAMES = ['chromium', 'chromium-browser', 'google-chrome', 'google-chrome-stable', 'chrome'];
const BROWSER_PATHS = [
  '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
  '/Applications/Chromium.app/Contents/MacOS/Chromium',
  'C:\\Program Files\\Google\\Chrome\\Application\\chrome.exe',
];

/** The path in CHROME_PATH, or else of any Chromium or Chrome on this machine. */
export function findChromium() {
  const { CHROME_PATH, PATH = '' } = process.env;
  if (CHROME_PATH) {
    if (!existsSync(CHROME_PATH))
      throw new Error(`CHROME_PATH is ${CHROME_PATH}, but there is no such file.`);
    return CHROME_PATH;
  }
  const onPath = BROWSER_NAMES.flatMap((name) =>
    PATH.split(delimiter).map((directory) => join(directory, name)),
  );
  // Ubuntu has a `chromium-browser` that only says to install a snap.
  return (
    onPath.find((path) => existsSync(path) && isRunnable(path, '--version')) ??
    [...BROWSER_PATHS, chromium.executablePath()].find(existsSync)
  );
}

export function ensureChromium() {
  if (findChromium()) return;
  console.log('The tests need Chromium, and there is none. Installing it.');
  if (installWithApt('chromium') && findChromium()) return;
  if (runCommand('npx', ['playwright-core', 'install', '--no-shell', 'chromium']) && findChromium()) return;
  fail('Could not install Chromium. Install it or Chrome, and put it on PATH or its path in CHROME_PATH.');
}

/** Installs the Debian package `name`, unless the command `probe` already works. */
export function ensureProgram(name, ...probe) {
  if (isRunnable(...probe) || (installWithApt(name) && isRunnable(...probe))) return;
  fail(`The tests need \`${probe[0]}\`, and it is not on PATH. Install ${name}.`);
}

export function ensureCoturn() {
  if (isRunnable('turnserver', '--version')) return;
  ensureProgram('coturn', 'turnserver', '--version');
  // Debian starts it as a service, on every interface. The tests start their own.
  isRunnable('systemctl', 'disable', '--now', 'coturn');
}

export function ensureIproute() {
  ensureProgram('iproute2', 'ip', '-V');
}

/** The other tests are still worth running without it. */
export function ensureRedis() {
  if (isRunnable('redis-server', '--version') || installWithApt('redis-server')) return;
  console.error(
    'There is no redis-server on PATH, so the tests of clustered servers will fail. Install Redis.',
  );
}

/** Only as root: a test command should not ask for a password. */
function installWithApt(name) {
  if (process.getuid?.() !== 0 || !isRunnable('apt-get', '--version')) return false;
  const env = { ...process.env, DEBIAN_FRONTEND: 'noninteractive' };
  runCommand('apt-get', ['update', '-qq'], { env });
  return runCommand('apt-get', ['install', '-qq', '--yes', '--no-install-recommends', name], { env });
}
