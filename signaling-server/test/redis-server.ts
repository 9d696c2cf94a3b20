/** A real redis-server, which `npm test` installs, and nodes on it. */
import { execFileSync } from 'node:child_process';
import { startProcess } from '../../test/harness/processes.ts';
import { createTempDirectoryWithFiles, findFreePort, SECRET, startServer } from './fixtures.ts';

export async function startRedis(port?) {
  port ??= await findFreePort();
  const flags = [
    '--bind',
    '127.0.0.1',
    '--port',
    String(port),
    '--save',
    '',
    '--dir',
    createTempDirectoryWithFiles(),
  ];
  const redis = startProcess(['redis-server', ...flags]);
  await redis.printed(/Ready to accept connections/);
  const url = `redis://127.0.0.1:${port}`;
  return {
    ...redis,
    port,
    url,
    node: (options?) => startServer({ redis: url, secret: SECRET, ...options }),
    run: (...command) => execFileSync('redis-cli', ['-p', String(port), ...command], { encoding: 'utf8' }),
  };
}
