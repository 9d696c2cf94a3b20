/** A peer's keys: Ed25519 to sign, and X25519 to agree a ChaCha20-Poly1305 key with one other peer. */
import { KEY_BYTES, type Cipher, type Identity } from '@aoicast/core';
import { chacha20poly1305 } from '@noble/ciphers/chacha.js';
import { managedNonce } from '@noble/ciphers/utils.js';
import { x25519 } from '@noble/curves/ed25519.js';
import { sha256 } from '@noble/hashes/sha2.js';
import { concatBytes, randomBytes } from '@noble/hashes/utils.js';
import { createSigner } from './ed25519.ts';

export async function createIdentity(): Promise<Identity> {
  const { secretKey, publicKey } = x25519.keygen();
  return {
    ...(await createSigner(randomBytes(KEY_BYTES))),
    encryptionKey: publicKey,
    deriveCipher: (otherKey) =>
      tryCrypto(() => {
        // RFC 7748, section 6.1: the shared secret is hashed together with both public keys.
        const bothKeys = [publicKey, otherKey].sort(compareKeys);
        return createCipher(sha256(concatBytes(x25519.getSharedSecret(secretKey, otherKey), ...bothKeys)));
      }),
  };
}

function createCipher(key: Uint8Array): Cipher {
  const withRandomNonce = managedNonce(chacha20poly1305);
  return {
    seal: (plaintext) => withRandomNonce(key).encrypt(plaintext),
    open: (ciphertext) => tryCrypto(() => withRandomNonce(key).decrypt(ciphertext)),
  };
}

function compareKeys(a: Uint8Array, b: Uint8Array): number {
  return a.reduce((order, byte, i) => order || byte - (b[i] ?? 0), 0);
}

/**
 * The libraries throw on a weak key or a forged message. Either is a remote peer's failure, so it gives
 * undefined.
 */
function tryCrypto<Result>(operation: () => Result): Result | undefined {
  try {
    return operation();
  } catch {
    return undefined;
  }
}
