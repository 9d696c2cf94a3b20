import { expect, test } from 'vitest';
import { createIdentity } from './identity.ts';

const [alice, bob, eve] = await Promise.all([createIdentity(), createIdentity(), createIdentity()]);
const plaintext = Uint8Array.of(1, 2, 3);

test('only the other end can decrypt a ciphertext', () => {
  const cipher = alice.deriveCipher(bob.encryptionKey);
  const ciphertext = cipher.seal(plaintext);
  expect(ciphertext).toHaveLength(plaintext.length + 28);
  expect(cipher.seal(plaintext)).not.toEqual(ciphertext);
  expect(bob.deriveCipher(alice.encryptionKey).open(ciphertext)).toEqual(plaintext);
  expect(eve.deriveCipher(alice.encryptionKey).open(ciphertext)).toBeUndefined();
});

test('an altered or truncated ciphertext is rejected', () => {
  const cipher = alice.deriveCipher(bob.encryptionKey);
  const ciphertext = cipher.seal(plaintext);
  ciphertext.forEach((byte, i) => {
    expect(cipher.open(ciphertext.with(i, byte ^ 1))).toBeUndefined();
    expect(cipher.open(ciphertext.subarray(0, i))).toBeUndefined();
  });
});

test('a weak or malformed key gives no cipher', () => {
  expect(alice.deriveCipher(new Uint8Array(32))).toBeUndefined();
  expect(alice.deriveCipher(bob.encryptionKey.subarray(1))).toBeUndefined();
});
