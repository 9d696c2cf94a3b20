/** Stores backups of the records of neighbours' entities. */
import type { PeerId } from '@aoicast/base';
import type { EntityContext } from '../entity-context.ts';
import type { EntityRpcHandlers, RecordBackup } from '../entity-rpc.ts';
import { MAX_STORED_BACKUPS, OPERATION_TIMEOUT_MS } from '../limits.ts';
import type { RecordTable } from '../records/record-table.ts';
import { decodeBackup } from './backup-recovery.ts';

/** By then the commit has long been confirmed, or the entity adopted. */
const BACKUP_TTL_MS = 120_000;

export class BackupStore {
  private readonly getTimeMs: () => number;
  /** Keyed by owner and id, oldest first. */
  private readonly backups = new Map<string, RecordBackup & { owner: PeerId; atMs: number }>();
  private readonly countsByOwner = new Map<PeerId, number>();

  readonly handlers: Pick<EntityRpcHandlers, 'storeBackup' | 'fetchBackup'> = {
    storeBackup: (backup, from) => this.storeBackup(from.id, backup),
    fetchBackup: ({ id, owner }) => this.getBackup(id, owner),
  };

  constructor(getTimeMs: () => number) {
    this.getTimeMs = getTimeMs;
  }

  getBackup(id: string, owner: PeerId): RecordBackup | undefined {
    return this.backups.get(`${owner} ${id}`);
  }

  /** Called on leaving. A recent backup whose owner has since gone may not have an adopter yet. */
  stageForHandoff(recordTable: RecordTable, { neighbours }: EntityContext['port']): void {
    for (const backup of this.backups.values()) {
      const isNeeded =
        this.getTimeMs() - backup.atMs < OPERATION_TIMEOUT_MS &&
        neighbours.get(backup.owner)?.doubtful !== false;
      const record = isNeeded && decodeBackup(backup, backup.owner);
      if (record) recordTable.stageForHandoff(backup.id, record);
    }
  }

  private storeBackup(owner: PeerId, backup: RecordBackup): boolean {
    const atMs = this.getTimeMs();
    for (const [key, old] of this.backups) {
      if (atMs - old.atMs < BACKUP_TTL_MS) break;
      this.deleteBackup(key, old.owner);
    }
    const key = `${owner} ${backup.id}`;
    const existing = this.backups.get(key);
    if (existing && (existing.epoch - backup.epoch || existing.version - backup.version) >= 0) return true;
    if (existing) this.deleteBackup(key, owner);
    const count = this.countsByOwner.get(owner) ?? 0;
    if (count >= MAX_STORED_BACKUPS.perOwner || this.backups.size >= MAX_STORED_BACKUPS.total) return false;
    this.backups.set(key, { ...backup, owner, atMs });
    this.countsByOwner.set(owner, count + 1);
    return true;
  }

  private deleteBackup(key: string, owner: PeerId): void {
    this.backups.delete(key);
    const remainingCount = (this.countsByOwner.get(owner) ?? 1) - 1;
    if (remainingCount > 0) this.countsByOwner.set(owner, remainingCount);
    else this.countsByOwner.delete(owner);
  }
}
