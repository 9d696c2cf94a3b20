/** Admission by JSON Web Token. The reason for a failure depends on the token alone. */
import { getErrorMessage, MAX_USER_LENGTH } from '@aoicast/base';
import { createLocalJWKSet, createRemoteJWKSet, errors, jwtVerify, type JWTVerifyGetKey } from 'jose';
import { isLoopback } from '../http/client-address.ts';
import { RejectionError } from '../matchmaking/rejection-error.ts';
import { OptionError, readOptionFile } from '../option-error.ts';
import type { JwtOptions } from '../options.ts';

/** Between the issuer's clock and the server's. */
const CLOCK_TOLERANCE_SECONDS = 5;
const SHARED_SECRET_ALGORITHMS = ['HS256', 'HS384', 'HS512'];

/** Resolves to the user, or rejects with a `RejectionError`. */
export type VerifyToken = (token: string | undefined, world: string) => Promise<string>;

export async function createTokenVerifier({
  secret,
  jwks,
  issuer,
  audience,
}: JwtOptions): Promise<VerifyToken> {
  const sharedKey = new TextEncoder().encode(secret);
  const getKey: JWTVerifyGetKey = jwks ? await openKeySet(jwks) : () => sharedKey;
  const verifyOptions = {
    issuer,
    audience,
    algorithms: jwks ? undefined : SHARED_SECRET_ALGORITHMS,
    requiredClaims: ['exp', 'sub', 'world'],
    clockTolerance: CLOCK_TOLERANCE_SECONDS,
  };

  return async (token, world) => {
    if (!token)
      throw new RejectionError(
        'unauthorized',
        'This server admits only with a token. Pass the "token" option.',
      );
    const { payload } = await jwtVerify(token, getKey, verifyOptions).catch((error: unknown) => {
      throw error instanceof RejectionError ? error : createTokenRejection(describeTokenError(error));
    });
    if (![payload.world].flat().includes(world)) throw createTokenRejection('is for another world');
    if (!isUser(payload.sub))
      throw createTokenRejection(`needs a "sub" claim of 1 to ${MAX_USER_LENGTH} characters`);
    return payload.sub;
  };
}

export function isUser(user: unknown): user is string {
  return typeof user === 'string' && user !== '' && user.length <= MAX_USER_LENGTH;
}

function createTokenRejection(reason: string): RejectionError {
  return new RejectionError('unauthorized', `The token ${reason}. Get a new one from the game's own server.`);
}

function describeTokenError(error: unknown): string {
  if (error instanceof errors.JWTExpired) return 'has expired';
  if (error instanceof errors.JWTClaimValidationFailed)
    return `has a missing or wrong "${error.claim}" claim`;
  if (error instanceof errors.JWKSMultipleMatchingKeys)
    return 'needs a "kid" header to say which key signed it';
  return 'is not a JWT signed with a key that this server trusts';
}

async function openKeySet(source: string): Promise<JWTVerifyGetKey> {
  if (/^https?:/i.test(source)) return openRemoteKeySet(source);
  const text = await readOptionFile('jwt.jwks', source);
  try {
    const set = JSON.parse(text) as Parameters<typeof createLocalJWKSet>[0];
    if (set.keys.length > 0 && set.keys.every((key) => key.kty && !key.d && !key.k))
      return createLocalJWKSet(set);
  } catch {
    // The parser's message would quote the file, which may be a private key given by mistake.
  }
  throw new OptionError('jwt.jwks', 'must be a UTF-8 JSON file of public keys: { "keys": [ ... ] }');
}

function openRemoteKeySet(source: string): JWTVerifyGetKey {
  const url = URL.parse(source);
  if (!url || (url.protocol !== 'https:' && !isLoopback(url.hostname))) {
    throw new OptionError(
      'jwt.jwks',
      'must be an https URL: over http, anyone on the way could swap the keys',
    );
  }
  const keys = createRemoteJWKSet(url);
  const tokenErrorTypes = [
    errors.JWKSNoMatchingKey,
    errors.JWKSMultipleMatchingKeys,
    errors.JOSENotSupported,
  ];
  return (header, token) =>
    keys(header, token).catch((error: Error) => {
      if (tokenErrorTypes.some((errorType) => error instanceof errorType)) throw error;
      // `fetch` says only "fetch failed", and keeps the reason in its cause.
      const cause = new Error(
        `Cannot fetch the JWKS from ${url.host}: ${getErrorMessage(error.cause ?? error)}`,
      );
      throw new RejectionError('server-busy', 'The server cannot fetch the keys for tokens. Try again.', {
        cause,
      });
    });
}
