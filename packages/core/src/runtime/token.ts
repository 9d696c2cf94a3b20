/** The option `token`: a string, or a function that supplies a fresh one for each connection to the server. */
import { AoicastError, assertArgument, MAX_TOKEN_LENGTH } from '@aoicast/base';

export type TokenOption = string | (() => string | Promise<string>) | undefined;

export const TOKEN_CONSTRAINT = `a string of at most ${MAX_TOKEN_LENGTH} characters`;

export function isToken(value: unknown): value is string {
  return typeof value === 'string' && value.length <= MAX_TOKEN_LENGTH;
}

/** Rejects with an `AoicastError`. */
export async function resolveToken(option: TokenOption): Promise<string | undefined> {
  if (typeof option !== 'function') return option;
  let token: unknown;
  try {
    token = await option();
  } catch (cause) {
    throw new AoicastError('unauthorized', `The token function threw ${String(cause)}`, { cause });
  }
  // The error shows the length of a string, not its content, which is a credential.
  const shownValue = typeof token === 'string' ? token.length : token;
  assertArgument(
    isToken(token),
    'bad-option',
    'The result of the token function',
    TOKEN_CONSTRAINT,
    shownValue,
  );
  return token;
}
