/** Input validation: whatever a socket sends becomes a `ClientMessage` here, or a `RejectionError`. */
import { MAX_NAME_LENGTH, MAX_SIGNAL_BYTES, MAX_TOKEN_LENGTH, PEER_ID_BYTES } from '@aoicast/base';
import {
  KEY_BYTES,
  MAX_SERVICES,
  MAX_TICKET_BYTES,
  PROTOCOL_VERSION,
  SIGNATURE_BYTES,
  type ClientMessage,
} from '@aoicast/core';
import * as z from 'zod/mini';
import { RejectionError } from './rejection-error.ts';

const createBase64Schema = (bytes: number) =>
  z.string().check(z.maxLength(4 * Math.ceil(bytes / 3)), z.regex(/^[A-Za-z0-9+/]*={0,2}$/));

const positionFields = { x: z.number(), y: z.number(), speed: z.number().check(z.nonnegative()) };
const joinOfAnyVersion = z.object({ type: z.literal('join'), version: z.int().check(z.nonnegative()) });

const clientMessage = z.discriminatedUnion('type', [
  z.extend(joinOfAnyVersion, {
    ...positionFields,
    world: z.string().check(z.maxLength(MAX_NAME_LENGTH)),
    aoiRadius: z.number().check(z.positive()),
    signingKey: createBase64Schema(KEY_BYTES),
    encryptionKey: createBase64Schema(KEY_BYTES),
    proof: createBase64Schema(SIGNATURE_BYTES),
    token: z.optional(z.string().check(z.maxLength(MAX_TOKEN_LENGTH))),
    ticket: z.optional(createBase64Schema(MAX_TICKET_BYTES)),
  }),
  z.object({ type: z.literal('locate'), ...positionFields }),
  z.object({ type: z.literal('time') }),
  z.object({
    type: z.literal('services'),
    names: z.array(z.string().check(z.maxLength(MAX_NAME_LENGTH))).check(z.maxLength(MAX_SERVICES)),
  }),
  z.object({
    type: z.literal('signal'),
    to: z.string().check(z.length(2 * PEER_ID_BYTES)),
    data: createBase64Schema(MAX_SIGNAL_BYTES),
  }),
]);

export function readMessage(message: unknown): ClientMessage {
  const result = clientMessage.safeParse(message);
  if (result.success) return result.data;

  const version = joinOfAnyVersion.safeParse(message).data?.version ?? PROTOCOL_VERSION;
  if (version !== PROTOCOL_VERSION) {
    throw new RejectionError(
      'version-mismatch',
      `The server speaks protocol ${PROTOCOL_VERSION} and cannot read a join of protocol ${version}. ` +
        'Run the same release of aoicast on both.',
    );
  }
  throw createFieldRejection(result.error.issues[0]?.path.join('.') || 'message');
}

export function readBytes(field: string, text: string, length?: number): Uint8Array {
  try {
    const bytes = Uint8Array.fromBase64(text, { lastChunkHandling: 'strict' });
    if (bytes.length === (length ?? bytes.length)) return bytes;
  } catch {
    // Rejected below, like a wrong length.
  }
  throw createFieldRejection(field);
}

export function createFieldRejection(field: string): RejectionError {
  return new RejectionError(
    'bad-message',
    `The server got a malformed or out-of-range "${field}". Connect with the aoicast SDK of its release.`,
  );
}
