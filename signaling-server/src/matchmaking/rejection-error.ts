import type { RefusalCode } from '@aoicast/base';

/** Closes a socket. The message is shown to the game's developer, so it says how to be admitted. */
export class RejectionError extends Error {
  readonly code: RefusalCode;

  constructor(code: RefusalCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}
