/** Detects that discovery has converged after a join or a jump: no request is pending, and no new peer appears. */
import { getDistance } from '@aoicast/base';
import type { LocalTopology } from '../multicast/local-topology.ts';
import type { Dial } from '../transport/dialer.ts';

/** Long enough for a route advertisement to cross the AOI. */
const QUIET_MS = 600;
/** After this, discovery counts as converged in any case. */
const MAX_WAIT_MS = 8000;
/** A peer that arrived just earlier dials within this time, and most links open in as long again. */
const CONCURRENT_JOIN_MS = 1200;
/** Nearby peers have discovered the local one by then, and need its event count to detect a missing event. */
const DISCOVERED_MS = 2000;
/** New peers further out than this are the ordinary churn of a moving world. */
const INNER_RADII = 0.9;

export class ConvergenceDetector {
  private readonly topology: LocalTopology;
  private readonly onArrived: () => void;
  isPending = false;
  private resolve: (() => void) | undefined;
  private sinceMs = 0;
  private changedAtMs = 0;
  private aloneAtMs = 0;
  private readonly known = new Set<string>();

  constructor(topology: LocalTopology, onArrived: () => void) {
    this.topology = topology;
    this.onArrived = onArrived;
  }

  /** Resolves on convergence, or at the next call. */
  start(nowMs: number): Promise<void> {
    this.resolve?.();
    this.isPending = true;
    this.sinceMs = this.changedAtMs = this.aloneAtMs = nowMs;
    this.known.clear();
    return new Promise((resolve) => (this.resolve = resolve));
  }

  /** `isBusy` is true while a request or a dial is pending that could reveal more peers. */
  update(nowMs: number, isBusy: boolean, dials: Dial[]): void {
    if (!this.isPending) return;
    const { localPeer, sites, aoiRadius } = this.topology;
    const isFromNewPeer = ({ isOutbound, near, sinceMs }: Dial): boolean =>
      !isOutbound &&
      near !== undefined &&
      getDistance(near, localPeer) <= aoiRadius &&
      Math.max(sinceMs - this.sinceMs, nowMs - sinceMs) < CONCURRENT_JOIN_MS;
    if (isBusy || dials.some(isFromNewPeer)) this.changedAtMs = nowMs;
    for (const peer of sites) {
      if (peer === localPeer || getDistance(peer, localPeer) > INNER_RADII * aoiRadius) continue;
      if (!peer.signedState || !this.known.has(peer.id)) this.changedAtMs = nowMs;
      this.known.add(peer.id);
    }
    if (this.known.size === 0) this.aloneAtMs = nowMs;
    // A dial to a contact that has crashed delays convergence by several seconds.
    if (nowMs - this.aloneAtMs >= DISCOVERED_MS) this.onArrived();
    if (nowMs - this.changedAtMs >= QUIET_MS || nowMs - this.sinceMs >= MAX_WAIT_MS) this.finish();
  }

  finish(): void {
    this.known.clear();
    this.isPending = false;
    this.onArrived();
    this.resolve?.();
  }
}
