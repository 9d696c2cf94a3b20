/** The cryptographic interfaces that each platform implements. */

export const KEY_BYTES = 32;
export const SIGNATURE_BYTES = 64;

/** Ed25519. */
export interface Signer {
  readonly signingKey: Uint8Array;
  sign(message: Uint8Array): Promise<Uint8Array>;
}

/** Resolves to false, rather than rejecting, for a malformed key or signature. */
export type Verify = (signingKey: Uint8Array, message: Uint8Array, signature: Uint8Array) => Promise<boolean>;

/** The keys of one join. They are never stored or reused. */
export interface Identity extends Signer {
  /** X25519. */
  readonly encryptionKey: Uint8Array;
  /** Both ends derive the same cipher. Undefined when the other's key is unusable. */
  deriveCipher(encryptionKey: Uint8Array): Cipher | undefined;
}

/** ChaCha20-Poly1305 with a random nonce: the ciphertext is 28 bytes longer. */
export interface Cipher {
  seal(plaintext: Uint8Array): Uint8Array;
  /** Undefined if authentication fails. */
  open(ciphertext: Uint8Array): Uint8Array | undefined;
}
