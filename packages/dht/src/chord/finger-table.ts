/**
 * The links that a member keeps open: two successors and two fingers. Chord's log n fingers would cost more in
 * keep-alives than they save, since links are bidirectional and the game's own links span the key space.
 */
import { type PeerId } from '@aoicast/base';
import { getPeerPosition, KEY_SPACE_SIZE } from '../key-space/key-position.ts';
import type { DhtNetwork } from '../rpc/dht-network.ts';
import { definePrimaryLookup } from '../rpc/primary-lookup.ts';
import type { RpcStub } from '../rpc/rpc-method.ts';
import type { ChordNode } from './chord-node.ts';
import { getPeerDistance, NEIGHBOUR_LIST_LENGTH } from './ring-neighbours.ts';

/** A link takes half a second to open, which is wasted on a successor that a joiner is about to replace. */
const SUCCESSOR_STABLE_MS = [200, 1500];
const FINGER_COUNT = 2;
/**
 * A finger is replaced after this long without a link, or when `targetOffset` is off by a factor of
 * `MAX_DRIFT`.
 */
const UNLINKED_TIMEOUT_MS = 6000;
const MAX_DRIFT = 2.5;
const FIX_INTERVAL_MS = 2000;

interface Finger {
  peerId: PeerId;
  targetOffset: number;
  linkedAtMs: number;
}

export class FingerTable {
  private readonly network: DhtNetwork;
  private readonly chord: ChordNode;
  private readonly lookupRpc: RpcStub<void, PeerId>;
  private readonly fingers = new Map<number, Finger>();
  private readonly successorSlots = SUCCESSOR_STABLE_MS.map(() => ({ peerId: '', sinceMs: 0 }));
  private nextRunAtMs: number | undefined;

  constructor(network: DhtNetwork, chord: ChordNode) {
    this.network = network;
    this.chord = chord;
    this.lookupRpc = definePrimaryLookup(network.rpc, 'locate', chord.id);
  }

  /** In order of priority. */
  getDesiredLinks(nowMs: number): PeerId[] {
    this.nextRunAtMs ??= nowMs + FIX_INTERVAL_MS;
    if (nowMs >= this.nextRunAtMs) {
      this.nextRunAtMs = nowMs + FIX_INTERVAL_MS;
      for (let level = 1; level <= FINGER_COUNT; level++)
        void this.network.runtime.ignoreNetworkErrors(this.fixFinger(level, nowMs));
    }
    const stableSlots = this.successorSlots.filter((slot, i) => {
      const peerId = this.chord.ringNeighbours.successors[i] ?? '';
      if (slot.peerId !== peerId) Object.assign(slot, { peerId, sinceMs: nowMs });
      return peerId !== '' && nowMs - slot.sinceMs >= (SUCCESSOR_STABLE_MS[i] ?? 0);
    });
    return [...stableSlots, ...this.fingers.values()].map(({ peerId }) => peerId);
  }

  private async fixFinger(level: number, nowMs: number): Promise<void> {
    const { id, ringNeighbours } = this.chord;
    const { port } = this.network.runtime;
    const [first, last] = [
      ringNeighbours.predecessors[NEIGHBOUR_LIST_LENGTH - 1],
      ringNeighbours.successors[NEIGHBOUR_LIST_LENGTH - 1],
    ];
    if (!first || !last) return;
    const meanSpacing =
      (getPeerDistance(first, id) + getPeerDistance(id, last)) / (2 * NEIGHBOUR_LIST_LENGTH);
    const targetOffset = meanSpacing * Math.max(4, Math.cbrt(KEY_SPACE_SIZE / meanSpacing / 4)) ** level;
    if (targetOffset > KEY_SPACE_SIZE / 2) return void this.fingers.delete(level);

    const finger = this.fingers.get(level);
    if (finger && port.neighbours.has(finger.peerId)) finger.linkedAtMs = nowMs;
    const isOnTarget =
      finger && Math.max(targetOffset / finger.targetOffset, finger.targetOffset / targetOffset) < MAX_DRIFT;
    if (isOnTarget && nowMs - finger.linkedAtMs < UNLINKED_TIMEOUT_MS) return;
    // Randomised, so that a second attempt finds a different peer.
    const position =
      Math.floor(getPeerPosition(id) + targetOffset * (0.8 + 0.5 * port.random())) % KEY_SPACE_SIZE;
    const peerId = await this.lookupRpc.sendRequest({ type: 'key', position }, undefined, {
      timeoutMs: FIX_INTERVAL_MS,
    });
    if (peerId !== id) this.fingers.set(level, { peerId, targetOffset, linkedAtMs: nowMs });
  }
}
