/** Implements `send` and `request` on the unicast transport, and matches responses to requests. */
import {
  AoicastError,
  decodePayload,
  encodePayload,
  getErrorMessage,
  MAX_MESSAGE_BYTES,
  type PeerId,
} from '@aoicast/base';
import type { PeerTable } from '../multicast/peer-table.ts';
import { decodeAndValidatePayload } from '../multicast/validate-payload.ts';
import type { VisibilityTracker } from '../multicast/visibility-tracker.ts';
import type { OverlayRouter } from '../overlay/overlay-router.ts';
import type { Listener } from '../runtime/listener.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import { encodeUnicastMessage, readUnicastMessage, type UnicastMessage } from '../wire/unicast.ts';
import { UnicastTransport } from './unicast-transport.ts';

const MAX_OPEN_REQUESTS = 10_000;
const MAX_REASON_LENGTH = 500;
/** How long pending messages may delay the leave message, which has to arrive within a second. */
const DRAIN_TIMEOUT_MS = 500;
/** A request stops waiting for a handler this long before its timeout, so that `no-handler` arrives in time. */
const RESPONSE_MARGIN_MS = 1000;

interface OpenRequest {
  peerId: PeerId;
  type: string;
  timeoutMs: number;
  /** The timeout starts once the request has been acknowledged, however long that took. */
  deadlineMs: number;
  resolve(response: unknown): void;
  reject(error: unknown): void;
}

export class RequestManager {
  private readonly context: PeerContext;
  private readonly peers: PeerTable;
  private readonly visibility: VisibilityTracker;
  private readonly listener: Listener;
  readonly transport: UnicastTransport;
  private readonly requests = new Map<number, OpenRequest>();
  private lastRequestId = 0;
  /** Sends, and responses from the moment that their handler is called. */
  private readonly inProgress = new Set<Promise<void>>();
  private closing: { untilMs: number; end(): void } | undefined;

  constructor(
    context: PeerContext,
    peers: PeerTable,
    router: OverlayRouter,
    visibility: VisibilityTracker,
    listener: Listener,
  ) {
    this.context = context;
    this.peers = peers;
    this.visibility = visibility;
    this.listener = listener;
    this.transport = new UnicastTransport(context, peers, router, (from, message) =>
      this.handleMessage(from, message),
    );
  }

  send(to: PeerId, type: string, payload: Uint8Array): Promise<void> {
    return this.track(this.sendMessage(to, { kind: 'message', requestId: 0, maxWaitMs: 0, type, payload }));
  }

  request(peerId: PeerId, type: string, payload: Uint8Array, timeoutMs: number): Promise<unknown> {
    const requestId = ++this.lastRequestId;
    return new Promise((resolve, reject) => {
      if (this.requests.size >= MAX_OPEN_REQUESTS) {
        throw new AoicastError(
          'queue-full',
          `${MAX_OPEN_REQUESTS} requests are open. Await some before making more.`,
        );
      }
      const request: OpenRequest = { peerId, type, timeoutMs, deadlineMs: Infinity, resolve, reject };
      this.requests.set(requestId, request);
      const maxWaitMs = Math.floor(
        Math.min(Math.max(timeoutMs - RESPONSE_MARGIN_MS, 0), Number.MAX_SAFE_INTEGER),
      );
      this.sendMessage(peerId, { kind: 'request', requestId, maxWaitMs, type, payload }).then(
        () => (request.deadlineMs = this.context.platform.nowMs() + timeoutMs),
        reject,
      );
    }).finally(() => this.requests.delete(requestId));
  }

  tick(nowMs: number): void {
    this.transport.tick(nowMs);
    if (this.closing && nowMs >= this.closing.untilMs) this.closing.end();
    for (const { peerId, type, timeoutMs, deadlineMs, reject } of this.requests.values()) {
      if (nowMs < deadlineMs || this.transport.isReceivingFrom(peerId, nowMs)) continue;
      const message = `Peer ${peerId} did not respond to '${type}' within ${timeoutMs} ms. Raise timeoutMs to wait longer.`;
      reject(new AoicastError('timeout', message));
    }
  }

