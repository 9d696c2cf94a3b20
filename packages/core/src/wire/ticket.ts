/**
 * The server's signed statement that these keys are admitted to a world, and for which user. Peers verify each
 * other's.
 */
import { MAX_USER_LENGTH, Reader, Writer } from '@aoicast/base';
import { concatBytes } from '@noble/hashes/utils.js';
import { KEY_BYTES, SIGNATURE_BYTES, type Signer } from './keys.ts';
import { buildSigningInput } from './signing-input.ts';

export const MAX_TICKET_BYTES = 1024;

export interface Ticket {
  signingKey: Uint8Array;
  encryptionKey: Uint8Array;
  /** On the server's clock. Encoded in whole seconds. */
  expiresAtMs: number;
  user: string | undefined;
}

export async function issueTicket(ticket: Ticket, worldKey: string, server: Signer): Promise<Uint8Array> {
  const body = new Writer()
    .raw(ticket.signingKey)
    .raw(ticket.encryptionKey)
    .uint(Math.ceil(ticket.expiresAtMs / 1000))
    .text(ticket.user ?? '')
    .finish();
  return concatBytes(body, await server.sign(buildSigningInput('ticket', worldKey, body)));
}

/** Does not check the signature. */
export function readTicket(bytes: Uint8Array): Ticket {
  const reader = new Reader(bytes.subarray(0, -SIGNATURE_BYTES));
  return {
    signingKey: reader.raw(KEY_BYTES),
    encryptionKey: reader.raw(KEY_BYTES),
    expiresAtMs: reader.uint() * 1000,
    user: reader.text(MAX_USER_LENGTH) || undefined,
  };
}
