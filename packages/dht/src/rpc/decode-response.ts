import { AoicastError, decode, DecodeError, type Codec } from '@aoicast/base';

/** A malformed response is the responder's fault, so it fails the request like any other network error. */
export function decodeResponse<Value>(codec: Codec<Value>, bytes: Uint8Array): Value {
  try {
    return decode(codec, bytes);
  } catch (cause) {
    if (!(cause instanceof DecodeError)) throw cause;
    throw new AoicastError(
      'unavailable',
      `A peer sent a malformed response (${cause.message}). Retry later.`,
      { cause },
    );
  }
}
