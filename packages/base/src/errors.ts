export type ErrorCode =
  | 'bad-option'
  | 'bad-position'
  | 'bad-data'
  | 'bad-type'
  | 'bad-handler'
  | 'too-large'
  | 'queue-full'
  | 'observer'
  | 'unknown-peer'
  | 'peer-left'
  | 'timeout'
  | 'no-handler'
  | 'request-failed'
  | 'left'
  | 'aborted'
  | 'no-webrtc'
  | 'server-unreachable'
  | 'listen-failed'
  | 'bad-box'
  | 'out-of-bounds'
  | 'bounds-mismatch'
  | 'not-owner'
  | 'quota-exceeded'
  | 'unavailable'
  | 'unknown-kind'
  | 'unknown-entity'
  | RefusalCode;

/** Why a server rejects a join. */
export type RefusalCode =
  'unauthorized' | 'settings-mismatch' | 'version-mismatch' | 'world-full' | 'server-busy' | 'bad-message';

/** A failure that the caller can act on. `code` is stable; `message` names the cause and the fix. */
export class AoicastError extends Error {
  readonly code: ErrorCode;
  override readonly name = 'AoicastError';

  constructor(code: ErrorCode, message: string, options?: ErrorOptions) {
    super(message, options);
    this.code = code;
  }
}
