/** Recovers the calls that only an entity's backup peers have, and merges them into its record. */
import { decode, DecodeError, type PeerId } from '@aoicast/base';
import type { EntityContext } from '../entity-context.ts';
import type { RecordBackup } from '../entity-rpc.ts';
import { ignoreNetworkErrors } from '../ignore-network-errors.ts';
import { RESPONSE_TIMEOUT_MS } from '../limits.ts';
import {
  entityRecordCodec,
  getRecordVersion,
  isSameEpoch,
  type EntityRecord,
  type RecordVersion,
} from '../records/entity-record.ts';
import { verifySigner } from '../records/owner-signature.ts';

/** One honest backup has every call. A second response is awaited for this long, in case the first is dishonest. */
const SECOND_RESPONSE_WAIT_MS = 500;

/** Returns undefined unless the backup is a record of a live entity of `owner`. */
export function decodeBackup({ record: bytes }: RecordBackup, owner: PeerId): EntityRecord | undefined {
  try {
    const record = decode(entityRecordCodec, bytes);
    return record.owner === owner && !record.tombstone ? record : undefined;
  } catch (error) {
    if (error instanceof DecodeError) return undefined;
    throw error;
  }
}

/** The epoch whose backups the record names. An adopter that has not committed has named none. */
export function getLastCommittedVersion(record: EntityRecord): RecordVersion | undefined {
  return [...record.epochHistory, record].findLast(({ version }) => version > 0);
}

/** The backup's record, if its owner signed it and it is later than `last`. */
export async function verifyNewerBackup(
  last: RecordVersion,
  port: EntityContext['port'],
  id: string,
  backup: RecordBackup | undefined,
): Promise<EntityRecord | undefined> {
  const record = backup && decodeBackup(backup, last.owner);
  if (!record || !isSameEpoch(record, last) || record.version <= last.version) return undefined;
  const signer = await verifySigner(port, { domain: 'copy', id, content: backup.record }, backup.signature);
  return signer === last.owner ? record : void port.drop('bad-signature');
}

/**
 * Resolves to `claimed`, or to a new record if the backups are ahead of it. If none responds, the fault may be
 * local: the first adopter then gets undefined, and leaves the entity to the next.
 */
export async function recoverFromBackups(
  context: EntityContext,
  id: string,
  claimed: EntityRecord,
): Promise<EntityRecord | undefined> {
  const last = getLastCommittedVersion(claimed);
  if (!last || claimed.tombstone || claimed.backups.length === 0) return claimed;
  const responses = await fetchBackups(context, id, last, claimed.backups);
  if (responses.length === 0) return last === claimed.epochHistory.at(-1) ? undefined : claimed;

  const [latest] = responses.filter((record) => record !== undefined).sort((a, b) => b.version - a.version);
  if (!latest) return claimed;
  const { position, state, dedupEntries } = latest;
  const epochHistory = claimed.epochHistory.map((recordVersion) =>
    recordVersion === last ? getRecordVersion(latest) : recordVersion,
  );
  return { ...claimed, position, state, dedupEntries, epochHistory };
}

async function fetchBackups(
  { rpc, port, sleep }: EntityContext,
  id: string,
  last: RecordVersion,
  backups: readonly PeerId[],
): Promise<(EntityRecord | undefined)[]> {
  const responses: (EntityRecord | undefined)[] = [];
  await new Promise<unknown>((resolve) => {
    async function fetchFromPeer(peerId: PeerId): Promise<void> {
      const backup = await rpc.fetchBackup.sendRequest(
        peerId,
        { id, owner: last.owner },
        { timeoutMs: 2 * RESPONSE_TIMEOUT_MS },
      );
      if (responses.push(await verifyNewerBackup(last, port, id, backup)) > 1) resolve(undefined);
      else void sleep(SECOND_RESPONSE_WAIT_MS).then(resolve);
    }
    void Promise.all(backups.map((peerId) => ignoreNetworkErrors(fetchFromPeer(peerId)))).then(resolve);
  });
  return responses;
}
