/** Codecs for the fields of records, index entries and messages. */
import {
  codec,
  DecodeError,
  decodePayload,
  encodePayload,
  isPlainObject,
  MAX_NAME_LENGTH,
  MAX_STATE_BYTES,
  quantizeMotion,
  type MotionState,
  type Position,
} from '@aoicast/base';
import { KEY_BYTES, readSnapshot, SIGNATURE_BYTES, writeSnapshot } from '@aoicast/core';

/** Exceeds the bytes that a payload's framing adds to its limit. */
const FRAMING_BYTES = 32;

export const name = codec.text(MAX_NAME_LENGTH);

/** A game's data is left encoded, since most peers that handle it only store it. */
export function createOpaqueCodec(maxBytes: number): codec.Codec<Uint8Array> {
  const { write, read } = codec.bytes(maxBytes + FRAMING_BYTES);
  return { write, read: (reader) => read(reader).slice() };
}

export const state = createOpaqueCodec(MAX_STATE_BYTES);

/** A public key followed by its signature: see `owner-signature.ts`. */
export const signature = createOpaqueCodec(KEY_BYTES + SIGNATURE_BYTES);

export function encodeState(value: object): Uint8Array {
  return encodePayload(value, "The entity's state", MAX_STATE_BYTES);
}

/** The state of a tombstone. */
export const EMPTY_STATE = new Uint8Array();

/** Malformed bytes decode to an empty state, which the owner could equally have sent. */
export function decodeState(bytes: Uint8Array): Record<string, unknown> {
  try {
    const { data } = decodePayload(bytes);
    return isPlainObject(data) ? data : {};
  } catch (error) {
    if (error instanceof DecodeError) return {};
    throw error;
  }
}

export const position: codec.Codec<Position> = {
  write(writer, { x, y, z, heading }) {
    optionalFloat.write(writer.f64(x).f64(y), z);
    optionalFloat.write(writer, heading);
  },
  read(reader) {
    const value: Position = { x: reader.f64(), y: reader.f64() };
    const [z, heading] = [optionalFloat.read(reader), optionalFloat.read(reader)];
    if (z !== undefined) value.z = z;
    if (heading !== undefined) value.heading = heading;
    return value;
  },
};
const optionalFloat = codec.optional(codec.float);

const NO_COUNTS = { teleportCount: 0, eventCount: 0, eventsBeforeJump: 0, stateVersion: 0 };

/** The same encoding as in a player's heartbeat. */
export const motion: codec.Codec<MotionState> = {
  write: (writer, value) =>
    writeSnapshot(writer.uint(value.startMs), { motion: value, ...NO_COUNTS }, value.startMs),
  read: (reader) => readSnapshot(reader, reader.uint()).motion,
};

export function createStationaryMotion(at: Position): MotionState {
  return quantizeMotion(0, at, { x: 0, y: 0, z: 0 });
}

export function isMoving({ exponent }: MotionState): boolean {
  return exponent !== undefined;
}
