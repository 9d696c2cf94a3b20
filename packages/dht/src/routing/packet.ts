/** The wire format of the packets that cross one link. */
import { bytes, list, oneOf, peerId, uint, union, type ValueOf } from '@aoicast/base';
import { position } from '../key-space/key-position.ts';

export const MAX_HOPS = 40;
/** Leaves space in a service message for `visitedPeers` and `route`, of `MAX_HOPS` ids each. */
export const MAX_FRAGMENT_BYTES = 17 * 1024;

/** `anyMember` addresses the ring member that is fewest hops away. */
export const target = union({ peer: { id: peerId }, key: { position }, anyMember: {} });
export type Target = ValueOf<typeof target>;

const fragment = bytes(MAX_FRAGMENT_BYTES);

export const packet = union({
  beacon: { serial: uint, memberState: oneOf(['joining', 'member', 'leaving']), hops: uint },
  /** Addressed to the neighbour itself, by the peer at the other end of the link. */
  direct: { fragment },
  routed: {
    target,
    /** Every peer that the packet has passed, from its origin on, except the one that is sending it. */
    visitedPeers: list(peerId, MAX_HOPS),
    /** A source route that is known to have worked. */
    route: list(peerId, MAX_HOPS),
    /** How many hops have moved the packet away from its target. */
    backtrackCount: uint,
    fragment,
  },
});
export type Packet = ValueOf<typeof packet>;
export type PacketOfType<Type> = Extract<Packet, { type: Type }>;
