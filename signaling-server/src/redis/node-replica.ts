/**
 * Replicates another node's peers into this node's registry: from its hash first, then from its numbered
 * batches.
 */
import type {
  WorldRegistry,
  SignalSink,
  PeerRegistration,
  WorldIndex,
} from '../matchmaking/world-registry.ts';
import { SEQUENCE_FIELD, type Batch, type Change, type PeerRecord, type Signal } from './records.ts';

export interface ReplicaSource {
  readHash(node: string): Promise<Record<string, string>>;
  relay(signal: Signal): void;
}

export class RemoteSignalSink implements SignalSink {
  readonly deliver: (data: string) => void;
  readonly handleReplaced: () => void;

  constructor(deliver: (data: string) => void, replaced: () => void) {
    this.deliver = deliver;
    this.handleReplaced = replaced;
  }
}

export class NodeReplica {
  private readonly node: string;
  private readonly registry: WorldRegistry;
  private readonly source: ReplicaSource;
  /** Counted by the cluster's heartbeat. */
  missedHeartbeats = 0;
  private sequence = NaN;
  private readonly peers = new Map<string, { world: WorldIndex; registration: PeerRegistration }>();
  /** What arrives while the hash is being read, which Redis's timeout bounds. */
  private reading: { batches: Batch[]; done: Promise<void> } | undefined;
  private isClosed = false;

  constructor(node: string, registry: WorldRegistry, source: ReplicaSource) {
    this.node = node;
    this.registry = registry;
    this.source = source;
  }

  get pendingRead(): Promise<void> | undefined {
    return this.reading?.done;
  }

  receive(batch: Batch): void {
    this.missedHeartbeats = 0;
    if (this.reading) return void this.reading.batches.push(batch);
    if (batch.sequence <= this.sequence) return;
    if (batch.sequence !== this.sequence + 1 || batch.changes.length === 0) return void this.read();
    this.sequence = batch.sequence;
    for (const change of batch.changes) this.apply(change);
  }

  /** Never rejects: after a failure, the next heartbeat shows the gap again. */
  read(): Promise<void> {
    this.reading ??= { batches: [], done: this.replaceFromHash() };
    return this.reading.done;
  }

  close(): void {
    this.isClosed = true;
    for (const field of this.peers.keys()) this.apply([field, null]);
  }

  private async replaceFromHash(): Promise<void> {
    const hash = await this.source.readHash(this.node).catch((): Record<string, string> => ({}));
    const { [SEQUENCE_FIELD]: sequence, ...records } = hash;
    const batches = this.reading?.batches ?? [];
    this.reading = undefined;
    if (this.isClosed || sequence === undefined) return;

    for (const field of this.peers.keys()) if (!(field in records)) this.apply([field, null]);
    for (const change of Object.entries(records)) this.apply(change);
    this.sequence = Number(sequence);
    for (const batch of batches) this.receive(batch);
  }

  private apply([field, record]: Change): void {
    const existing = this.peers.get(field);
    if (record === null) {
      this.peers.delete(field);
      if (existing) this.registry.unregister(existing.world, existing.registration);
      return;
    }

    const { settings, id, x, y, speed, atMs, sinceMs, services } = JSON.parse(record) as PeerRecord;
    const current = this.registry.find(settings)?.registrations.get(id);
    // The peer has since joined on another node, which the replicated node will detect too.
    if (current && current !== existing?.registration && current.sinceMs >= sinceMs) return;
    const sink =
      existing?.registration.sink ??
      new RemoteSignalSink(
        (data) => this.source.relay({ node: this.node, settings, to: id, data }),
        () => this.peers.delete(field),
      );
    const registration = { id, x, y, speed, atMs, sinceMs, sink, services };
    this.peers.set(field, { world: this.registry.register(settings, registration), registration });
  }
}
