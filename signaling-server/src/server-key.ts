import { randomBytes, scryptSync } from 'node:crypto';
import { KEY_BYTES, type Signer } from '@aoicast/core';
import { createSigner } from '@aoicast/sdk';

/** Every peer learns the public key and could test guesses at the secret against it, hence scrypt. */
export function createServerSigner(secret: string | undefined): Promise<Signer> {
  return createSigner(secret ? scryptSync(secret, 'aoicast server key', KEY_BYTES) : randomBytes(KEY_BYTES));
}
