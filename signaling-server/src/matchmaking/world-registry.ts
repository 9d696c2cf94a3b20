/** The peers of each world, and their approximate positions. A world exists while it has a peer. */
import type { PeerId } from '@aoicast/base';
import { createWorldKey } from '@aoicast/core';
import { PositionQuadtree, type TimedPosition } from './position-quadtree.ts';
import { ServiceMembers } from './service-members.ts';

const NEAREST_CONTACT_COUNT = 4;

export interface WorldSettings {
  name: string;
  aoiRadius: number;
  version: number;
}

export interface PeerRegistration extends TimedPosition {
  id: PeerId;
  /** When its socket was admitted. Of two sockets with one id, the later wins. */
  sinceMs: number;
  /** Where its signals go: its socket, or the relay to the node that has it. */
  sink: SignalSink;
  /** The services that it runs, and since when. */
  services?: [name: string, openedAtMs: number][];
}

export interface SignalSink {
  deliver(data: string): void;
  /** The peer has joined again, with another sink. */
  handleReplaced(): void;
}

export class WorldIndex {
  readonly settings: WorldSettings;
  readonly registrations = new Map<PeerId, PeerRegistration>();
  readonly tree: PositionQuadtree<PeerRegistration>;
  private readonly serviceMembers = new Map<string, ServiceMembers>();

  constructor(settings: WorldSettings) {
    this.settings = settings;
    this.tree = new PositionQuadtree(settings.aoiRadius);
  }

  getBootstrapPeers(service: string): PeerId[] {
    return this.serviceMembers.get(service)?.bootstrapPeers ?? [];
  }

  getServiceTimestamp(service: string, nowMs: number): number {
    return this.serviceMembers.get(service)?.getNextTimestamp(nowMs) ?? nowMs;
  }

  registerServices({ id, services = [] }: PeerRegistration): void {
    for (const [name, openedAtMs] of services) {
      const members = this.serviceMembers.get(name) ?? new ServiceMembers();
      this.serviceMembers.set(name, members);
      members.add(id, openedAtMs);
    }
  }

  unregisterServices({ id, services = [] }: PeerRegistration): void {
    for (const [name] of services) {
      const members = this.serviceMembers.get(name);
      members?.remove(id);
      if (members?.isEmpty) this.serviceMembers.delete(name);
    }
  }

  /** The nearest few, then a random one, through which partitioned overlays find each other. */
  selectContacts(requester: PeerRegistration, nowMs: number, random: () => number): PeerRegistration[] {
    const contacts = this.tree.findNearest(requester, NEAREST_CONTACT_COUNT, nowMs, random);
    const { size } = this.registrations;
    if (size <= contacts.length + 1) return contacts;
    for (let rank = Math.floor(random() * size); ; rank++) {
      const randomContact = this.tree.all[rank % size]!;
      if (randomContact !== requester && !contacts.includes(randomContact))
        return [...contacts, randomContact];
    }
  }
}

export function getWorldKey({ name, aoiRadius, version }: WorldSettings): string {
  return createWorldKey(name, aoiRadius, version);
}

export class WorldRegistry {
  private readonly byKey = new Map<string, WorldIndex>();
  private readonly byName = new Map<string, Set<WorldIndex>>();

  get worldCount(): number {
    return this.byKey.size;
  }

  find(settings: WorldSettings): WorldIndex | undefined {
    return this.byKey.get(getWorldKey(settings));
  }

  findByName(name: string): Iterable<WorldIndex> {
    return this.byName.get(name) ?? [];
  }

  /** Replaces any registration with the same id. */
  register(settings: WorldSettings, registration: PeerRegistration): WorldIndex {
    const world = this.find(settings) ?? this.createWorld(settings);
    const previous = world.registrations.get(registration.id);
    if (previous) {
      world.tree.remove(previous);
      world.unregisterServices(previous);
    }
    world.registrations.set(registration.id, registration);
    world.tree.add(registration);
    world.registerServices(registration);
    if (previous && previous.sink !== registration.sink) previous.sink.handleReplaced();
    return world;
  }

  /** Does nothing if another registration has replaced this one. */
  unregister(world: WorldIndex, registration: PeerRegistration): void {
    if (world.registrations.get(registration.id) !== registration) return;
    world.registrations.delete(registration.id);
    world.tree.remove(registration);
    world.unregisterServices(registration);
    if (world.registrations.size > 0) return;

    const sameNameWorlds = this.byName.get(world.settings.name)!;
    sameNameWorlds.delete(world);
    if (sameNameWorlds.size === 0) this.byName.delete(world.settings.name);
    this.byKey.delete(getWorldKey(world.settings));
  }

  private createWorld(settings: WorldSettings): WorldIndex {
    const world = new WorldIndex(settings);
    this.byKey.set(getWorldKey(settings), world);
    this.byName.set(settings.name, (this.byName.get(settings.name) ?? new Set<WorldIndex>()).add(world));
    return world;
  }
}
