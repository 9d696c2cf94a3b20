/** Follows the README and the manual, with their code taken from the pages themselves. */
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { launchBrowser } from '../harness/browser.ts';
import { readCodeBlocks, readProjectFile } from '../harness/markdown.ts';
import { startProcess, startServerWith } from '../harness/processes.ts';
import {
  getDrawnTexts,
  pollOverlayValue,
  openMonitoredTab,
  pollText,
  pollDrawnTexts,
  createUserProject,
} from './pages.ts';

const tutorial = readCodeBlocks('docs/getting-started.md');

function followTutorial(...blocks) {
  const directory = createUserProject();
  writeFileSync(join(directory, 'package.json'), '{ "type": "module" }');
  mkdirSync(join(directory, 'public'));
  for (const { file, code } of [...tutorial, ...blocks])
    if (file) writeFileSync(join(directory, file), code, { flag: 'a' });
  return directory;
}

function serve(cwd) {
  const [, command] = readProjectFile('docs/getting-started.md').match(
    /^npx --no-install aoicast (serve .*)$/m,
  );
  return startServerWith({ cwd }, ...command.split(' '));
}

test("the README's program messages another copy of itself", async () => {
  const directory = followTutorial();
  const { url } = await serve(directory);
  const { code } = readCodeBlocks('README.md').find(({ language }) => language === 'js');
  writeFileSync(join(directory, 'public/game.js'), code.replace('http://127.0.0.1:8080', url));

  const browser = await launchBrowser();
  const logged = [];
  const first = await openMonitoredTab(browser, url);
  first.on('console', (message) => logged.push(message.text()));
  await openMonitoredTab(browser, url);
  await expect.poll(() => logged).toContain('blue says hello, blue');
});

test("the tutorial's networking is at most 30 lines", () => {
  const { code } = tutorial.find(({ file }) => file === 'public/network.js');
  expect(code.trim().split('\n').length).toBeLessThanOrEqual(30);
});

test("in the tutorial's game, two players move, shoot, chat, and one wins the coin", async () => {
  const overlay = tutorial.find(({ code }) => code.includes('showOverlay'));
  const { url } = await serve(followTutorial({ ...overlay, file: 'public/game.js' }));
  const browser = await launchBrowser();
  // The first random numbers give the name, and a position level with the coin.
  const joinAt = (draw) =>
    openMonitoredTab(
      browser,
      url,
      {},
      `{ const draws = [${draw}, ${draw}, 0.5], { random } = Math; Math.random = () => draws.shift() ?? random(); }`,
    );
  const [ann, bob] = [await joinAt(0.25), await joinAt(0.75)];
  const unhurt = ['Player 250: 0 coins, 0 wounds', 'Player 750: 0 coins, 0 wounds'];
  for (const page of [ann, bob])
    await pollDrawnTexts(page).toEqual(expect.arrayContaining(['coin', ...unhurt]));
  await pollOverlayValue(ann, 'Direct links').toBe(1);

  await ann.fill('input', '<b>hi</b>');
  await ann.press('input', 'Enter');
  await pollText(bob, 'pre').toBe('Player 250: <b>hi</b>\n');

  const { x, y } = (await getDrawnTexts(ann))[unhurt[1]];
  await ann.click('body > canvas', { position: { x, y: y - 28 } });
  await pollDrawnTexts(ann).toContain('Player 750: 0 coins, 1 wounds');

  for (const page of [ann, bob]) await page.keyboard.down('ArrowRight');
  for (const page of [ann, bob]) await pollDrawnTexts(page).not.toContain('coin');
  for (const page of [ann, bob]) await page.keyboard.up('ArrowRight');
  const getCoinLabels = async (page) =>
    Object.keys(await getDrawnTexts(page)).flatMap((label) => label.match(/\d coins/) ?? []);
  for (const page of [ann, bob])
    await expect.poll(async () => (await getCoinLabels(page)).sort()).toEqual(['0 coins', '1 coins']);
});

test('the tests on the testing page pass', async () => {
  const cwd = followTutorial(...readCodeBlocks('docs/testing.md'));
  const { code, output } = await startProcess([process.execPath, '--test', '--test-reporter=tap'], { cwd })
    .exited;
  expect(output).toMatch(/^# pass 5$/m);
  expect(code).toBe(0);
});

test('troubleshooting lists every error code and drop reason, and no other', () => {
  const [errors, drops] = readProjectFile('docs/troubleshooting.md').split('## Errors')[1].split('## Drops');
  const getRowNames = (section) => [...section.matchAll(/^\| `([\w-]+)`/gm)].map(([, name]) => name).sort();
  const getUnionMembers = (file, ...types) =>
    types
      .flatMap((type) =>
        readProjectFile(file)
          .match(`export type ${type} =[^;]*`)[0]
          .match(/(?<=')[\w-]+(?=')/g),
      )
      .sort();
  expect(getRowNames(errors)).toEqual(
    getUnionMembers('packages/base/src/errors.ts', 'ErrorCode', 'RefusalCode'),
  );
  expect(getRowNames(drops)).toEqual(getUnionMembers('packages/core/src/metrics/stats.ts', 'DropReason'));
});
