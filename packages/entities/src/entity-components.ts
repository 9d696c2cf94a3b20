/** The composition root: wires one peer's entity components to its world's DHT. */
import { TimerQueue } from '@aoicast/base';
import { getOrOpenQuadtrees } from '@aoicast/spatial';
import { CommandClient } from './commands/command-client.ts';
import type { EntityContext } from './entity-context.ts';
import { defineEntityRpc, type EntityRpc } from './entity-rpc.ts';
import { InterestManager } from './interest/interest-manager.ts';
import { openPlayerIndex } from './interest/player-index.ts';
import { BackupStore } from './ownership/backup-store.ts';
import { ConflictReporter } from './ownership/conflict-reporter.ts';
import { MigrationManager } from './ownership/migration-manager.ts';
import { OwnerFailureDetector } from './ownership/owner-failure-detector.ts';
import { OwnershipManager } from './ownership/ownership-manager.ts';
import { estimateDelays } from './ownership/placement.ts';
import { openRegionIndex } from './records/record-table.ts';
import { ReplicationReceiver } from './replication/replication-receiver.ts';
import type { AnyWorld } from './types.ts';
import type { EntitiesConfig } from './validation.ts';

export interface EntityComponents {
  context: EntityContext;
  ownership: OwnershipManager;
  receiver: ReplicationReceiver;
  interestManager: InterestManager;
  commandClient: CommandClient;
  conflicts: ConflictReporter;
}

export function createEntityComponents(
  world: AnyWorld,
  { bounds, kinds, findable, migrate }: EntitiesConfig,
): EntityComponents {
  const quadtrees = getOrOpenQuadtrees(world);
  const dht = quadtrees.dht;
  const getTimeMs = (): number => Math.round(world.now());
  const backupStore = new BackupStore(getTimeMs);
  const rpc: EntityRpc = defineEntityRpc(dht, {
    entityUpdates: (updates, from) =>
      interestManager.buildInterestUpdate(
        updates.filter((update) => !receiver.receiveUpdate(from.id, update)).map(({ id }) => id),
      ),
    interestUpdate: (interestUpdate, from) => ownership.sender.handleInterestUpdate(from.id, interestUpdate),
    describeEntities: (ids) => ownership.describeEntities(ids),
    locatePlayer: () => (interestManager.isFindable ? world.position : undefined),
    executeCommands: (batch, from) => ownership.executeBatch(batch, from),
    probeCapacity: (kind) => migration.getCapacityStatus(kind),
    getDelays: (peerIds) => estimateDelays(peerIds, dht.port),
    adopt: (offer) => ownership.adopt(offer),
    transferOwnership: (id, from) => ownership.transferOwnership(id, from.id),
    probeOwner: (ids) => ownership.handleOwnerProbe(ids),
    notifyConflict: (id) => conflicts.handleNotification(id),
    ...backupStore.handlers,
  });
  const { recordTable } = new OwnerFailureDetector(dht, rpc, getTimeMs);
  const regions = openRegionIndex(quadtrees, recordTable, bounds, world.aoiRadius);
  const players = openPlayerIndex(quadtrees, bounds, world.aoiRadius);

  let boundsAgreement: Promise<unknown> | undefined;
  const timerQueue = new TimerQueue();
  const context: EntityContext = {
    ...{ localPeerId: world.id, world, port: dht.port, aoiRadius: world.aoiRadius },
    ...{ bounds, kinds, rpc, recordTable, regions, players, getTimeMs },
    getReplicaCount: () => dht.replicaCount,
    sleep: (delayMs) => timerQueue.waitUntil(getTimeMs() + delayMs),
    async agreeOnBounds() {
      await (boundsAgreement ??= regions
        .query({ min: bounds.min, max: bounds.min })
        .catch((error: unknown) => {
          boundsAgreement = undefined;
          throw error;
        }));
    },
  };

  const ownership = new OwnershipManager(context);
  const migration = new MigrationManager(context, ownership, migrate);
  const receiver: ReplicationReceiver = new ReplicationReceiver(context, {
    sendInterestUpdate: (owner, missing) => interestManager.sendInterestUpdate(owner, missing),
    reconcileRecord: (id, record) => ownership.reconcileRecord(id, record),
  });
  const interestManager = new InterestManager(context, receiver, ownership.sender, findable);
  const commands = new CommandClient(context, receiver, (id) => ownership.owned.has(id));
  const conflicts = new ConflictReporter(context, ownership, receiver);

  dht.addHooks({
    tick() {
      const nowMs = getTimeMs();
      for (const component of [interestManager, ownership, migration, receiver]) component.tick(nowMs);
      timerQueue.runDue(nowMs);
    },
    async leave() {
      await Promise.all([migration.leave(), interestManager.leave()]);
    },
    beforeHandoff() {
      ownership.stageBackupsForHandoff();
      backupStore.stageForHandoff(recordTable, dht.port);
    },
    onClose() {
      for (const entity of ownership.owned.values()) entity.stopOwning();
      receiver.close();
      timerQueue.close();
    },
  });
  return { context, ownership, receiver, interestManager, commandClient: commands, conflicts };
}
