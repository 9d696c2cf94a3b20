/**
 * What every DHT component takes from its world: links, the local and shared clocks, timers and error
 * reporting.
 */
import { AoicastError, DecodeError, TimerQueue } from '@aoicast/base';
import type { ServicePort, Status } from '@aoicast/core';

const BACKLOG_BYTES = 32 * 1024;
const MAX_BACKLOG_WAITS = 4;

export interface DhtWorld {
  /** The shared clock. */
  now(): number;
  stats(): { links: { peerId: string }[] };
  readonly status: Status;
}

export class DhtRuntime {
  readonly port: ServicePort;
  readonly world: DhtWorld;

  private readonly timerQueue = new TimerQueue();

  constructor(port: ServicePort, world: DhtWorld) {
    this.port = port;
    this.world = world;
  }

  get isClosed(): boolean {
    return this.timerQueue.isClosed;
  }

  private get hasSendBacklog(): boolean {
    let bytes = 0;
    for (const { bufferedBytes } of this.port.neighbours.values()) bytes += bufferedBytes;
    return bytes > BACKLOG_BYTES;
  }

  /** Resolves on the first tick after `delayMs`, or when the world closes. */
  sleep(delayMs: number): Promise<void> {
    return this.timerQueue.waitUntil(this.port.nowMs() + delayMs);
  }

  /** Resolves to undefined if `promise` takes longer than `timeoutMs`. */
  withTimeout<Result>(timeoutMs: number, promise: Promise<Result>): Promise<Result | undefined> {
    return Promise.race([promise, this.sleep(timeoutMs).then(() => undefined)]);
  }

  /** As `withTimeout`, but extended while the links have a send backlog, to which a retransmission would add. */
  async withBacklogTimeout<Result>(timeoutMs: number, promise: Promise<Result>): Promise<Result | undefined> {
    for (let waitCount = 1; ; waitCount++) {
      const result = await this.withTimeout(timeoutMs, promise);
      if (result !== undefined || waitCount >= MAX_BACKLOG_WAITS || !this.hasSendBacklog) return result;
    }
  }

  /** For maintenance that the next round repeats after a network or peer failure. Local faults are reported. */
  async ignoreNetworkErrors<Result>(promise: Promise<Result>): Promise<Result | undefined> {
    try {
      return await promise;
    } catch (error) {
      this.reportUnexpectedError(error);
      return undefined;
    }
  }

  reportUnexpectedError(error: unknown): void {
    if (error instanceof DecodeError) this.port.drop(error.reason);
    else if (!(error instanceof AoicastError || error instanceof RetryLaterError))
      this.port.reportError(error);
  }

  assertOpen(): void {
    if (this.isClosed)
      throw new AoicastError('left', 'This world has been left. Call joinWorld() to join again.');
  }

  tick(nowMs: number): void {
    this.timerQueue.runDue(nowMs);
  }

  close(): void {
    this.timerQueue.close();
  }
}

/** Thrown by a handler to make the requester retry, by which time the key may have another primary. */
export class RetryLaterError extends Error {
  readonly isRangeUnavailable: boolean;

  /** `isRangeUnavailable`: the primary is established, but has received no replica of the key's rows. */
  constructor(isRangeUnavailable = false) {
    super('retry later');
    this.isRangeUnavailable = isRangeUnavailable;
  }
}
