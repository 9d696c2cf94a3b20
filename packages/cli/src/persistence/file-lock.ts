/**
 * An exclusive lock between processes. Node has no `flock`, so it is SQLite's lock on an empty database: the
 * operating system releases that when the process ends, however it ends, on POSIX and on Windows.
 */
import { statSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { DatabaseSync } from 'node:sqlite';

const SQLITE_BUSY = 5;

export class FileLock {
  readonly path: string;
  private held: { database: DatabaseSync; inode: bigint | undefined } | undefined;

  constructor(path: string) {
    this.path = path;
  }

  /** False if another process holds the lock. If the lock file was deleted since the last call, locks a new one. */
  tryAcquire(): boolean {
    if (this.isHeld()) return true;
    this.closeDatabase();
    const database = new DatabaseSync(this.path);
    const inode = this.getInode();
    try {
      // Without a journal file nothing is written, so this also works on a full disk.
      database.exec('PRAGMA journal_mode = MEMORY; BEGIN EXCLUSIVE');
    } catch (error) {
      database.close();
      if ((error as { errcode?: number }).errcode === SQLITE_BUSY) return false;
      throw error;
    }
    this.held = { database, inode };
    return true;
  }

  async release(): Promise<void> {
    const wasHeld = this.isHeld();
    // Windows cannot delete an open file. A process that locks it in between notices at its next `tryAcquire`.
    this.closeDatabase();
    // A lock file that remains blocks nobody.
    if (wasHeld) await rm(this.path).catch(() => {});
  }

  private isHeld(): boolean {
    return this.held?.inode !== undefined && this.held.inode === this.getInode();
  }

  private getInode(): bigint | undefined {
    return statSync(this.path, { bigint: true, throwIfNoEntry: false })?.ino;
  }

  private closeDatabase(): void {
    this.held?.database.close();
    this.held = undefined;
  }
}
