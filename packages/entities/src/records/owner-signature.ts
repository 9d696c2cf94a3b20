/** An owner signs what other peers store for it, so that they cannot substitute their own data. */
import { codec, derivePeerId, type PeerId } from '@aoicast/base';
import { KEY_BYTES, readTicket, SIGNATURE_BYTES } from '@aoicast/core';
import type { Dht } from '@aoicast/dht';
import { equalBytes } from '@noble/ciphers/utils.js';
import { concatBytes } from '@noble/hashes/utils.js';
import {
  getRecordVersion,
  MAX_EPOCH_HISTORY,
  type EntityRecord,
  type RecordVersion,
} from './entity-record.ts';
import * as field from './field-codecs.ts';

type Port = Dht['port'];
type SignedFields = Pick<EntityRecord, 'kind' | 'position' | 'state'>;

const signedFieldsCodec = codec.struct({ kind: field.name, position: field.position, state: field.state });

/** The DHT signs its messages with the same key, and none of them has this prefix. */
const signingInputCodec = codec.struct({
  domain: codec.text(8),
  id: field.name,
  content: codec.bytes(Infinity),
});

export interface SigningInput {
  /** `'state'` covers the state in a record, and `'copy'` a whole backup. */
  domain: 'state' | 'copy';
  id: string;
  content: Uint8Array;
}

export function buildStateSigningInput(id: string, record: SignedFields): SigningInput {
  return { domain: 'state', id, content: codec.encode(signedFieldsCodec, record) };
}

export function hasSameSignedFields(a: SignedFields, b: SignedFields): boolean {
  return equalBytes(codec.encode(signedFieldsCodec, a), codec.encode(signedFieldsCodec, b));
}

/**
 * Returns the public key and the signature. A ticket would be longer, and invalid after the server's key
 * changes.
 */
export async function signAsOwner(port: Port, input: SigningInput): Promise<Uint8Array> {
  const signed = await port.sign(codec.encode(signingInputCodec, input));
  return concatBytes(readTicket(port.ticket()).signingKey, signed.subarray(-SIGNATURE_BYTES));
}

export async function verifySigner(
  port: Port,
  input: SigningInput,
  signature: Uint8Array,
): Promise<PeerId | undefined> {
  if (signature.length !== KEY_BYTES + SIGNATURE_BYTES) return undefined;
  const key = signature.subarray(0, KEY_BYTES);
  const signed = concatBytes(codec.encode(signingInputCodec, input), signature.subarray(KEY_BYTES));
  return (await port.verify(signed, key)) ? derivePeerId(key) : undefined;
}

/**
 * Resolves to the epoch whose owner signed a live entity's state: the current one, or an earlier one until an
 * adopter first commits. Undefined if it is neither.
 */
export async function verifyStateSigner(
  port: Port,
  id: string,
  record: EntityRecord,
): Promise<RecordVersion | undefined> {
  const { signature, epochHistory, version } = record;
  const signer = await verifySigner(port, buildStateSigningInput(id, record), signature);
  const recordVersion = (version === 0 ? [...epochHistory, record] : [record]).findLast(
    ({ owner }) => owner === signer,
  );
  if (recordVersion) return getRecordVersion(recordVersion);
  // So many successive adopters may have failed before committing that the signer has left `epochHistory`.
  const isHistoryTruncated =
    epochHistory.length === MAX_EPOCH_HISTORY &&
    [...epochHistory, record].every((each) => each.version === 0);
  if (signer && isHistoryTruncated) return { owner: signer, epoch: 0, version: 0 };
  return void port.drop('bad-signature');
}
