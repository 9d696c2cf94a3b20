/**
 * Ed25519. WebCrypto is some 25 times faster than JavaScript, but pages on a plain `http://` LAN
 * address do not get it, and older browsers have it without this curve.
 */
import type { Signer, Verify } from '@aoicast/core';
import { ed25519 } from '@noble/curves/ed25519.js';

const ALGORITHM = 'Ed25519';

/** RFC 8410's wrapping of a seed, the one form in which every WebCrypto takes a private key. */
const PKCS8_PREFIX = [48, 46, 2, 1, 0, 48, 5, 6, 3, 43, 101, 112, 4, 34, 4, 32];

/** The encoding of the curve's base point: a valid key with which to probe for support. */
const BASE_POINT = /* @__PURE__ */ Uint8Array.from({ length: 32 }, (_, i) => (i === 0 ? 0x58 : 0x66));

let nativeSupport: Promise<boolean> | undefined;

function isNative(): Promise<boolean> {
  return (nativeSupport ??= importSigningKey(BASE_POINT).then(
    () => true,
    () => false,
  ));
}

async function importSigningKey(signingKey: Uint8Array): Promise<CryptoKey> {
  return crypto.subtle.importKey('raw', asUnsharedBytes(signingKey), ALGORITHM, false, ['verify']);
}

/** WebCrypto's types rule out shared memory, which is never used here. */
function asUnsharedBytes(bytes: Uint8Array): Uint8Array<ArrayBuffer> {
  return bytes as Uint8Array<ArrayBuffer>;
}

export const verify: Verify = async (signingKey, message, signature) => {
  try {
    if (!(await isNative())) return ed25519.verify(signature, message, signingKey, { zip215: false });
    const key = await importSigningKey(signingKey);
    return await crypto.subtle.verify(ALGORITHM, key, asUnsharedBytes(signature), asUnsharedBytes(message));
  } catch {
    return false;
  }
};

/** The same 32-byte `seed` always gives the same key. */
export async function createSigner(seed: Uint8Array): Promise<Signer> {
  const signingKey = ed25519.getPublicKey(seed);
  if (!(await isNative())) return { signingKey, sign: async (message) => ed25519.sign(message, seed) };

  const pkcs8 = Uint8Array.of(...PKCS8_PREFIX, ...seed);
  const key = await crypto.subtle.importKey('pkcs8', pkcs8, ALGORITHM, false, ['sign']);
  return {
    signingKey,
    sign: async (message) =>
      new Uint8Array(await crypto.subtle.sign(ALGORITHM, key, asUnsharedBytes(message))),
  };
}
