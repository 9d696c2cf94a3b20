import { AoicastError } from '@aoicast/base';

/**
 * For work that is retried later: an `AoicastError` resolves to `undefined`. Any other error is a local fault,
 * and is rethrown.
 */
export async function ignoreNetworkErrors<Result>(promise: Promise<Result>): Promise<Result | undefined> {
  try {
    return await promise;
  } catch (error) {
    if (error instanceof AoicastError) return undefined;
    throw error;
  }
}

export function resolvesSuccessfully(promise: Promise<unknown>): Promise<boolean> {
  return ignoreNetworkErrors(promise.then(() => true)).then(Boolean);
}
