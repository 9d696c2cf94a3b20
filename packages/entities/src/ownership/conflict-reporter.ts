/**
 * Reads the conflict notifications that a record holds for the local peer after a partition, and emits
 * `onConflict`.
 */
import { HandlerList } from '@aoicast/base';
import type { EntityContext } from '../entity-context.ts';
import { ignoreNetworkErrors } from '../ignore-network-errors.ts';
import { MAX_PENDING } from '../limits.ts';
import type { ReplicationReceiver } from '../replication/replication-receiver.ts';
import type { Conflict } from '../types.ts';
import type { OwnershipManager } from './ownership-manager.ts';

export class ConflictReporter {
  private readonly context: EntityContext;
  private readonly ownership: OwnershipManager;
  private readonly receiver: ReplicationReceiver;
  readonly handlers: HandlerList<[Conflict]>;
  private readonly readingIds = new Set<string>();
  /** Notifications already handled, until they expire, because dismissing one can fail. */
  private readonly reportedUntilMs = new Map<string, number>();

  constructor(context: EntityContext, ownership: OwnershipManager, receiver: ReplicationReceiver) {
    this.context = context;
    this.ownership = ownership;
    this.receiver = receiver;
    this.handlers = new HandlerList((error) => context.port.reportError(error));
  }

  /** Any peer can send this notification, so only the record's contents are trusted. */
  handleNotification(id: string): void {
    if (this.readingIds.has(id) || this.readingIds.size >= MAX_PENDING) return;
    this.readingIds.add(id);
    void ignoreNetworkErrors(this.readNotifications(id)).then(() => this.readingIds.delete(id));
  }

  private async readNotifications(id: string): Promise<void> {
    const { recordTable, localPeerId, getTimeMs } = this.context;
    const { record } = await recordTable.apply(id, { type: 'read', suspectsOwner: false });
    await this.receiver.verifyAndApplyRecord(id, record);
    for (const [key, untilMs] of this.reportedUntilMs)
      if (untilMs < getTimeMs()) this.reportedUntilMs.delete(key);
    const localNotifications =
      record?.notifications.filter(({ to, untilMs }) => to === localPeerId && untilMs >= getTimeMs()) ?? [];
    for (const { operation, sequence, untilMs } of localNotifications) {
      const key = `${operation} ${sequence}`;
      if (operation === 'ownership') this.ownership.owned.get(id)?.republish();
      else if (!this.reportedUntilMs.has(key)) this.handlers.deliver(operation, { id, operation: operation });
      this.reportedUntilMs.set(key, untilMs);
    }
    if (localNotifications.length > 0) await recordTable.apply(id, { type: 'dismissNotifications' });
  }
}
