/** The delay, loss, duplication and reachability between two hosts. */
import { assertArgument, isBetween } from '@aoicast/base';
import type { Random } from './random.ts';
import type { Scheduler } from './scheduler.ts';
import type { VirtualHost } from './virtual-host.ts';

export interface NetworkOptions {
  /** One-way delay. Default 40. */
  latencyMs?: number | ((fromHost: number, toHost: number) => number);
  /** Each packet is up to this much earlier or later. Default 0. */
  jitterMs?: number;
  /** The fraction of packets between peers that are lost. Default 0. */
  loss?: number;
  /** The fraction of unreliable messages that arrive twice. Default 0. */
  duplicates?: number;
  /** The fraction of unreliable messages that are up to 300 ms late, so that others overtake them. Default 0. */
  reordering?: number;
  /** False for pairs that ICE can never connect. */
  canLink?: (hostA: number, hostB: number) => boolean;
}

const DEFAULT_LATENCY_MS = 40;
const MAX_REORDER_DELAY_MS = 300;

export class Network {
  readonly scheduler: Scheduler;
  /** Replaced on a change, so that a connection can tell when its cached latency is stale. */
  options: NetworkOptions;
  private readonly random: Random;

  constructor(scheduler: Scheduler, options: NetworkOptions, random: Random) {
    this.scheduler = scheduler;
    this.options = options;
    this.random = random;
  }

  getLatencyMs(from: VirtualHost, to: VirtualHost): number {
    const { latencyMs = DEFAULT_LATENCY_MS } = this.options;
    if (typeof latencyMs === 'number') return latencyMs;
    const ms = latencyMs(from.number, to.number);
    assertArgument(
      isBetween(ms, 0, 1e9),
      'bad-option',
      `latencyMs(${from.number}, ${to.number})`,
      'a number of ms from 0 up',
      ms,
    );
    return ms;
  }

  /** A latency function covers only pairs of hosts, so the server then has the default latency. */
  get serverLatencyMs(): number {
    const { latencyMs } = this.options;
    return typeof latencyMs === 'number' ? latencyMs : DEFAULT_LATENCY_MS;
  }

  addJitter(latencyMs: number): number {
    const { jitterMs } = this.options;
    // Rounded here, since the scheduler would round every delay up.
    return Math.max(0, Math.round(jitterMs ? latencyMs + jitterMs * (2 * this.random() - 1) : latencyMs));
  }

  drawLoss(): boolean {
    return this.drawEvent(this.options.loss);
  }

  drawDuplicate(): boolean {
    return this.drawEvent(this.options.duplicates);
  }

  drawReorderDelayMs(): number {
    return this.drawEvent(this.options.reordering) ? MAX_REORDER_DELAY_MS * this.random() : 0;
  }

  canReach(from: VirtualHost, to: VirtualHost): boolean {
    return !from.hasCrashed && !to.hasCrashed && from.partitionId === to.partitionId && !from.cutFrom.has(to);
  }

  /** Handshakes, keep-alives and the reliable channel all need both directions. */
  canReachBothWays(a: VirtualHost, b: VirtualHost): boolean {
    return this.canReach(a, b) && this.canReach(b, a);
  }

  canLink(a: VirtualHost, b: VirtualHost): boolean {
    const { canLink } = this.options;
    return !canLink || (canLink(a.number, b.number) && canLink(b.number, a.number));
  }

  private drawEvent(probability: number | undefined): boolean {
    return probability ? this.random() < probability : false;
  }
}
