/** One simulated machine: whether it runs, which partition it is in, and what it has sent. */
import type { Scheduler } from './scheduler.ts';

/** Counted by the network since the start. */
export interface Traffic {
  /** IP bytes, all included: headers, acknowledgements, handshakes, keep-alives and traffic to the server. */
  bytesSent: number;
  packetsSent: number;
  /** Whichever end dialled. */
  linksOpened: number;
  linksOpen: number;
  /** IP bytes to and from the signaling server. */
  serverBytes: number;
}

export class VirtualHost {
  readonly number: number;
  private readonly scheduler: Scheduler;
  readonly traffic: Traffic = { bytesSent: 0, packetsSent: 0, linksOpened: 0, linksOpen: 0, serverBytes: 0 };
  hasCrashed = false;
  /** Hosts reach only those in the same partition. The server is in partition 0. */
  partitionId = 0;
  /** The hosts that its packets do not reach, though theirs may reach it. */
  readonly cutFrom = new Set<VirtualHost>();
  /** The bandwidth of its downlink from other peers. */
  downloadBytesPerSecond = Infinity;
  private downloadedAtMs = 0;
  private frozenUntilMs = 0;
  private backlog: (() => void)[] = [];

  constructor(number: number, scheduler: Scheduler) {
    this.number = number;
    this.scheduler = scheduler;
  }

  get isRunning(): boolean {
    return !this.hasCrashed && this.scheduler.nowMs >= this.frozenUntilMs && this.backlog.length === 0;
  }

  /** Runs the host's own code: now, after a freeze, or never after a crash. */
  run(task: () => void): void {
    if (this.isRunning) task();
    else if (!this.hasCrashed) this.backlog.push(task);
  }

  freeze(durationMs: number): void {
    this.frozenUntilMs = Math.max(this.frozenUntilMs, this.scheduler.nowMs + durationMs);
    this.scheduler.schedule(this.frozenUntilMs, () => {
      if (this.scheduler.nowMs >= this.frozenUntilMs)
        for (const task of this.backlog.splice(0)) this.run(task);
    });
  }

  /**
   * When bytes that reach its downlink at `atMs` have been received. All wait in one queue, which drops
   * nothing.
   */
  scheduleDownload(bytes: number, atMs: number): number {
    if (this.downloadBytesPerSecond === Infinity) return atMs;
    const startMs = Math.max(this.downloadedAtMs, atMs);
    return (this.downloadedAtMs = startMs + (1000 * bytes) / this.downloadBytesPerSecond);
  }

  countSent(bytes: number, packets = 1): void {
    this.traffic.bytesSent += bytes;
    this.traffic.packetsSent += packets;
  }
}
