import { nothing, peerId, type PeerId } from '@aoicast/base';
import type { RpcRegistry, RpcStub } from './rpc-method.ts';

/** Defines a method that, when addressed to a key, returns the unverified id of that key's primary. */
export function definePrimaryLookup(
  rpc: RpcRegistry,
  name: string,
  localPeerId: PeerId,
): RpcStub<void, PeerId> {
  return rpc.defineMethod({
    name,
    request: nothing,
    response: peerId,
    authLevel: 'none',
    handle: () => localPeerId,
  });
}
