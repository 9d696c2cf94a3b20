/**
 * The stabilisation pings that a member sends to its successor or a candidate, and their responses. Each
 * carries the sender's neighbour lists, unless the receiver has acknowledged that version.
 */
import { nothing, oneOf, optional, struct, uint, type PeerId, type ValueOf } from '@aoicast/base';
import type { ServicePort } from '@aoicast/core';
import type { RpcEndpoint } from '../rpc/rpc-endpoint.ts';
import type { RpcStub } from '../rpc/rpc-method.ts';
import { ringNeighboursCodec, type RingNeighbours } from './ring-neighbours.ts';

const MAX_PING_STATES = 256;
const PING_STATE_TTL_MS = 15_000;

const pingMessage = struct({
  kind: oneOf(['ping', 'pong', 'leave']),
  /** When the latest ping was sent, on its sender's clock. */
  pingedAtMs: uint,
  version: uint,
  /** The version of the receiver's neighbour lists that the sender has. */
  ackedVersion: uint,
  ringNeighbours: optional(ringNeighboursCodec),
});
type PingMessage = ValueOf<typeof pingMessage>;

export class PingState {
  ringNeighbours: RingNeighbours | undefined;
  ackedVersion = 0;
  /** When the peer was last pinged. `unansweredCount` counts the pings since its last pong. */
  pingSentAtMs = -Infinity;
  unansweredCount = 0;
  pongReceivedAtMs = -Infinity;
  /** Whether the peer was directly linked at its last pong. */
  wasLinked = false;
  /** When the peer's last ping arrived. `pingTimestampMs` is that ping's time on the peer's clock. */
  pingReceivedAtMs = -Infinity;
  pingTimestampMs = 0;
  hasLeft = false;
  accessedAtMs = 0;
}

export interface PingListener {
  readonly ringNeighbours: RingNeighbours;
  readonly memberState: 'joining' | 'member' | 'leaving';
  handlePing(from: PeerId, pingState: PingState): void;
  handlePong(from: PeerId, pingState: PingState, pingedAtMs: number): void;
  removePeer(peerId: PeerId): void;
}

export class RingPinger {
  private readonly port: ServicePort;
  private readonly listener: PingListener;
  readonly pingStates = new Map<PeerId, PingState>();
  private readonly pingRpc: RpcStub<PingMessage, void>;

  constructor(port: ServicePort, rpc: RpcEndpoint, listener: PingListener) {
    this.port = port;
    this.listener = listener;
    this.pingRpc = rpc.defineMethod({
      name: '.',
      request: pingMessage,
      response: nothing,
      authLevel: 'link',
      handle: (received, from) => this.receive(from.id, received),
    });
  }

  getPingState(peerId: PeerId): PingState {
    const pingState = this.pingStates.get(peerId) ?? new PingState();
    this.pingStates.set(peerId, pingState);
    pingState.accessedAtMs = this.port.nowMs();
    return pingState;
  }

  send(kind: PingMessage['kind'], to: PeerId): void {
    const pingState = this.getPingState(to);
    const { ringNeighbours } = this.listener;
    if (kind === 'ping') {
      pingState.pingSentAtMs = this.port.nowMs();
      pingState.unansweredCount++;
    }
    const hasChanged = pingState.ackedVersion !== ringNeighbours.version;
    this.pingRpc.sendNotification(
      { type: 'peer', id: to },
      {
        kind,
        pingedAtMs: kind === 'ping' ? Math.floor(pingState.pingSentAtMs) : pingState.pingTimestampMs,
        version: ringNeighbours.version,
        ackedVersion: pingState.ringNeighbours?.version ?? 0,
        ringNeighbours: hasChanged ? ringNeighbours : undefined,
      },
      {
        lossy: !hasChanged && kind !== 'leave',
        alternateFirstHop: pingState.unansweredCount % 3 === 0 && pingState.unansweredCount > 0,
      },
    );
  }

  /** The local peer was frozen for `frozenMs`, so silence in that period is no evidence of failure. */
  extendTimeouts(frozenMs: number): void {
    for (const pingState of this.pingStates.values()) {
      pingState.pongReceivedAtMs += frozenMs;
      pingState.pingReceivedAtMs += frozenMs;
      pingState.accessedAtMs += frozenMs;
    }
  }

  evictExpired(nowMs: number): void {
    for (const [peerId, { accessedAtMs }] of this.pingStates) {
      if (nowMs - accessedAtMs > PING_STATE_TTL_MS) this.pingStates.delete(peerId);
    }
  }

  private receive(
    from: PeerId,
    { kind, pingedAtMs, version, ackedVersion, ringNeighbours }: PingMessage,
  ): void {
    const { listener } = this;
    if (listener.memberState === 'leaving' && kind === 'ping') return this.send('leave', from);
    if (listener.memberState !== 'member') return;
    if (!this.pingStates.has(from) && this.pingStates.size >= MAX_PING_STATES)
      return this.port.drop('over-limit');
    if (kind === 'leave') return listener.removePeer(from);
    const pingState = this.getPingState(from);
    if (pingState.hasLeft || version < (pingState.ringNeighbours?.version ?? 0)) return;
    pingState.ringNeighbours = ringNeighbours
      ? { ...ringNeighbours, replicaStatus: ringNeighbours.replicaStatus.slice() }
      : pingState.ringNeighbours;
    pingState.ackedVersion = ackedVersion;
    if (pingState.ringNeighbours?.version !== version) pingState.ringNeighbours = undefined;
    if (kind === 'pong') {
      pingState.pongReceivedAtMs = this.port.nowMs();
      pingState.unansweredCount = 0;
      pingState.wasLinked = this.port.neighbours.has(from);
      return listener.handlePong(from, pingState, pingedAtMs);
    }
    pingState.pingReceivedAtMs = this.port.nowMs();
    pingState.pingTimestampMs = pingedAtMs;
    listener.handlePing(from, pingState);
    this.send('pong', from);
  }
}