  /** Fails what is open with one peer, or with all. */
  fail(error: Error, id?: PeerId): void {
    this.transport.fail(error, id);
    for (const { peerId, reject } of this.requests.values()) if (peerId === (id ?? peerId)) reject(error);
  }

  /** Accepts no more messages, waits up to `DRAIN_TIMEOUT_MS` for those in progress, and fails the rest. */
  async close(): Promise<void> {
    await new Promise<void>((end) => {
      this.closing = { untilMs: this.context.platform.nowMs() + DRAIN_TIMEOUT_MS, end };
      void Promise.allSettled(this.inProgress).then(() => end());
    });
    this.fail(new AoicastError('left', 'leave() was called before this finished. Await it first.'));
  }

  private track(work: Promise<void>): Promise<void> {
    this.inProgress.add(work);
    return work.finally(() => this.inProgress.delete(work));
  }

  private sendMessage(to: PeerId, message: Omit<UnicastMessage, 'sentAtMs'>): Promise<void> {
    return this.transport.send(
      to,
      encodeUnicastMessage({ ...message, sentAtMs: Math.floor(this.context.clock.getMonotonicTimeMs()) }),
    );
  }

  private handleMessage(from: PeerId, bytes: Uint8Array): boolean {
    const message = this.context.meter.decode(readUnicastMessage, bytes);
    if (!message) return true;
    if (message.kind !== 'message' && message.kind !== 'request') {
      this.handleResponse(from, message);
      return true;
    }
    const peer = this.peers.get(from);
    if (this.closing || !peer || !this.visibility.tryMakeVisible(peer, this.context.platform.nowMs()))
      return false;
    if (message.kind === 'request' && !this.transport.tryReserveResponse(from)) return false;
    const validated = decodeAndValidatePayload(this.context, message.type, message.payload);
    if (message.kind === 'request') {
      void this.track(this.sendResponse(from, message, validated));
      this.transport.delayAck(from);
    } else if (validated) {
      this.listener.event(from, { ...message, ...validated }, 'message');
    }
    return true;
  }

  private async sendResponse(
    to: PeerId,
    request: UnicastMessage,
    validated: { data: unknown } | undefined,
  ): Promise<void> {
    const { requestId, type, maxWaitMs } = request;
    let kind: UnicastMessage['kind'] = 'request-failed';
    let payload = encodeReason('its data failed validation');
    if (validated) {
      const expiresAtMs = this.context.platform.nowMs() + maxWaitMs;
      try {
        const response = await this.listener.request(to, { ...request, ...validated }, expiresAtMs);
        payload = encodePayload(response?.data, `The response to '${type}'`, MAX_MESSAGE_BYTES);
        kind = response ? 'response' : 'no-handler';
      } catch (error) {
        payload = encodeReason(getErrorMessage(error));
      }
    }
    this.transport.recordResponseSize(to, payload.length);
    // An undeliverable response becomes the requester's timeout. The local game cannot act on it.
    await this.sendMessage(to, { kind, requestId, maxWaitMs: 0, type: '', payload }).catch(() => undefined);
  }

  private handleResponse(from: PeerId, { kind, requestId, payload }: UnicastMessage): void {
    const request = this.requests.get(requestId);
    const response = request?.peerId === from && this.context.meter.decode(decodePayload, payload);
    if (!request || !response) return;
    if (kind === 'response') return request.resolve(response.data);
    const reason =
      typeof response.data === 'string' ? response.data.slice(0, MAX_REASON_LENGTH) : 'no reason given';
    request.reject(
      kind === 'no-handler'
        ? new AoicastError(
            kind,
            `Peer ${from} has no handler for '${request.type}'. It must call onRequest first.`,
          )
        : new AoicastError(
            'request-failed',
            `Peer ${from} rejected the request '${request.type}': ${reason}`,
          ),
    );
  }
}

function encodeReason(reason: string): Uint8Array {
  return encodePayload(reason.slice(0, MAX_REASON_LENGTH), 'The reason', MAX_MESSAGE_BYTES);
}
