/**
 * Domain separation: the bytes to sign start with the domain and the world, so that no signature is valid in
 * another.
 */
import { Writer } from '@aoicast/base';
import { PROTOCOL_VERSION } from './signaling.ts';

export type SignatureDomain =
  'join' | 'ticket' | 'signal' | 'profile' | 'event' | 'goodbye' | 'seal' | `service ${string}`;

/** Peers meet only where this is equal. */
export function createWorldKey(world: string, aoiRadius: number, version = PROTOCOL_VERSION): string {
  return JSON.stringify([version, world, aoiRadius]);
}

export function buildSigningInput(domain: SignatureDomain, worldKey: string, body: Uint8Array): Uint8Array {
  const preamble = `aoicast ${domain} ${worldKey}`;
  return new Writer(preamble.length + body.length + 2).text(preamble).raw(body).finish();
}

export function buildJoinSigningInput(
  worldKey: string,
  nonce: string,
  encryptionKey: Uint8Array,
): Uint8Array {
  return buildSigningInput('join', worldKey, new Writer().text(nonce).raw(encryptionKey).finish());
}
