/**
 * Most advertisements are of a peer that the receiver already tracks, and the rest are followed by a signed
 * state with the full id. So a route names its peer by a five-byte short id. It differs for each receiver: a
 * key that was brute-forced to collide with a victim's short id would confuse only one peer.
 */
import type { PeerId, Reader, Writer } from '@aoicast/base';

export type ShortId = number;

export function computeShortId(id: PeerId, receiver: PeerId): ShortId {
  let low = 0;
  let high = 0;
  for (let i = 0; i < id.length; i++) {
    const digits = (id.charCodeAt(i) << 8) | receiver.charCodeAt(i);
    low = Math.imul(low ^ (high >>> 13) ^ digits, 0x9e3779b1);
    high = Math.imul(high ^ (low >>> 15), 0x85ebca6b);
  }
  return (high >>> 8) * 0x10000 + (low >>> 16);
}

export function writeShortId(writer: Writer, shortId: ShortId): void {
  writer
    .u16(shortId)
    .u16(Math.floor(shortId / 2 ** 16))
    .u8(Math.floor(shortId / 2 ** 32));
}

export function readShortId(reader: Reader): ShortId {
  return reader.u16() + reader.u16() * 2 ** 16 + reader.u8() * 2 ** 32;
}
