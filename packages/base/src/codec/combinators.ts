/** Wire formats described once, for writing and reading alike. Reading throws `DecodeError` at anything else. */
import { DecodeError, Reader, Writer } from './bytes.ts';
import type { PeerId } from './peer-id.ts';

export interface Codec<Value> {
  write(writer: Writer, value: Value): unknown;
  read(reader: Reader): Value;
}

export type ValueOf<Of> = Of extends Codec<infer Value> ? Value : never;

type Fields = Record<string, Codec<unknown>>;
type Struct<Of extends Fields> = { [Name in keyof Of]: ValueOf<Of[Name]> };
type Union<Of extends Record<string, Fields>> = {
  [Type in keyof Of]: { type: Type } & Struct<Of[Type]>;
}[keyof Of];

/** Growing a new writer's buffer costs more than most messages do. Between calls it holds nothing. */
let spareWriter: Writer | undefined;
const MAX_SPARE_BYTES = 64 * 1024;

export function encode<Value>(codec: Codec<Value>, value: Value): Uint8Array {
  const writer = spareWriter ?? new Writer();
  spareWriter = undefined;
  codec.write(writer, value);
  if (writer.length <= MAX_SPARE_BYTES) spareWriter = writer;
  return writer.finish();
}

export function decode<Value>(codec: Codec<Value>, encoded: Uint8Array): Value {
  const reader = new Reader(encoded);
  const value = codec.read(reader);
  if (!reader.isAtEnd) throw new DecodeError('bytes left over');
  return value;
}

export const nothing: Codec<void> = { write() {}, read() {} };
export const boolean: Codec<boolean> = {
  write: (w, value) => w.u8(+value),
  read: (r) => r.oneOf([false, true]),
};
/** A whole number from 0 to 2^53. */
export const uint: Codec<number> = { write: (w, value) => w.uint(value), read: (r) => r.uint() };
/** Any finite number. */
export const float: Codec<number> = { write: (w, value) => w.f64(value), read: (r) => r.f64() };
export const peerId: Codec<PeerId> = { write: (w, value) => w.id(value), read: (r) => r.id() };

export function text(maxLength: number): Codec<string> {
  return { write: (w, value) => w.text(value), read: (r) => r.text(maxLength) };
}

/** Reads a view, which keeps the whole message alive: copy what you store. */
export function bytes(maxBytes: number): Codec<Uint8Array> {
  return { write: (w, value) => w.sized(value), read: (r) => r.sized(maxBytes) };
}

export function oneOf<const Choice>(choices: readonly Choice[]): Codec<Choice> {
  return { write: (w, value) => w.u8(choices.indexOf(value)), read: (r) => r.oneOf(choices) };
}

export function optional<Value>(codec: Codec<Value>): Codec<Value | undefined> {
  return {
    write: (w, value) => (value === undefined ? w.u8(0) : codec.write(w.u8(1), value)),
    read: (r) => (boolean.read(r) ? codec.read(r) : undefined),
  };
}

export function list<Value>(codec: Codec<Value>, maxLength: number): Codec<Value[]> {
  return {
    write(w, values) {
      w.uint(values.length);
      for (const value of values) codec.write(w, value);
    },
    read(r) {
      const values: Value[] = [];
      for (let left = r.uint(maxLength); left > 0; left--) values.push(codec.read(r));
      return values;
    },
  };
}

export function struct<Of extends Fields>(fields: Of): Codec<Struct<Of>> {
  const entries = Object.entries(fields);
  return {
    write(w, value) {
      for (const [name, codec] of entries) codec.write(w, value[name]);
    },
    read(r) {
      const value: Record<string, unknown> = {};
      for (const [name, codec] of entries) value[name] = codec.read(r);
      return value as Struct<Of>;
    },
  };
}

/** Structs told apart by `type`. Their order is their number on the wire. */
export function union<Of extends Record<string, Fields>>(cases: Of): Codec<Union<Of>> {
  const structs = Object.entries(cases).map(([type, fields]) => ({ type, codec: struct(fields) }));
  return {
    write(w, value) {
      const index = structs.findIndex(({ type }) => type === value.type);
      structs[index]?.codec.write(w.u8(index), value);
    },
    read(r) {
      const { type, codec } = r.oneOf(structs);
      const value = codec.read(r);
      value.type = type;
      return value as Union<Of>;
    },
  };
}
