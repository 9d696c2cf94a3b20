/** The playground and the smaller examples, in real tabs. */
import { cpSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { build } from 'vite';
import { expect, test } from 'vitest';
import { launchBrowser, openTab } from '../harness/browser.ts';
import { ROOT, createTempDirectory, startServer } from '../harness/processes.ts';
import { pollOverlayValue, pollNumber, openMonitoredTab, pollText, createUserProject } from './pages.ts';

test('the playground shows a tree, and heals after a crash', async () => {
  const { url } = await startServer('demo', '--bots', '0');
  const page = await openMonitoredTab(await launchBrowser(), `${url}/playground/`);
  const pollPercent = (selector) => expect.poll(async () => parseFloat(await page.textContent(selector)));
  await page.fill('#crowd', '90');
  await page.fill('#iaoi', '0');
  await pollNumber(page, '#peers').toBe(90);
  await page.click('#field');
  await pollNumber(page, '#depth').toBeGreaterThan(1);
  await pollPercent('#seen').toBe(100);

  await page.click('#crash');
  await pollPercent('#ghosts').toBeGreaterThan(10);
  await pollPercent('#ghosts').toBe(0);
  await pollPercent('#seen').toBe(100);
  const survivors = Number(await page.inputValue('#crowd'));
  expect(survivors).toBeLessThan(90);
  await pollNumber(page, '#peers').toBe(survivors);
});

test('the three.js example builds with Vite, and carries height and heading', async () => {
  const root = createUserProject('three');
  cpSync(join(ROOT, 'examples/three'), root, {
    recursive: true,
    filter: (path) => !path.includes('three/node_modules'),
  });
  await build({ root, logLevel: 'error' });
  const { url } = await startServer('serve', '--static', join(root, 'dist'));
  const browser = await launchBrowser();
  const small = { viewport: { width: 320, height: 200 } };
  const [ann, bob] = [
    await openMonitoredTab(browser, url, small),
    await openMonitoredTab(browser, url, small),
  ];
  const getLine = async (page, index) =>
    (await page.textContent('output')).split('\n')[index]?.split(': ')[1];
  await expect.poll(() => getLine(ann, 1)).toBe('height 20, heading 0°');

  for (const key of 'ra') await bob.keyboard.down(key);
  await expect.poll(() => getLine(bob, 0)).toMatch(/height [3-7]\d, heading [1-9]/);
  for (const key of 'ra') await bob.keyboard.up(key);
  await expect.poll(async () => (await getLine(ann, 1)) === (await getLine(bob, 0))).toBe(true);
  await pollOverlayValue(ann, 'Direct links').toBe(1);
});

test('the minimal example works from a file, against aoicast serve', async () => {
  const { url } = await startServer('serve');
  const directory = createTempDirectory();
  const html = readFileSync(join(ROOT, 'examples/minimal/index.html'), 'utf8');
  const file = pathToFileURL(join(directory, 'index.html'));
  writeFileSync(file, html.replaceAll('http://localhost:8080', url));

  const browser = await launchBrowser();
  const [ann, bob] = [await openTab(browser, file.href), await openTab(browser, file.href)];
  for (const page of [ann, bob]) await pollText(page, 'pre').toContain('is near');

  await bob.click('canvas', { position: { x: 400, y: 200 } });
  await pollText(ann, 'pre').toContain('waves');
  const opacityThere = (canvas) => canvas.getContext('2d').getImageData(400, 200, 1, 1).data[3];
  await expect.poll(() => ann.locator('canvas').evaluate(opacityThere)).toBe(255);

  await bob.hover('canvas', { position: { x: 590, y: 390 } });
  await pollText(ann, 'pre').toContain('is gone (range)');
});
