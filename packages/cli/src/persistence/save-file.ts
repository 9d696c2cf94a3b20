/** The keeper's file on disk: it has one writer, always holds one whole save, and no other contents are lost. */
import { existsSync } from 'node:fs';
import { mkdir, readFile } from 'node:fs/promises';
import { dirname } from 'node:path';
import { AoicastError, getErrorMessage } from '@aoicast/base';
import { removeTempFiles, replaceFile, resolveWritePath } from '../atomic-write.ts';
import { FileLock } from './file-lock.ts';
import { parseSaveData, type SaveData } from './format.ts';

export class SaveFile {
  /** As the user gave it, for messages. */
  private readonly displayPath: string;
  private readonly realPath: string;
  private readonly lock: FileLock;
  /** What the file held when it was last read, written or archived. */
  private knownBytes: Buffer | undefined;
  /** The save that was last read or written. */
  private savedBytes: Buffer | undefined;
  private isClosed = false;

  private constructor(displayPath: string, realPath: string) {
    this.displayPath = displayPath;
    this.realPath = realPath;
    this.lock = new FileLock(`${realPath}.lock`);
  }

  /** Rejects if another keeper has the file open, under any path. */
  static async open(path: string): Promise<SaveFile> {
    try {
      const file = new SaveFile(path, await resolveWritePath(path));
      await file.acquireLock();
      await removeTempFiles(file.realPath);
      return file;
    } catch (cause) {
      throw createWriteError(path, cause);
    }
  }

  /** Undefined if there is nothing to lose: no file, or an empty one. */
  async read(): Promise<SaveData | undefined> {
    try {
      this.savedBytes = this.knownBytes = await this.readBytes();
      const text = new TextDecoder('utf-8', { fatal: true }).decode(this.knownBytes);
      return text.trim() === '' ? undefined : parseSaveData(text);
    } catch (cause) {
      throw new AoicastError(
        'bad-data',
        `Cannot open ${this.displayPath} as a saved world, which is JSON in UTF-8 (${getErrorMessage(cause)}). ` +
          'It was left as it is: mend it, or name another --file.',
        { cause },
      );
    }
  }

  /** Does nothing if the file already holds `contents`. What another program wrote to it is archived first. */
  async write(contents: string | Uint8Array): Promise<void> {
    const bytes = Buffer.from(contents);
    try {
      await this.acquireLock();
      const currentBytes = await this.readBytes();
      if (!currentBytes?.equals(bytes)) {
        await this.handleExternalChange(currentBytes);
        await replaceFile(this.realPath, bytes);
      }
      this.savedBytes = this.knownBytes = bytes;
    } catch (cause) {
      throw createWriteError(this.displayPath, cause);
    }
  }

  /** Writes the last save again if the file was deleted or replaced. */
  async restore(): Promise<void> {
    if (this.savedBytes) await this.write(this.savedBytes);
  }

  /** Writes a timestamped file beside the save, and returns its path. */
  async archive(contents: string | Uint8Array): Promise<string> {
    const prefix = `${this.realPath}.${new Date().toISOString().replaceAll(/[-:]|\.\d+/g, '')}`;
    let path = prefix;
    for (let suffix = 2; existsSync(path); suffix++) path = `${prefix}-${suffix}`;
    try {
      await this.acquireLock();
      await replaceFile(path, contents);
      return path;
    } catch (cause) {
      throw createWriteError(path, cause);
    }
  }

  close(): Promise<void> {
    this.isClosed = true;
    return this.lock.release();
  }

  private async acquireLock(): Promise<void> {
    if (this.isClosed) throw new Error('the keeper has stopped');
    await mkdir(dirname(this.realPath), { recursive: true });
    if (this.lock.tryAcquire()) return;
    throw new AoicastError(
      'bad-option',
      `Another keeper is using ${this.displayPath} (it has locked ${this.lock.path}). Stop it, or name another --file.`,
    );
  }

  private async handleExternalChange(currentBytes: Buffer | undefined): Promise<void> {
    if (!currentBytes?.length) {
      if (this.knownBytes?.length)
        console.error(`${this.displayPath} was deleted or emptied. Writing it again.`);
    } else if (!this.knownBytes?.equals(currentBytes)) {
      const path = await this.archive(currentBytes);
      console.error(
        `Another program changed ${this.displayPath}. Writing it again; that version is kept as ${path}`,
      );
    }
    this.knownBytes = currentBytes;
  }

  private async readBytes(): Promise<Buffer | undefined> {
    try {
      return await readFile(this.realPath);
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code === 'ENOENT') return undefined;
      throw error;
    }
  }
}

function createWriteError(path: string, cause: unknown): AoicastError {
  if (cause instanceof AoicastError) return cause;
  const { code } = cause as NodeJS.ErrnoException;
  // Without the temporary file's random name, a repeated failure has the same message and is logged once.
  const reason = getErrorMessage(cause).replaceAll(/\.[0-9a-f]{12}\.tmp/g, '');
  const remedy =
    code === 'ENOSPC' || code === 'EDQUOT'
      ? ' Free some disk space: a save needs room for a second copy.'
      : '';
  return new AoicastError('bad-option', `Cannot write ${path} (${reason}).${remedy}`, { cause });
}
