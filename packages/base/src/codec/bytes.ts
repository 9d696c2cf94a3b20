/** The wire's primitives. A `Reader` throws `DecodeError` rather than read past its end or yield `NaN`. */

import { PEER_ID_BYTES, type PeerId } from './peer-id.ts';
import { decodeUtf8, encodeUtf8 } from './utf8.ts';

export class DecodeError extends Error {
  readonly reason: 'malformed' | 'wrong-version';

  constructor(message: string, reason: 'malformed' | 'wrong-version' = 'malformed') {
    super(message);
    this.reason = reason;
  }
}

const floatView = new DataView(new ArrayBuffer(8));

const HEX_DIGITS = '0123456789abcdef';
const idCodes: number[] = [];

function parseHexDigit(code: number): number {
  return code < 0x61 ? code - 0x30 : code - 0x61 + 10;
}

export class Writer {
  length = 0;
  private buffer: Uint8Array;

  constructor(capacity = 64) {
    this.buffer = new Uint8Array(capacity);
  }

  u8(value: number): this {
    this.reserve(1);
    this.buffer[this.length++] = value;
    return this;
  }

  /** The low 16 bits of any safe integer. */
  u16(value: number): this {
    return this.u8(value & 0xff).u8((value >> 8) & 0xff);
  }

  /** LEB128, up to 2^53. */
  uint(value: number): this {
    for (; value > 0x7f; value = Math.floor(value / 0x80)) this.u8((value & 0x7f) | 0x80);
    return this.u8(value);
  }

  /** Zigzag, up to ±2^52. */
  int(value: number): this {
    return this.uint(value < 0 ? -2 * value - 1 : 2 * value);
  }

  f64(value: number): this {
    floatView.setFloat64(0, value, true);
    for (let i = 0; i < 8; i++) this.u8(floatView.getUint8(i));
    return this;
  }

  raw(bytes: Uint8Array): this {
    this.reserve(bytes.length);
    this.buffer.set(bytes, this.length);
    this.length += bytes.length;
    return this;
  }

  sized(bytes: Uint8Array): this {
    return this.uint(bytes.length).raw(bytes);
  }

  text(value: string): this {
    return this.sized(encodeUtf8(value));
  }

  /** Converts directly between hex and the buffer, with no intermediate array, since ids are on the hot path. */
  id(id: PeerId): this {
    for (let i = 0; i < 2 * PEER_ID_BYTES; i += 2)
      this.u8(16 * parseHexDigit(id.charCodeAt(i)) + parseHexDigit(id.charCodeAt(i + 1)));
    return this;
  }

  /** Moves everything out of `other`. */
  drain(other: Writer): this {
    for (let i = 0; i < other.length; i++) this.u8(other.buffer[i] ?? 0);
    other.length = 0;
    return this;
  }

  /** Returns a copy of what was written, and resets the writer. */
  finish(): Uint8Array {
    const bytes = this.buffer.slice(0, this.length);
    this.length = 0;
    return bytes;
  }

  private reserve(count: number): void {
    if (this.length + count <= this.buffer.length) return;
    const grown = new Uint8Array(Math.max(2 * this.buffer.length, this.length + count));
    grown.set(this.buffer);
    this.buffer = grown;
  }
}

export class Reader {
  readonly bytes: Uint8Array;
  offset = 0;

  constructor(bytes: Uint8Array) {
    this.bytes = bytes;
  }

  get isAtEnd(): boolean {
    return this.offset >= this.bytes.length;
  }

  u8(): number {
    const value = this.bytes[this.offset++];
    if (value === undefined) throw new DecodeError('truncated');
    return value;
  }

  u16(): number {
    return this.u8() | (this.u8() << 8);
  }

  uint(max = Number.MAX_SAFE_INTEGER): number {
    let value = 0;
    for (let scale = 1; scale <= 2 ** 49; scale *= 0x80) {
      const byte = this.u8();
      value += (byte & 0x7f) * scale;
      if (value > max) break;
      if (byte < 0x80) return value;
    }
    throw new DecodeError('integer out of range');
  }

  int(): number {
    const zigzag = this.uint();
    return zigzag % 2 === 1 ? -(zigzag + 1) / 2 : zigzag / 2;
  }

  f64(): number {
    for (let i = 0; i < 8; i++) floatView.setUint8(i, this.u8());
    const value = floatView.getFloat64(0, true);
    if (!Number.isFinite(value)) throw new DecodeError('number not finite');
    return value;
  }

  /** One byte, as an index into `choices`. */
  oneOf<Choice>(choices: readonly Choice[]): Choice {
    const choice = choices[this.u8()];
    if (choice === undefined) throw new DecodeError('unknown kind');
    return choice;
  }

  /** A view, not a copy. */
  raw(count: number): Uint8Array {
    if (count < 0 || this.offset + count > this.bytes.length) throw new DecodeError('truncated');
    return this.bytes.subarray(this.offset, (this.offset += count));
  }

  /** All remaining bytes, except the last `trailerBytes`. */
  rest(trailerBytes = 0): Uint8Array {
    return this.raw(this.bytes.length - this.offset - trailerBytes);
  }

  sized(maxBytes: number): Uint8Array {
    return this.raw(this.uint(maxBytes));
  }

  /** `maxLength` is in UTF-16 code units, each of which takes up to three bytes. */
  text(maxLength: number): string {
    return decodeUtf8(this.sized(3 * maxLength));
  }

  id(): PeerId {
    for (let i = 0; i < 2 * PEER_ID_BYTES; i += 2) {
      const byte = this.u8();
      idCodes[i] = HEX_DIGITS.charCodeAt(byte >> 4);
      idCodes[i + 1] = HEX_DIGITS.charCodeAt(byte & 15);
    }
    return String.fromCharCode(...idCodes);
  }
}
