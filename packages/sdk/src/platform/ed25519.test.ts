import { bytesToHex, hexToBytes } from '@noble/hashes/utils.js';
import { afterEach, describe, expect, test, vi } from 'vitest';

// RFC 8032, section 7.1, test 2.
const SEED = '4ccd089b28ff96da9db6c346ec114e0f5b8a319f35aba624da8cf6ed4fb8a6fb';
const KEY = '3d4017c3e843895a92b70aa74d1b7ebc9c982ccf2ec4968cc0cd55f12af4660c';
const MESSAGE = Uint8Array.of(0x72);
const SIGNATURE =
  '92a009a9f0d4cab8720e820b5f642540a2b27b5416503f8fb3762223ebdb69da' +
  '085ac1e43e15996e458f3613d0f11d8c387b2eaeb4302aeeb00d291612bb0c00';

const getRandomValues = crypto.getRandomValues.bind(crypto);

afterEach(() => void vi.unstubAllGlobals().restoreAllMocks());

function loadWith(webCrypto) {
  vi.stubGlobal('crypto', webCrypto).resetModules();
  return import('./ed25519.ts');
}

describe.each([
  ['WebCrypto', crypto],
  ['no crypto.subtle', { getRandomValues }],
  [
    'no Ed25519 in crypto.subtle',
    { getRandomValues, subtle: { importKey: () => Promise.reject(new Error()) } },
  ],
])('with %s', (_, webCrypto) => {
  test('it signs as the RFC does', async () => {
    const signer = await (await loadWith(webCrypto)).createSigner(hexToBytes(SEED));
    expect(bytesToHex(signer.signingKey)).toBe(KEY);
    expect(bytesToHex(await signer.sign(MESSAGE))).toBe(SIGNATURE);
  });

  test('it accepts the signature, and nothing altered or malformed', async () => {
    const { verify } = await loadWith(webCrypto);
    const [key, signature] = [hexToBytes(KEY), hexToBytes(SIGNATURE)];
    expect(await verify(key, MESSAGE, signature)).toBe(true);
    expect(await verify(key, Uint8Array.of(0x73), signature)).toBe(false);
    expect(await verify(key, MESSAGE, signature.with(0, 0))).toBe(false);
    expect(await verify(key, MESSAGE, signature.subarray(1))).toBe(false);
    expect(await verify(key.subarray(1), MESSAGE, signature)).toBe(false);
  });
});

test('it uses WebCrypto where it can', async () => {
  const nativeVerify = vi.spyOn(crypto.subtle, 'verify');
  await (await loadWith(crypto)).verify(hexToBytes(KEY), MESSAGE, hexToBytes(SIGNATURE));
  expect(nativeVerify).toHaveBeenCalledOnce();
});
