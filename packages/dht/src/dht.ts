/** The DHT's composition root. One service combines routing over links, RPC, Chord and the replicated tables. */
import { bytes, decode, DecodeError, nothing, unwrapProxy, type PeerId } from '@aoicast/base';
import type { Service, ServicePort } from '@aoicast/core';
import type { World } from '@aoicast/sdk';
import { Chord } from './chord/chord.ts';
import { DhtRuntime } from './dht-runtime.ts';
import { getPeerPosition } from './key-space/key-position.ts';
import { ReplicatedStore } from './replication/replicated-store.ts';
import { KeyRouter } from './routing/key-router.ts';
import type { KeyRouting } from './routing/key-routing.ts';
import { MAX_FRAGMENT_BYTES, packet } from './routing/packet.ts';
import { RingDistanceTable } from './routing/ring-distance-table.ts';
import { RpcEndpoint } from './rpc/rpc-endpoint.ts';
import type { RpcStub } from './rpc/rpc-method.ts';
import { TableRegistry } from './tables/table-registry.ts';
import { TableScanner } from './tables/table-scanner.ts';
import type * as api from './types.ts';

/** Must change whenever the wire format does, so that incompatible peers never meet. */
export const SERVICE_NAME = 'commons2';
/** The part of a leaving peer's time that hooks may use. The rest is for the key handoff. */
const LEAVE_HOOK_TIMEOUT_MS = 2000;

export type AnyWorld = Pick<World, 'openService' | 'stats' | 'now' | 'status' | 'aoiRadius'>;

const dhtByWorld = new WeakMap<AnyWorld, DhtService>();

/** Opens the service on the first call for each world. */
export function getOrOpenDht(worldOrProxy: AnyWorld): DhtService {
  const world = unwrapProxy(worldOrProxy);
  const dht = dhtByWorld.get(world) ?? world.openService(SERVICE_NAME, (port) => new DhtService(port, world));
  dhtByWorld.set(world, dht);
  return dht;
}

export class DhtService implements api.Dht, Service {
  readonly port: ServicePort;
  readonly ring: KeyRouting;
  readonly store: ReplicatedStore;
  readonly runtime: DhtRuntime;
  private readonly ringDistances: RingDistanceTable;
  private readonly router: KeyRouter;
  readonly rpc: RpcEndpoint;
  readonly scanner: TableScanner;
  readonly tables: TableRegistry;

  private readonly signalRpc: RpcStub<Uint8Array, void>;
  private readonly extensions: api.DhtExtension[] = [];
  private readonly hooks: api.DhtHooks[] = [];

  constructor(port: ServicePort, world: AnyWorld) {
    this.port = port;
    const getRing = (): KeyRouting => this.ring;
    const runtime = (this.runtime = new DhtRuntime(port, world));
    const ringDistances = (this.ringDistances = new RingDistanceTable(port));
    const router = (this.router = new KeyRouter(port, ringDistances, getRing, (...delivery) =>
      rpc.receive(...delivery),
    ));
    const rpc: RpcEndpoint = (this.rpc = new RpcEndpoint(runtime, router, getRing));
    const network = { runtime, ringDistances, router, rpc };
    const store = (this.store = new ReplicatedStore(network, getRing));
    this.ring = new Chord(network, store);
    this.scanner = new TableScanner(rpc, store);
    this.tables = new TableRegistry(runtime, rpc, store, this.scanner);
    this.signalRpc = rpc.defineMethod({
      name: 'signal',
      request: bytes(MAX_FRAGMENT_BYTES),
      response: nothing,
      // Signals carry their own signature.
      authLevel: 'none',
      handle: (signal) => port.takeSignal(signal),
    });
  }

  get isMember(): boolean {
    return this.ring.memberState === 'member';
  }

  get replicaCount(): number {
    return this.ring.replicaCount;
  }

  addHooks(hooks: api.DhtHooks): void {
    this.hooks.push(hooks);
  }

  defineMethod<Request, Response>({
    isSigned,
    ...definition
  }: api.MethodDefinition<Request, Response>): api.Method<Request, Response> {
    const name = `:${definition.name}`;
    const stub = this.rpc.defineMethod({
      ...definition,
      name,
      authLevel: isSigned ? 'signature' : 'link',
      isDeduplicated: true,
    });
    return {
      sendRequest: (id, request, options) => stub.sendRequest({ type: 'peer', id }, request, options),
      sendNotification: (id, request, options) =>
        stub.sendNotification({ type: 'peer', id }, request, options),
    };
  }

  defineTable<Value, Operation, Result>(
    definition: api.TableDefinition<Value, Operation, Result>,
  ): api.Table<Value, Operation, Result> {
    return this.tables.defineTable(definition);
  }

  addExtension(extension: api.DhtExtension): void {
    this.extensions.push(extension);
  }

  receive(from: PeerId, message: Uint8Array): void {
    try {
      const received = decode(packet, message);
      if (received.type === 'beacon') {
        this.ringDistances.receive(from, received);
        if (received.memberState === 'leaving') this.ring.removePeer(from);
      } else if (received.type === 'direct') this.rpc.receive(received.fragment, from, true);
      else this.router.receive(from, received);
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      this.port.drop(error.reason);
    }
  }

  tick(nowMs: number): void {
    this.ring.tick(nowMs);
    this.ringDistances.update(this.ring.memberState);
    this.store.tick(nowMs);
    for (const extension of this.extensions) extension.tick(nowMs);
    this.rpc.tick(nowMs);
    this.runtime.tick(nowMs);
    for (const hooks of this.hooks) hooks.tick?.(nowMs);
  }

  linked(peerId: PeerId): void {
    this.ringDistances.sendBeacon(peerId);
  }

  unlinked(peerId: PeerId, reason: 'retired' | 'quit' | 'lost'): void {
    this.ringDistances.neighbourBeacons.delete(peerId);
    if (reason === 'quit') this.ring.removePeer(peerId);
  }

  carry(to: PeerId, signal: Uint8Array): boolean {
    const isKnown =
      this.router.getPath(to) !== undefined ||
      (this.isMember && this.ring.findPrimary(getPeerPosition(to)) === to);
    if (isKnown) this.signalRpc.sendNotification({ type: 'peer', id: to }, signal);
    return isKnown;
  }

  async leave(): Promise<void> {
    const leavePromises = this.hooks.map(async (hooks) => hooks.leave?.());
    const done = Promise.all(
      leavePromises.map((leavePromise) => this.runtime.ignoreNetworkErrors(leavePromise)),
    );
    await this.runtime.withTimeout(
      LEAVE_HOOK_TIMEOUT_MS,
      done.then(() => Promise.all(this.extensions.map((extension) => extension.drain()))),
    );
    for (const hooks of this.hooks) hooks.beforeHandoff?.();
    await this.store.leave();
  }

  closed(): void {
    this.runtime.close();
    this.store.replicaStore.rows.clear();
    for (const hooks of this.hooks) hooks.onClose?.();
  }
}
