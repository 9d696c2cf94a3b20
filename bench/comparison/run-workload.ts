/** Runs a workload on one library: its server in a process of its own, and a Chromium page for each player. */
import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Browser } from 'playwright-core';
import { bundleScript, resolvePath, withChromium } from './chromium.ts';
import { SERVER_PORT, takeCounts } from './packet-counters.ts';
import type { Log, PageApi } from './player.ts';
import { getMeasurementWindow, type Workload } from './workload.ts';

declare const pageApi: PageApi;

export interface Library {
  name: string;
  game: string;
  /** A script and its arguments. The port is added last. */
  server: [string, ...string[]];
}

/** IP bytes and packets a second. */
export interface Traffic {
  /** Sent by one player, to other players and to the server. */
  upload: number;
  packets: number;
  /** To and from the server over TCP, for one player. */
  serverBytes: number;
}

export interface RunResult extends Traffic {
  logs: Log[];
  /** To and from the server's STUN port, for one player. */
  stunBytes: number;
  /** In ms a second. The browser's is for one player. */
  browserCpu: number;
  serverCpu: number;
}

/** Time for every page to receive its parameters before the first joins. */
const START_DELAY_MS = 1000;

export async function runWorkload(library: Library, workload: Workload): Promise<RunResult> {
  const [path, ...args] = library.server;
  const server = fork(resolvePath(path), [...args, String(SERVER_PORT)], {
    env: { AOICAST_SECRET: 'a secret for the benchmark', NODE_ENV: 'production' },
    execArgv: ['--import', resolvePath('../server/probe.mjs')],
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  });
  const exited = once(server, 'exit');
  const crashed = exited.then(() => Promise.reject(new Error(`${library.name}'s server stopped`)));
  try {
    // Each prints nothing until it listens.
    await Promise.race([once(server.stdout!, 'data'), crashed]);
    const game = await bundleScript(resolvePath(library.game));
    return await withChromium(game, workload.players, async (pages, browser) => {
      const epochMs = Date.now() + START_DELAY_MS;
      const url = `http://127.0.0.1:${SERVER_PORT}`;
      const playing = pages.map((page, player) =>
        page.evaluate((args) => pageApi.play(...args), [workload, player, url, epochMs] as const),
      );
      const measuring = measureCosts(workload, epochMs, browser, server);
      const [costs] = await Promise.race([Promise.all([measuring, ...playing]), crashed]);
      const logs = await Promise.all(pages.map((page) => page.evaluate(() => pageApi.readLog())));
      return { ...costs, logs: logs.map((log) => JSON.parse(log) as Log) };
    });
  } finally {
    server.kill('SIGKILL');
    await exited;
  }
}

async function measureCosts(
  workload: Workload,
  epochMs: number,
  browser: Browser,
  server: ChildProcess,
): Promise<Omit<RunResult, 'logs'>> {
  const devtools = await browser.newBrowserCDPSession();

  async function readAt(atMs: number) {
    await sleep(epochMs + atMs - Date.now());
    const counted = { ...takeCounts(), atMs: Date.now() };
    server.send('cpu');
    const [{ cpuMs }] = (await once(server, 'message')) as [{ cpuMs: number }];
    const { processInfo } = await devtools.send('SystemInfo.getProcessInfo');
    const browserCpuMs = processInfo.reduce((sum, { cpuTime }) => sum + 1000 * cpuTime, 0);
    return { ...counted, browserCpuMs, serverCpuMs: cpuMs };
  }

  const { startMs, endMs } = getMeasurementWindow(workload);
  const start = await readAt(startMs);
  const { betweenPlayers, toServer, fromServer, toStun, fromStun, ...end } = await readAt(endMs);
  const seconds = (end.atMs - start.atMs) / 1000;
  const playerSeconds = workload.players * seconds;
  return {
    upload: (betweenPlayers.bytes + toServer.bytes + toStun.bytes) / playerSeconds,
    packets: (betweenPlayers.packets + toServer.packets + toStun.packets) / playerSeconds,
    serverBytes: (toServer.bytes + fromServer.bytes) / playerSeconds,
    stunBytes: (toStun.bytes + fromStun.bytes) / playerSeconds,
    browserCpu: (end.browserCpuMs - start.browserCpuMs) / playerSeconds,
    serverCpu: (end.serverCpuMs - start.serverCpuMs) / seconds,
  };
}
