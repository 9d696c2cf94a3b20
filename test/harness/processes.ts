/** Child processes that end with the test that started them. */
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { needsIsolation } from '../../scripts/isolation.mjs';
import { ROOT } from '../../scripts/project.mjs';

export { ROOT };

/** TypeScript 7. `node_modules/.bin/tsc` belongs to the copy of version 6 that supplies the compiler API. */
export const TSC = join(ROOT, 'node_modules/typescript/bin/tsc');

export function assertIsolated() {
  if (needsIsolation())
    throw new Error('This test opens WebRTC: run it with `npm test` or scripts/test.mjs.');
}

/** Starts a command, by way of `launcher` if given. `output()` is all that it has printed, on both streams. */
export function startProcess(argv: string[], { cwd = ROOT, env = {}, launcher = [] } = {}) {
  const [command, ...args] = [...launcher, ...argv];
  // In a group of its own, so that whatever it starts can be ended with it.
  const detached = process.platform !== 'win32';
  const child = spawn(command, args, { cwd, detached, env: { ...process.env, ...env } });
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.setEncoding('utf8').on('data', (text) => (output += text));

  let running = true;
  const exited = once(child, 'close').then(([code, signal]) => {
    running = false;
    return { code, signal, output };
  });

  function kill(signal: NodeJS.Signals = 'SIGKILL') {
    try {
      if (running) process.kill(detached ? -child.pid! : child.pid, signal);
    } catch (error) {
      if (error.code !== 'ESRCH') throw error;
    }
    return exited;
  }
  onTestFinished(async () => void (await kill()));

  /** Waits for the output to match, and returns the match. */
  async function printed(pattern: RegExp) {
    await expect.poll(() => output).toMatch(pattern);
    return output.match(pattern);
  }

  return { child, exited, kill, printed, output: () => output };
}

/** Runs an ES module in a bare Node process. In the project's root, it imports the built `aoicast`. */
export function startScript(source: string, options?) {
  return startProcess([process.execPath, '--input-type=module', '--eval', source], options);
}

/** Runs the built `aoicast serve` or `aoicast demo` on a free port, and waits for it to print its `url`. */
export function startServer(command = 'serve', ...flags: string[]) {
  return startServerWith({}, command, ...flags);
}

/** The same, with the options of `startProcess`. */
export async function startServerWith({ env = {}, ...options }, command: string, ...flags: string[]) {
  const argv = [process.execPath, join(ROOT, 'dist/cli.js'), command, '--port', '0', ...flags];
  // With a secret of its own, it keeps no key in the user's home.
  const server = startProcess(argv, {
    ...options,
    env: { AOICAST_SECRET: 'a secret that only these tests use', ...env },
  });
  const [url] = await server.printed(/http:\/\/[\w.]+:\d+(?=\D)/);
  return { ...server, url };
}

/** An empty directory that is deleted when the test ends. */
export function createTempDirectory() {
  const directory = mkdtempSync(join(tmpdir(), 'aoicast-'));
  onTestFinished(() => rmSync(directory, { recursive: true, force: true }));
  return directory;
}
