/**
 * Distinguishes a key's primary from a relay that responds in its name. Peer ids are uniformly distributed, so
 * a primary is seldom far past its key. A claimant that is, or that contradicts the local neighbour lists, is
 * checked by look-ups along several routes: the real primary is nearer the key than any impostor, and one
 * honest route suffices to find it.
 */
import type { PeerId } from '@aoicast/base';
import type { DhtRuntime } from '../dht-runtime.ts';
import { getClockwiseDistance, getPeerPosition } from '../key-space/key-position.ts';
import type { KeyRouter } from '../routing/key-router.ts';
import { REPLICATION_FACTOR, type KeyRouting } from '../routing/key-routing.ts';
import { definePrimaryLookup } from './primary-lookup.ts';
import type { RpcRegistry, RpcStub } from './rpc-method.ts';

const LOOKUP_ROUTE_COUNT = 3;
const LOOKUP_TIMEOUT_MS = 3000;

export class PrimaryVerifier {
  private readonly runtime: DhtRuntime;
  private readonly router: KeyRouter;
  private readonly getRing: () => KeyRouting;
  private readonly lookupRpc: RpcStub<void, PeerId>;

  constructor(runtime: DhtRuntime, rpc: RpcRegistry, router: KeyRouter, getRing: () => KeyRouting) {
    this.runtime = runtime;
    this.router = router;
    this.getRing = getRing;
    this.lookupRpc = definePrimaryLookup(rpc, 'who', runtime.port.id);
  }

  /** Resolves to undefined if no route returned a response. */
  async isPrimary(claimant: PeerId, position: number): Promise<boolean | undefined> {
    const ring = this.getRing();
    const getDistanceFromKey = (peer: PeerId): number =>
      getClockwiseDistance(position, getPeerPosition(peer));
    const knownPrimary = ring.findPrimary(position);
    if (claimant === knownPrimary || claimant === this.runtime.port.id) return true;
    // A peer this near is about as likely to be a replica of the key anyway. One primary in a thousand is
    // further.
    if (!knownPrimary && getDistanceFromKey(claimant) < REPLICATION_FACTOR * ring.meanRangeSize) return true;

    const lookups = this.router.sampleMembers(LOOKUP_ROUTE_COUNT).map((alternateFirstHop) =>
      this.lookupRpc.sendRequest({ type: 'key', position }, undefined, {
        timeoutMs: LOOKUP_TIMEOUT_MS,
        alternateFirstHop,
      }),
    );
    const responses = await Promise.all(lookups.map((lookup) => this.runtime.ignoreNetworkErrors(lookup)));
    const primaries = responses.filter((primary) => primary !== undefined);
    if (primaries.length === 0) return undefined;
    return primaries.every((primary) => getDistanceFromKey(primary) >= getDistanceFromKey(claimant));
  }
}
