/** The limits that callers meet. Each is refused at the sender and checked again at the receiver. */
export const MAX_STATE_BYTES = 4 * 1024;
export const MAX_EVENT_BYTES = 16 * 1024;
export const MAX_MESSAGE_BYTES = 16 * 1024 * 1024;
export const MAX_NESTING = 32;
export const MAX_COORDINATE_RADII = 1_000_000;
/** Of a world, an event type or a request type, in UTF-16 code units. */
export const MAX_NAME_LENGTH = 128;
export const MAX_USER_LENGTH = 256;
export const MAX_TOKEN_LENGTH = 8 * 1024;
/** A signed offer with its ticket. A real one is about 1 kB. */
export const MAX_SIGNAL_BYTES = 8 * 1024;
