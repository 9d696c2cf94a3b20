/**
 * Several nodes as one server. Redis holds the registry, a hash of peers for each node, and socket.io's adapter
 * carries changes and signals between nodes. Each node searches its own replica of the registry, so a search
 * has the same code and speed as on one node, and continues while Redis is unavailable.
 */
import { randomUUID } from 'node:crypto';
import { derivePeerId, getErrorMessage } from '@aoicast/base';
import type { Signer } from '@aoicast/core';
import type { Redis } from 'ioredis';
import type { Server } from 'socket.io';
import type { Cluster } from '../matchmaking/context.ts';
import { StrictTokenBucket } from '../matchmaking/rate-limiter.ts';
import type { PeerRegistration, WorldRegistry, WorldSettings } from '../matchmaking/world-registry.ts';
import { importOptionalPackage } from '../option-error.ts';
import type { Logger } from '../options.ts';
import { connectToRedis, REDIS_PACKAGES } from './connect.ts';
import { NodeReplica, RemoteSignalSink, type ReplicaSource } from './node-replica.ts';
import { Publisher } from './publisher.ts';
import { encodeRecord, getRecordField, RECORD_FORMAT, type Batch, type Signal } from './records.ts';

const HEARTBEAT_INTERVAL_MS = 1000;
/** A node that misses more is down or partitioned, and its peers are unreachable as contacts. */
const MAX_MISSED_HEARTBEATS = 3;
/** How long a join waits for Redis before it uses the local replica as it is. */
const SYNC_TIMEOUT_MS = 1000;

export async function joinCluster(
  url: string,
  signer: Signer,
  io: Server,
  registry: WorldRegistry,
  logger: Logger,
): Promise<RedisCluster> {
  const { createAdapter } = await importOptionalPackage<typeof import('@socket.io/redis-adapter')>(
    'redis',
    '@socket.io/redis-adapter',
    REDIS_PACKAGES,
  );
  let isRunning = false;
  const warnings = new StrictTokenBucket({ burst: 1, perSecond: 0.1 });
  function warn(error: unknown): void {
    if (isRunning && warnings.tryConsume(1, performance.now())) {
      logger.warn(
        { error: getErrorMessage(error) },
        'Redis failed; players on other nodes may be out of reach',
      );
    }
  }

  const commands = await connectToRedis(url, warn);
  const subscriber = await connectToRedis(url, warn).catch((error: unknown) => {
    commands.disconnect();
    throw error;
  });
  // Peers accept only tickets of their own server's key, so nodes with another key are another server.
  const prefix = `aoicast:${RECORD_FORMAT}:${derivePeerId(signer.signingKey)}`;
  io.adapter(createAdapter(commands, subscriber, { key: prefix, requestsTimeout: HEARTBEAT_INTERVAL_MS }));
  const cluster = new RedisCluster(prefix, commands, subscriber, io, registry, () => (isRunning = false));
  isRunning = true;
  logger.info({ prefix, otherNodes: await cluster.discoverNodes() }, 'joined the cluster');
  commands.on('ready', () => logger.info({}, 'Redis is back'));
  return cluster;
}

export class RedisCluster implements Cluster, ReplicaSource {
  private readonly prefix: string;
  private readonly commands: Redis;
  private readonly subscriber: Redis;
  private readonly io: Server;
  private readonly registry: WorldRegistry;
  private readonly onClose: () => void;
  private readonly node = randomUUID();
  private readonly publisher: Publisher;
  private readonly replicas = new Map<string, NodeReplica>();
  private readonly heartbeat = setInterval(() => this.sendHeartbeat(), HEARTBEAT_INTERVAL_MS);

  constructor(
    prefix: string,
    commands: Redis,
    subscriber: Redis,
    io: Server,
    registry: WorldRegistry,
    onClose: () => void,
  ) {
    this.prefix = prefix;
    this.commands = commands;
    this.subscriber = subscriber;
    this.io = io;
    this.registry = registry;
    this.onClose = onClose;
    const broadcast = (batch: Batch) => io.serverSideEmit('batch', batch);
    this.publisher = new Publisher(this.node, this.getHashKey(this.node), commands, broadcast);
    io.on('batch', (batch: Batch) => this.getOrCreateReplica(batch.node).receive(batch));
    io.on('signal', (signal: Signal) => this.deliver(signal));
    io.on('hello', (respond: (node: string) => void) => respond(this.node));
    commands.on('ready', () => this.publisher.sendHeartbeat());
  }

  get isConnected(): boolean {
    return this.commands.status === 'ready' && this.subscriber.status === 'ready';
  }

  /** Resolves to the number of nodes that responded. Any other is discovered at its next heartbeat. */
  async discoverNodes(): Promise<number> {
    this.publisher.flush();
    await this.synchronize();
    const nodes = await new Promise<string[]>((resolve) => {
      // The adapter never answers if Redis fails now.
      setTimeout(resolve, 2 * HEARTBEAT_INTERVAL_MS, []).unref();
      this.io.serverSideEmit('hello', (_timeout: unknown, responses: string[]) => resolve(responses));
    });
    await Promise.all(nodes.map((node) => this.getOrCreateReplica(node).read()));
    return nodes.length;
  }

  publish(settings: WorldSettings, registration: PeerRegistration): void {
    this.publisher.set(getRecordField(settings, registration.id), encodeRecord(settings, registration));
  }

  unpublish(settings: WorldSettings, registration: PeerRegistration): void {
    this.publisher.set(getRecordField(settings, registration.id), null);
  }

  /** Of two peers that join two nodes at once, at least one then gets the other as a contact. */
  synchronize(): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, SYNC_TIMEOUT_MS);
      const done = () => resolve(clearTimeout(timer));
      this.roundTrip().then(done, done);
    });
  }

  readHash(node: string): Promise<Record<string, string>> {
    return this.commands.hgetall(this.getHashKey(node));
  }

  relay(signal: Signal): void {
    this.io.serverSideEmit('signal', signal);
  }

  /** Call it once this node's peers have left, so that their removal is published. */
  async close(): Promise<void> {
    clearInterval(this.heartbeat);
    this.onClose();
    this.publisher.flush();
    await this.commands.del(this.getHashKey(this.node)).catch(() => {});
    this.commands.disconnect();
    this.subscriber.disconnect();
  }

  /**
   * Redis replies in order: first this node's changes are published, then all earlier publications are
   * received.
   */
  private async roundTrip(): Promise<void> {
    this.publisher.flush();
    await this.commands.ping();
    await this.subscriber.ping();
    for (const replica of this.replicas.values()) await replica.pendingRead;
  }

  private deliver({ node, settings, to, data }: Signal): void {
    if (node !== this.node) return;
    const sink = this.registry.find(settings)?.registrations.get(to)?.sink;
    // Forwarding it to a third node could create a loop.
    if (!(sink instanceof RemoteSignalSink)) sink?.deliver(data);
  }

  private sendHeartbeat(): void {
    this.publisher.sendHeartbeat();
    // A connection that only subscribes would never detect that it is dead.
    this.subscriber.ping().catch(() => {});
    for (const [node, replica] of this.replicas) {
      if (++replica.missedHeartbeats <= MAX_MISSED_HEARTBEATS) continue;
      replica.close();
      this.replicas.delete(node);
    }
  }

  private getOrCreateReplica(node: string): NodeReplica {
    const replica = this.replicas.get(node) ?? new NodeReplica(node, this.registry, this);
    this.replicas.set(node, replica);
    return replica;
  }

  private getHashKey(node: string): string {
    return `${this.prefix}:peers:${node}`;
  }
}
