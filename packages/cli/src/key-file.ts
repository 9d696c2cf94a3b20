/** Stores the server's secret in a private file, so that tickets stay valid across a restart. */
import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { AoicastError, getErrorMessage } from '@aoicast/base';
import { readOptionFile } from '@aoicast/signaling-server';
import { createPrivateFile } from './atomic-write.ts';

export function getDefaultKeyFile(): string {
  return join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'aoicast', 'server.key');
}

/** `AOICAST_SECRET` where it is set, or else what the file holds. */
export async function readSecret(path: string): Promise<string> {
  return process.env.AOICAST_SECRET ?? (await readOptionFile('--key-file', path)).trim();
}

/** Like `readSecret`, but creates the file on first use. */
export async function loadSecret(path = getDefaultKeyFile()): Promise<string> {
  if (process.env.AOICAST_SECRET === undefined && !existsSync(path)) await createKeyFile(path);
  return readSecret(path);
}

/** Of two servers that start at once, one creates the file and both read the same whole key. */
async function createKeyFile(path: string): Promise<void> {
  try {
    await mkdir(dirname(path), { recursive: true, mode: 0o700 });
    await createPrivateFile(path, `${randomBytes(32).toHex()}\n`);
  } catch (cause) {
    if (existsSync(path)) return;
    throw new AoicastError(
      'bad-option',
      `Cannot keep the server's key in ${path} (${getErrorMessage(cause)}). Set AOICAST_SECRET instead`,
      { cause },
    );
  }
}
