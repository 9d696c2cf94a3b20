/** Counts bytes and drops, and derives from the upload rate an overload level that other components adapt to. */
import { DecodeError } from '@aoicast/base';
import type { DropReason } from './stats.ts';

/** IPv4, UDP, DTLS and SCTP around each data-channel message. */
export const PACKET_OVERHEAD_BYTES = 94;
/** What each end sends to open a link: ICE checks and the DTLS and SCTP handshakes. */
export const HANDSHAKE_BYTES = 3000;
/** A longer message is cut into several packets. */
const PACKET_BYTES = 1160;
/** SCTP acknowledges every second packet, in one of its own unless data is leaving anyway. */
const ACK_BYTES_PER_PACKET = 31;
const WINDOW_MS = 1000;

export function countPackets(bytes: number): number {
  return Math.max(1, Math.ceil(bytes / PACKET_BYTES));
}

export class TrafficMeter {
  private readonly budgetPerSecond: number;
  private windowStartMs: number;
  readonly drops: Partial<Record<DropReason, number>> = {};
  /** An upper bound on the bytes sent, acknowledgements included. */
  totalSentBytes = 0;
  sentPerSecond = 0;
  receivedPerSecond = 0;
  /** From 0, within the upload budget, to 1, where no further traffic can be shed. */
  overloadLevel = 0;
  /** `overloadLevel` with hysteresis. */
  isOverloaded = false;
  private sentBytes = 0;
  private receivedBytes = 0;
  private exemptBytes = 0;

  constructor(budgetPerSecond: number, windowStartMs: number) {
    this.budgetPerSecond = budgetPerSecond;
    this.windowStartMs = windowStartMs;
  }

  recordSent(bytes: number): void {
    const wireBytes = bytes + countPackets(bytes) * PACKET_OVERHEAD_BYTES;
    this.sentBytes += wireBytes;
    this.totalSentBytes += wireBytes;
  }

  /** Excludes bytes from the overload level: delaying every position update would not speed up a bulk transfer. */
  recordExempt(bytes: number): void {
    this.exemptBytes += bytes + countPackets(bytes) * PACKET_OVERHEAD_BYTES;
  }

  recordReceived(bytes: number): void {
    const packets = countPackets(bytes);
    this.receivedBytes += bytes + packets * PACKET_OVERHEAD_BYTES;
    this.totalSentBytes += packets * ACK_BYTES_PER_PACKET;
  }

  drop(reason: DropReason): void {
    this.drops[reason] = (this.drops[reason] ?? 0) + 1;
  }

  /** Runs a decoder on a remote peer's input. A `DecodeError` is counted as a drop, and gives undefined. */
  decode<Input, Output>(decoder: (input: Input) => Output, input: Input): Output | undefined {
    try {
      return decoder(input);
    } catch (error) {
      if (!(error instanceof DecodeError)) throw error;
      this.drop(error.reason);
      return undefined;
    }
  }

  tick(nowMs: number): void {
    const elapsedMs = nowMs - this.windowStartMs;
    if (elapsedMs < WINDOW_MS) return;
    this.sentPerSecond = (1000 * this.sentBytes) / elapsedMs;
    this.receivedPerSecond = (1000 * this.receivedBytes) / elapsedMs;
    const nonExemptPerSecond = Math.max(0, this.sentPerSecond - (1000 * this.exemptBytes) / elapsedMs);
    this.sentBytes = this.receivedBytes = this.exemptBytes = 0;
    this.windowStartMs = nowMs;

    // Aims a tenth under the budget, and rises in steps so that one burst does not throttle everything.
    const excess = nonExemptPerSecond / this.budgetPerSecond - 0.9;
    this.overloadLevel = Math.min(1, Math.max(0, this.overloadLevel + Math.min(0.2, excess)));
    this.isOverloaded = this.overloadLevel > (this.isOverloaded ? 0.1 : 0.5);
  }
}
