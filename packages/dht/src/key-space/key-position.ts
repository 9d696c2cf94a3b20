/** The circular key space of 2^48 positions that peer ids and keys map to. */
import type { Codec, PeerId } from '@aoicast/base';
import { sha256 } from '@noble/hashes/sha2.js';
import { utf8ToBytes } from '@noble/hashes/utils.js';

export const KEY_SPACE_SIZE = 2 ** 48;
const POSITION_BYTES = 6;

export const position: Codec<number> = {
  write: (w, value) => w.uint(value),
  read: (r) => r.uint(KEY_SPACE_SIZE - 1),
};

/** A peer id is a prefix of a public key, so it is uniformly distributed without hashing. */
export function getPeerPosition(id: PeerId): number {
  return parseInt(id.slice(0, 2 * POSITION_BYTES), 16);
}

export function hashKey(key: string): number {
  return hashBytes(utf8ToBytes(key));
}

export function hashBytes(bytes: Uint8Array): number {
  return sha256(bytes)
    .subarray(0, POSITION_BYTES)
    .reduce((sum, byte) => 256 * sum + byte, 0);
}

export function getClockwiseDistance(from: number, to: number): number {
  return to >= from ? to - from : to - from + KEY_SPACE_SIZE;
}

export function getRingDistance(a: number, b: number): number {
  return Math.min(getClockwiseDistance(a, b), getClockwiseDistance(b, a));
}
