/** The servers under test: each in a process of its own, on loopback, started as its users start it. */
import { execFileSync, fork } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';

export const PEERJS = 'peer@1.0.2';
const ROOT = fileURLToPath(new URL('../..', import.meta.url));

export interface Usage {
  rss: number;
  peakRss: number;
  heapUsed: number;
  cpuMs: number;
}

export interface ServerProcess {
  url: string;
  port: number;
  /** `'memory'` collects garbage first. */
  read(what: 'memory' | 'cpu'): Promise<Usage>;
  stop(): Promise<unknown>;
}

/** With every limit at its default. */
export function startAoicast(): Promise<ServerProcess> {
  return startServerProcess(join(ROOT, 'dist/cli.js'), ['serve'], {
    AOICAST_SECRET: 'a secret for the benchmark',
  });
}

export function startPeerJs(): Promise<ServerProcess> {
  const prefix = join(ROOT, 'node_modules/.cache', PEERJS);
  const bin = join(prefix, 'node_modules/peer/dist/bin/peerjs.js');
  if (!existsSync(bin)) {
    execFileSync('npm', [
      'install',
      '--prefix',
      prefix,
      '--ignore-scripts',
      '--no-audit',
      '--no-fund',
      PEERJS,
    ]);
  }
  return startServerProcess(bin, ['--concurrent_limit', '100000', '--alive_timeout', '600000'], {});
}

async function startServerProcess(
  script: string,
  args: string[],
  env: NodeJS.ProcessEnv,
): Promise<ServerProcess> {
  const port = await findFreePort();
  const child = fork(script, [...args, '--host', '127.0.0.1', '--port', String(port)], {
    env,
    execArgv: ['--expose-gc', '--import', new URL('probe.mjs', import.meta.url).href],
    stdio: ['ignore', 'pipe', 'inherit', 'ipc'],
  });
  const handleCrash = (code: number | null) => {
    throw new Error(`${script} ended during the benchmark, with code ${code}`);
  };
  child.once('exit', handleCrash);
  // Both print nothing until they listen.
  await once(child.stdout!, 'data');
  child.stdout!.resume();

  return {
    url: `http://127.0.0.1:${port}`,
    port,
    async read(what) {
      child.send(what);
      return (await once(child, 'message'))[0] as Usage;
    },
    stop() {
      child.off('exit', handleCrash).kill('SIGKILL');
      return once(child, 'exit');
    },
  };
}

async function findFreePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
