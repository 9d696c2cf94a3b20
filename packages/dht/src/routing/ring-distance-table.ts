/**
 * A distance vector to the ring: which neighbours are members, and how many hops the others are from one.
 * Joining peers follow it to find the ring, and leaving peers to find a handoff target.
 */
import { encode, type PeerId } from '@aoicast/base';
import type { ServicePort } from '@aoicast/core';
import type { KeyRouting } from './key-routing.ts';
import { packet, type PacketOfType } from './packet.ts';

/** With no member left, the hop counts rise by one per tick and stop at this value. */
const UNREACHABLE_HOPS = 24;

export class RingDistanceTable {
  private readonly port: ServicePort;
  readonly neighbourBeacons = new Map<PeerId, PacketOfType<'beacon'>>();
  private localBeacon: PacketOfType<'beacon'> = {
    type: 'beacon',
    serial: 0,
    memberState: 'joining',
    hops: UNREACHABLE_HOPS,
  };

  constructor(port: ServicePort) {
    this.port = port;
  }

  get hops(): number {
    return this.localBeacon.hops;
  }

  get isRingReachable(): boolean {
    return this.hops < UNREACHABLE_HOPS;
  }

  isMember(peerId: PeerId): boolean {
    return this.neighbourBeacons.get(peerId)?.memberState === 'member';
  }

  getNeighboursInState(memberState: KeyRouting['memberState']): PeerId[] {
    return [...this.neighbourBeacons]
      .filter(([, beacon]) => beacon.memberState === memberState)
      .map(([peerId]) => peerId);
  }

  /** A random choice among the usable neighbours that are fewest hops from a member. */
  getNextHopToRing(isUsable: (peerId: PeerId) => boolean): PeerId | undefined {
    const usable = [...this.neighbourBeacons].filter(
      ([peerId, { hops }]) => hops < UNREACHABLE_HOPS && isUsable(peerId),
    );
    const minHops = Math.min(...usable.map(([, { hops }]) => hops));
    const nearest = usable.filter(([, { hops }]) => hops === minHops);
    return nearest[Math.floor(this.port.random() * nearest.length)]?.[0];
  }

  sendBeacon(peerId: PeerId): void {
    this.port.send(peerId, encode(packet, this.localBeacon));
  }

  receive(from: PeerId, beacon: PacketOfType<'beacon'>): void {
    if (beacon.serial > (this.neighbourBeacons.get(from)?.serial ?? -1))
      this.neighbourBeacons.set(from, beacon);
  }

  update(memberState: KeyRouting['memberState']): void {
    let hops = memberState === 'member' ? 0 : UNREACHABLE_HOPS;
    if (hops > 0) for (const beacon of this.neighbourBeacons.values()) hops = Math.min(hops, beacon.hops + 1);
    if (memberState === this.localBeacon.memberState && hops === this.localBeacon.hops) return;
    this.localBeacon = { type: 'beacon', serial: this.localBeacon.serial + 1, memberState, hops };
    for (const peerId of this.port.neighbours.keys()) this.sendBeacon(peerId);
  }
}
