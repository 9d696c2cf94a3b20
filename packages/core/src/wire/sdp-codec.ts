/**
 * Dictionary compression of session descriptions, which every relay on their route must upload. Two thirds of
 * one is the same in every browser. It is lossless for any text, so an unknown browser's is merely larger.
 */
import { DecodeError, type Reader, type Writer } from '@aoicast/base';

/** Part of the wire format. Where one starts with another, the longer comes first. */
const SDP_DICTIONARY = [
  'v=0\r\no=',
  ' IN IP4 127.0.0.1\r\ns=-\r\nt=0 0\r\na=group:BUNDLE 0',
  '\r\na=extmap-allow-mixed\r\na=msid-semantic: WMS',
  '\r\nm=application 9 UDP/DTLS/SCTP webrtc-datachannel\r\nc=IN IP4 0.0.0.0',
  '\r\na=ice-ufrag:',
  '\r\na=ice-pwd:',
  '\r\na=ice-options:trickle',
  '\r\na=fingerprint:sha-256 ',
  '\r\na=setup:actpass',
  '\r\na=setup:active',
  '\r\na=mid:0',
  '\r\na=sendrecv',
  '\r\na=sctp-port:5000\r\na=max-message-size:262144',
  '\r\na=candidate:',
  ' 1 udp ',
  ' typ host',
  ' typ srflx raddr 0.0.0.0 rport 0',
  ' generation 0 ufrag ',
  ' network-cost 999',
];
const LITERAL = SDP_DICTIONARY.length;
const FINGERPRINT = LITERAL + 1;
const FINGERPRINT_BYTES = 32;
const FINGERPRINT_PATTERN = '(?:[0-9A-F]{2}:){31}[0-9A-F]{2}';
const PARTS = new RegExp(`(${SDP_DICTIONARY.join('|').replaceAll('.', '\\.')}|${FINGERPRINT_PATTERN})`);

export function writeSdp(writer: Writer, text: string): void {
  // Splitting on a group puts what matched at the odd indices.
  text.split(PARTS).forEach((part, index) => {
    if (index % 2 === 0) return part && writer.u8(LITERAL).text(part);
    if (SDP_DICTIONARY.includes(part)) return writer.u8(SDP_DICTIONARY.indexOf(part));
    return writer.u8(FINGERPRINT).raw(Uint8Array.fromHex(part.replaceAll(':', '')));
  });
}

/** Reads to the end. */
export function readSdp(reader: Reader, maxLength: number): string {
  let text = '';
  while (!reader.isAtEnd) {
    const kind = reader.uint(FINGERPRINT);
    text += SDP_DICTIONARY[kind] ?? (kind === LITERAL ? reader.text(maxLength) : readFingerprint(reader));
    if (text.length > maxLength) throw new DecodeError('description too large');
  }
  return text;
}

function readFingerprint(reader: Reader): string {
  return reader
    .raw(FINGERPRINT_BYTES)
    .toHex()
    .toUpperCase()
    .replace(/..(?!$)/g, '$&:');
}
