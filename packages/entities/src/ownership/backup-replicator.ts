/**
 * Lets a call complete after one round trip, while its commit is still being replicated along the ring. The
 * record names seven of the owner's neighbours as *backups*. A change is durable once all of them have it, so
 * an adopter needs a response from only one.
 */
import { encode, type PeerId } from '@aoicast/base';
import type { EntityContext } from '../entity-context.ts';
import { ignoreNetworkErrors } from '../ignore-network-errors.ts';
import { MAX_BACKUP_BYTES, RESPONSE_TIMEOUT_MS } from '../limits.ts';
import { entityRecordCodec, type EntityRecord } from '../records/entity-record.ts';
import { buildStateSigningInput, signAsOwner } from '../records/owner-signature.ts';
import { BackupSelector } from './backup-selector.ts';

/** The ring spreads the cost of replication, but the owner pays for every backup. Above this load it sends none. */
const MAX_LOAD = 0.8;
/** Enough to outlast two adoptions. */
const MAX_REPORT_ATTEMPTS = 15;

/** What the backup replicator needs of an owned entity. */
export interface BackedUpEntity {
  readonly id: string;
  readonly executor: { readonly awaitedVersion: number };
  readonly hasLease: boolean;
  readonly canRespondFromBackups: boolean;
  readonly confirmedVersion: number;
  buildCurrentRecord(): EntityRecord;
  runPending(): void;
}

export class BackupReplicator {
  private readonly context: EntityContext;
  private readonly entity: BackedUpEntity;
  private readonly backupSelector: BackupSelector;
  /** The latest record that every backup stored while the lease was valid. */
  record: EntityRecord | undefined;
  /** The last confirmed commit and all later ones. An adopter may find any of them. */
  private commits: Pick<EntityRecord, 'version' | 'backups'>[] = [];
  private attemptedVersion = -1;
  private isBusy = false;

  constructor(context: EntityContext, entity: BackedUpEntity, backupSelector: BackupSelector) {
    this.context = context;
    this.entity = entity;
    this.backupSelector = backupSelector;
  }

  get version(): number {
    return this.record?.version ?? -1;
  }

  /** Whether the last change made by a call has been backed up, or is being. */
  get isBackupCurrentOrPending(): boolean {
    return this.isBusy || this.version >= this.entity.executor.awaitedVersion;
  }

  /** Returns the backups to name in the commit of `version`. */
  selectForCommit(version: number, needsBackups: boolean): PeerId[] {
    const backups = needsBackups ? this.backupSelector.selectBackups() : [];
    // Nothing is backed up until a later commit is confirmed, so the list need not grow during a long
    // partition.
    if (!this.entity.hasLease) this.commits = [];
    this.commits.push({ version, backups });
    return backups;
  }

  handleCommitConfirmed(version: number): void {
    this.commits = this.commits.filter((commit) => commit.version >= version);
  }

  runPending(): void {
    const { entity, commits } = this;
    const { awaitedVersion } = entity.executor;
    if (this.isBusy || awaitedVersion <= Math.max(this.attemptedVersion, entity.confirmedVersion)) return;
    const hasNamedBackups =
      commits[0]?.version === entity.confirmedVersion && commits.every(({ backups }) => backups.length > 0);
    if (!hasNamedBackups || !entity.canRespondFromBackups || this.context.port.load > MAX_LOAD) return;
    const backups = [...new Set(commits.flatMap((commit) => commit.backups))];
    if (!backups.some((peerId) => this.backupSelector.isExcluded(peerId))) void this.sendBackups(backups);
  }

  /**
   * Called after ownership is revoked. Submits the last backed-up record, so that callers whose commands the
   * new owner did not recover get `onConflict`.
   */
  async reportLostCalls(): Promise<void> {
    const { record, entity, context } = this;
    if (!record || record.version <= entity.confirmedVersion) return;
    for (
      let attemptCount = 0;
      attemptCount < MAX_REPORT_ATTEMPTS;
      attemptCount++, await context.sleep(RESPONSE_TIMEOUT_MS)
    )
      if (
        (await ignoreNetworkErrors(context.recordTable.apply(entity.id, { type: 'reportLostCalls', record })))
          ?.isAccepted
      )
        return;
  }

  private async sendBackups(backups: PeerId[]): Promise<void> {
    const { entity } = this;
    const { id } = entity;
    const { port, rpc } = this.context;
    const unsigned = entity.buildCurrentRecord();
    this.isBusy = true;
    this.attemptedVersion = unsigned.version;
    const record = { ...unsigned, signature: await signAsOwner(port, buildStateSigningInput(id, unsigned)) };
    const content = encode(entityRecordCodec, record);
    const signature = await signAsOwner(port, { domain: 'copy', id, content });
    const backup = { id, epoch: record.epoch, version: record.version, record: content, signature };
    const sendToPeer = async (peerId: PeerId): Promise<boolean> => {
      const isStored = await ignoreNetworkErrors(
        rpc.storeBackup.sendRequest(peerId, backup, { timeoutMs: RESPONSE_TIMEOUT_MS }),
      );
      if (!isStored) this.backupSelector.excludePeer(peerId);
      return isStored === true;
    };
    const isBackedUp =
      content.length <= MAX_BACKUP_BYTES && (await Promise.all(backups.map(sendToPeer))).every(Boolean);
    this.isBusy = false;
    // After the lease has expired, an adopter may have queried a backup before this record reached it.
    if (isBackedUp && entity.canRespondFromBackups) this.record = record;
    entity.runPending();
  }
}
