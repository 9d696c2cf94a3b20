/**
 * Validates the server's messages. A peer trusts its server, but a proxy or another release may answer in its
 * place.
 */
import { DecodeError, isPlainObject, PEER_ID_BYTES } from '@aoicast/base';
import { KEY_BYTES } from './keys.ts';
import type { ServerMessage } from './signaling.ts';
import { MAX_TICKET_BYTES, readTicket } from './ticket.ts';

type Validator = (value: unknown) => boolean;

/** Past the year 4000, and low enough that multiples of a time stay safe integers. */
const MAX_TIME_MS = 2 ** 46;
const PEER_ID = new RegExp(`^[0-9a-f]{${2 * PEER_ID_BYTES}}$`);

const isString = (value: unknown): value is string => typeof value === 'string';
const isId: Validator = (value) => isString(value) && PEER_ID.test(value);
const createNumberValidator =
  (max: number): Validator =>
  (value) =>
    typeof value === 'number' && value >= 0 && value <= max;
const optional =
  (validator: Validator): Validator =>
  (value) =>
    value === undefined || validator(value);
const createArrayValidator =
  (validator: Validator): Validator =>
  (value) =>
    Array.isArray(value) && value.every(validator);
const objectOf =
  (fields: Record<string, Validator>): Validator =>
  (value) =>
    isPlainObject(value) && Object.entries(fields).every(([name, validator]) => validator(value[name]));
const base64Of =
  (validator: (bytes: Uint8Array) => unknown): Validator =>
  (value) => {
    try {
      return (
        isString(value) && Boolean(validator(Uint8Array.fromBase64(value, { lastChunkHandling: 'strict' })))
      );
    } catch {
      return false;
    }
  };

const timeMs = createNumberValidator(MAX_TIME_MS);
const contacts = createArrayValidator(
  objectOf({ id: isId, within: createNumberValidator(Number.MAX_VALUE) }),
);
const credentials = objectOf({
  ticket: base64Of((bytes) => bytes.length <= MAX_TICKET_BYTES && readTicket(bytes)),
  serverKey: base64Of((bytes) => bytes.length === KEY_BYTES),
  iceServers: createArrayValidator(objectOf({ urls: (urls) => [urls].flat().every(isString) })),
});

const VALIDATORS: Record<ServerMessage['type'], Validator> = {
  challenge: objectOf({ nonce: isString }),
  welcome: objectOf({ timeMs, contacts, credentials, notices: createArrayValidator(isString) }),
  refused: objectOf({ code: isString, message: isString }),
  contacts: objectOf({ timeMs, contacts, credentials: optional(credentials) }),
  time: objectOf({ timeMs }),
  seniors: objectOf({ timeMs, seniors: createArrayValidator(createArrayValidator(isId)) }),
  signal: objectOf({ data: base64Of(() => true) }),
};

/** Unknown fields are allowed, so that a newer server may add some. */
export function readServerMessage(message: unknown): ServerMessage {
  const type = isPlainObject(message) && message.type;
  if (Object.entries(VALIDATORS).some(([name, validator]) => name === type && validator(message)))
    return message as ServerMessage;
  throw new DecodeError('invalid server message');
}
