/** What a frame of the arena costs in Chromium, with 100 players on screen. */
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Command } from 'commander';
import { build } from 'esbuild';
import { chromium } from 'playwright-core';
import { createIntegerParser } from '../../packages/cli/src/flags.ts';

const WARM_UP_MS = 3_000;

const { frames: frameCount, screenshot } = new Command('npm run bench:arena --')
  .option('--frames <n>', 'how many frames are measured', createIntegerParser(1), 400)
  .option('--screenshot <file>', 'also save the last frame')
  .parse()
  .opts<{ frames: number; screenshot?: string }>();

const resolvePath = (path: string): string => fileURLToPath(new URL(path, import.meta.url));
// Without the project's tsconfig.json, the package's name leads to what was built.
const { outputFiles } = await build({
  entryPoints: [resolvePath('page.ts')],
  tsconfigRaw: {},
  bundle: true,
  write: false,
});

const browser = await chromium.launch({ executablePath: process.env.CHROME_PATH });
try {
  const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
  page.on('pageerror', (error) => console.error(error));
  await page.route('**/*', (route) => {
    const file = new URL(route.request().url()).pathname;
    if (file === '/main.js')
      return route.fulfill({ contentType: 'text/javascript', body: outputFiles[0]?.text });
    return route.fulfill({ path: join(resolvePath('../../examples/arena/public'), file) });
  });
  await page.goto('http://127.0.0.1/index.html');

  const pageSession = await page.context().newCDPSession(page);
  const browserSession = await browser.newBrowserCDPSession();
  // Processor time rather than wall time, so that a busy machine changes these little.
  await pageSession.send('Performance.enable', { timeDomain: 'threadTicks' });
  async function readTimes(): Promise<Record<'script' | 'thread' | 'browser' | 'wall', number>> {
    const { metrics } = await pageSession.send('Performance.getMetrics');
    const { processInfo } = await browserSession.send('SystemInfo.getProcessInfo');
    const getSeconds = (metric: string): number => metrics.find(({ name }) => name === metric)?.value ?? NaN;
    return {
      script: getSeconds('ScriptDuration'),
      thread: getSeconds('TaskDuration'),
      browser: processInfo.reduce((sum, { cpuTime }) => sum + cpuTime, 0),
      wall: performance.now() / 1000,
    };
  }

  await sleep(WARM_UP_MS);
  const before = await readTimes();
  await page.evaluate(
    `(async () => { for (let i = 0; i < ${frameCount}; i++) await new Promise(requestAnimationFrame) })()`,
  );
  const after = await readTimes();
  const getMsPerFrame = (key: keyof typeof after): number => (1000 * (after[key] - before[key])) / frameCount;
  console.log(`Frames a second: ${(1000 / getMsPerFrame('wall')).toFixed(1)}`);
  console.log(`Processor ms a frame, in the game's script: ${getMsPerFrame('script').toFixed(2)}`);
  console.log(`  on the page's thread, which with no GPU also paints: ${getMsPerFrame('thread').toFixed(2)}`);
  console.log(`  in all of Chromium's processes: ${getMsPerFrame('browser').toFixed(2)}`);
  if (screenshot) await page.screenshot({ path: screenshot });
} finally {
  await browser.close();
}
