/** The operator's admission control: a JWT, the `authorize` hook, or both in that order. */
import { MAX_USER_LENGTH } from '@aoicast/base';
import { RejectionError } from '../matchmaking/rejection-error.ts';
import type { Authorize, JoinRequest } from '../options.ts';
import type { Settings } from '../settings.ts';
import { createTokenVerifier, isUser } from './jwt.ts';

/** Resolves to the verified user, if there is one. */
export type Admit = (request: Omit<JoinRequest, 'user'>) => Promise<string | undefined>;

/** Undefined where anyone may join. */
export async function createAdmission({ jwt, authorize }: Settings): Promise<Admit | undefined> {
  if (!jwt && !authorize) return undefined;
  const verifyToken = jwt && (await createTokenVerifier(jwt));
  return async (request) => {
    const user = await verifyToken?.(request.token, request.world);
    return authorize ? callAuthorize(authorize, { ...request, user }) : user;
  };
}

async function callAuthorize(authorize: Authorize, request: JoinRequest): Promise<string | undefined> {
  let result;
  try {
    result = await authorize(request);
  } catch (error) {
    // This is logged, and an error about a token often quotes the token.
    const text = String(error instanceof Error ? error.stack : error);
    // eslint-disable-next-line preserve-caught-error
    throw new Error(`authorize threw ${request.token ? text.replaceAll(request.token, '[token]') : text}`);
  }
  if (result === true) return request.user;
  if (!result)
    throw new RejectionError(
      'unauthorized',
      'The server did not admit this player. Check the "token" option.',
    );
  if (isUser(result.user)) return result.user;
  throw new Error(`authorize must return a boolean or { user }, with 1 to ${MAX_USER_LENGTH} characters`);
}
