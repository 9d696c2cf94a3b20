/** The start of a peer's signing key, in hex. Taking over an id means finding a key with those 96 bits. */
export type PeerId = string;

export const PEER_ID_BYTES = 12;

export function derivePeerId(signingKey: Uint8Array): PeerId {
  return signingKey.subarray(0, PEER_ID_BYTES).toHex();
}
