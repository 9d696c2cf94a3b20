/**
 * Mocks of the cryptography: the same sizes, at a thousandth of the cost. They detect a changed message or a
 * wrong key, but anyone could forge them.
 */
import { KEY_BYTES, SIGNATURE_BYTES, type Cipher, type Identity, type Verify } from '@aoicast/core';
import { drawRandomBytes, type Random } from './random.ts';

const CIPHER_OVERHEAD_BYTES = 28;

/** FNV-1a. */
function computeChecksum(key: Uint8Array, message: Uint8Array): number {
  let hash = 0x811c9dc5;
  for (let i = 0; i < key.length; i++) hash = Math.imul(hash ^ (key[i] ?? 0), 0x01000193);
  for (let i = 0; i < message.length; i++) hash = Math.imul(hash ^ (message[i] ?? 0), 0x01000193);
  return hash;
}

function getTagByte(hash: number, index: number): number {
  return (hash >> (8 * (index % 4))) & 0xff;
}

function computeTag(key: Uint8Array, message: Uint8Array, bytes: number): Uint8Array {
  const hash = computeChecksum(key, message);
  const result = new Uint8Array(bytes);
  for (let i = 0; i < bytes; i++) result[i] = getTagByte(hash, i);
  return result;
}

function hasTag(key: Uint8Array, message: Uint8Array, claimed: Uint8Array, bytes: number): boolean {
  const hash = computeChecksum(key, message);
  return claimed.length === bytes && claimed.every((byte, i) => byte === getTagByte(hash, i));
}

function applyMask(key: Uint8Array, bytes: Uint8Array, output: Uint8Array): Uint8Array {
  for (let i = 0; i < bytes.length; i++) output[i] = (bytes[i] ?? 0) ^ (key[i % KEY_BYTES] ?? 0);
  return output;
}

function createMockCipher(key: Uint8Array): Cipher {
  return {
    seal(plaintext) {
      const ciphertext = applyMask(key, plaintext, new Uint8Array(plaintext.length + CIPHER_OVERHEAD_BYTES));
      ciphertext.set(computeTag(key, plaintext, CIPHER_OVERHEAD_BYTES), plaintext.length);
      return ciphertext;
    },
    open(ciphertext) {
      const masked = ciphertext.subarray(0, -CIPHER_OVERHEAD_BYTES);
      const plaintext = applyMask(key, masked, new Uint8Array(masked.length));
      return hasTag(key, plaintext, ciphertext.subarray(-CIPHER_OVERHEAD_BYTES), CIPHER_OVERHEAD_BYTES)
        ? plaintext
        : undefined;
    },
  };
}

export const mockVerify: Verify = (key, message, signature) =>
  Promise.resolve(hasTag(key, message, signature, SIGNATURE_BYTES));

export function createMockIdentity(random: Random): Identity {
  const signingKey = drawRandomBytes(random, KEY_BYTES);
  const encryptionKey = drawRandomBytes(random, KEY_BYTES);
  return {
    signingKey,
    encryptionKey,
    sign: (message) => Promise.resolve(computeTag(signingKey, message, SIGNATURE_BYTES)),
    deriveCipher: (remoteKey) =>
      createMockCipher(applyMask(encryptionKey, remoteKey, new Uint8Array(KEY_BYTES))),
  };
}
