/** Writes through a synced temporary file, so that a crash or a full disk leaves the previous contents intact. */
import { randomBytes } from 'node:crypto';
import { statSync } from 'node:fs';
import { link, mkdir, open, readdir, readlink, realpath, rename, rm } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';

const TEMP_SUFFIX = /\.[0-9a-f]{12}\.tmp$/;

/** Keeps the mode of the file that it replaces and, as root, its owner. A symbolic link is not followed. */
export async function replaceFile(path: string, contents: string | Uint8Array): Promise<void> {
  await writeThroughTempFile(path, contents, rename, statSync(path, { throwIfNoEntry: false }));
}

/** Rejects with EEXIST if the file exists. Only its owner can read it. */
export async function createPrivateFile(path: string, contents: string): Promise<void> {
  await writeThroughTempFile(path, contents, link, { mode: 0o600 });
}

/** Deletes what a killed writer left beside `path`. The caller must be the only writer. */
export async function removeTempFiles(path: string): Promise<void> {
  for (const name of await readdir(dirname(path))) {
    if (TEMP_SUFFIX.test(name) && name.replace(TEMP_SUFFIX, '') === basename(path))
      await rm(join(dirname(path), name), { force: true });
  }
}

/** Like `realpath`, for a file that may not exist yet. Creates its directory. */
export async function resolveWritePath(path: string): Promise<string> {
  const stats = statSync(path, { throwIfNoEntry: false });
  // A rename would replace a device or a pipe, not write to it.
  if (stats && !stats.isFile()) throw new Error(`${path} is not a regular file`);
  if (stats) return realpath(path);
  await mkdir(dirname(path), { recursive: true });
  const directory = await realpath(dirname(path));
  const linkTarget = await readlink(path).catch(() => undefined);
  return linkTarget ? resolveWritePath(resolve(directory, linkTarget)) : join(directory, basename(path));
}

async function writeThroughTempFile(
  path: string,
  contents: string | Uint8Array,
  publish: (tempPath: string, path: string) => Promise<void>,
  permissions: { mode: number; uid?: number; gid?: number } | undefined,
): Promise<void> {
  const tempPath = `${path}.${randomBytes(6).toString('hex')}.tmp`;
  try {
    const handle = await open(tempPath, 'wx', permissions?.mode);
    try {
      if (permissions) {
        // File systems without POSIX permissions refuse both, and only root may change the owner.
        await handle.chown(permissions.uid ?? -1, permissions.gid ?? -1).catch(() => {});
        await handle.chmod(permissions.mode).catch(() => {});
      }
      // Unlike `write`, this continues after a short write, and so reports ENOSPC.
      await handle.writeFile(contents);
      await handle.sync();
    } finally {
      await handle.close();
    }
    await publish(tempPath, path);
  } finally {
    await rm(tempPath, { force: true });
  }
}
