/** RPC between any two peers of the DHT, with end-to-end retransmission, authentication and deduplication. */
import {
  AoicastError,
  boolean,
  bytes,
  decode,
  DecodeError,
  encode,
  text,
  uint,
  union,
  type ErrorCode,
  type PeerId,
  type ValueOf,
} from '@aoicast/base';
import { RetryLaterError, type DhtRuntime } from '../dht-runtime.ts';
import { hashBytes } from '../key-space/key-position.ts';
import { QUERY_TIMEOUT_MS } from '../limits.ts';
import type { DeliveryOptions, KeyRouter } from '../routing/key-router.ts';
import type { KeyRouting } from '../routing/key-routing.ts';
import type { Target } from '../routing/packet.ts';
import type { Sender } from '../types.ts';
import { decodeResponse } from './decode-response.ts';
import { PrimaryVerifier } from './primary-verifier.ts';
import { MAX_BODY_BYTES, RpcFramer, SIGNATURE_VALIDITY_MS, type ReceivedMessage } from './rpc-framer.ts';
import type { RequestOptions, RpcMethod, RpcStub } from './rpc-method.ts';

export const RPC_TIMEOUT_MS = 30_000;
/** A thousand peers that open at once take half a minute to form a ring. Requests made meanwhile wait for it. */
const RING_FORMATION_MS = 45_000;
const INITIAL_RETRANSMIT_MS = 1000;
const MAX_RETRANSMIT_MS = 2500;
/** The minimum link rate assumed when the retransmission timeout of a large message is computed. */
const SLOW_BYTES_PER_MS = 15;
const LARGE_RESPONSE_BYTES = 8192;
const RETRY_DELAY_MS = 200;
/** How long responses are ignored from a peer that failed primary verification. It may become the primary later. */
const REJECTED_PRIMARY_MS = 3000;
/** A key handoff that is in progress completes within this time. */
const UNAVAILABLE_TIMEOUT_MS = 5000;
/** Beyond either limit, a request gets a `retryLater` reply. */
const MAX_CACHED_RESPONSES = 65_536;
const MAX_RUNNING_HANDLERS = 8192;
const MAX_ERROR_LENGTH = 512;

const body = bytes(MAX_BODY_BYTES);
const message = union({
  request: { requestId: uint, method: text(32), body, requiresAuth: boolean },
  notification: { requestId: uint, method: text(32), body },
  response: { requestId: uint, body },
  error: { requestId: uint, code: text(32), reason: text(MAX_ERROR_LENGTH) },
  retryLater: { requestId: uint, isRangeUnavailable: boolean },
});
type Message = ValueOf<typeof message>;
type Request = Extract<Message, { type: 'request' | 'notification' }>;
type Reply = Exclude<Message, Request>;

type AnyRpcMethod = RpcMethod<unknown, unknown>;

interface ReceivedReply {
  reply: Reply;
  origin: PeerId;
}

interface PendingRequest {
  /** Undefined if the reply needs no authentication. */
  canRespond: ((origin: PeerId) => boolean) | undefined;
  resolve(received: ReceivedReply): void;
}

export class RpcEndpoint {
  private readonly runtime: DhtRuntime;
  private readonly router: KeyRouter;
  readonly primaryVerifier: PrimaryVerifier;
  private readonly framer: RpcFramer;
  private readonly ringFormedByMs: number;
  private readonly methods = new Map<string, AnyRpcMethod>();
  private readonly pendingRequests = new Map<number, PendingRequest>();
  private readonly runningRequests = new Set<string>();
  /** In order of expiry. */
  private readonly responseCache = new Map<string, { reply: Reply; deadlineMs: number }>();

  constructor(runtime: DhtRuntime, router: KeyRouter, getRing: () => KeyRouting) {
    this.runtime = runtime;
    this.router = router;
    this.ringFormedByMs = runtime.port.nowMs() + RING_FORMATION_MS;
    this.framer = new RpcFramer(runtime, (target) => router.isLocalTarget(target));
    this.primaryVerifier = new PrimaryVerifier(runtime, this, router, getRing);
  }

  defineMethod<Params, Response>(method: RpcMethod<Params, Response>): RpcStub<Params, Response> {
    if (this.methods.has(method.name)) {
      throw new AoicastError('bad-option', `'${method.name}' is already defined on this world.`);
    }
    this.methods.set(method.name, method);
    return {
      sendRequest: async (target, params, options = {}) => {
        const requiresAuth =
          target.type === 'peer' ? method.authLevel !== 'none' : method.verifiesPrimary === true;
        const request = { type: 'request', ...this.buildRequest(method, params), requiresAuth } as const;
        return decodeResponse(method.response, await this.sendRequest(method, target, request, options));
      },
      sendNotification: (target, params, delivery) => {
        const request = { type: 'notification', ...this.buildRequest(method, params) } as const;
        void this.runtime.ignoreNetworkErrors(this.sendMessage(target, request, method.authLevel, delivery));
      },
    };
  }

  /** Only peers on a request's path learn its id, which stops all others from responding to it. */
  createNonce(): number {
    const { port } = this.runtime;
    return Math.floor(port.random() * 2 ** 24) * 2 ** 24 + Math.floor(port.random() * 2 ** 24);
  }

  async getLocalSender(): Promise<Sender> {
    const { port } = this.runtime;
    return { id: port.id, user: (await this.framer.verifyTicket(port.id, port.ticket()))?.user };
  }

  receive(fragment: Uint8Array, origin: PeerId, isDirect: boolean): void {
    const decoding = this.framer.decodeFragment(fragment, origin, isDirect);
    void this.runtime.ignoreNetworkErrors(
      decoding.then((received) => received && this.handleMessage(received)),
    );
  }

  tick(nowMs: number): void {
    this.framer.tick(nowMs);
    for (const [cacheKey, { deadlineMs }] of this.responseCache) {
      if (deadlineMs > nowMs) break;
      this.responseCache.delete(cacheKey);
    }
  }

  private buildRequest(method: AnyRpcMethod, params: unknown): Omit<Request, 'type'> {
    const body = encode(method.request, params);
    if (body.length > MAX_BODY_BYTES) {
      throw new AoicastError(
        'too-large',
        `RPC request "${method.name}" has ${body.length} bytes. The limit is 1 MiB.`,
      );
    }
    return { requestId: this.createNonce(), method: method.name, body };
  }

  private async sendRequest(
    method: AnyRpcMethod,
    target: Target,
    request: Extract<Request, { type: 'request' }>,
    { timeoutMs = RPC_TIMEOUT_MS, alternateFirstHop }: RequestOptions,
  ): Promise<Uint8Array> {
    const { runtime } = this;
    const { authLevel, handlerTimeMs = 0 } = method;
    const requestId = computeReplyId(method, request);
    const rejectedUntilMs = new Map<PeerId, number>();
    const canRespond = (origin: PeerId): boolean =>
      target.type === 'peer'
        ? origin === target.id
        : runtime.port.nowMs() > (rejectedUntilMs.get(origin) ?? -Infinity);
    const waitForReply = (): Promise<ReceivedReply> =>
      new Promise((resolve) =>
        this.pendingRequests.set(requestId, {
          canRespond: request.requiresAuth ? canRespond : undefined,
          resolve,
        }),
      );
    let deadlineMs = runtime.port.nowMs() + timeoutMs;
    let isRangeUnavailable = false;
    const waitsForRing = target.type === 'key' && timeoutMs >= QUERY_TIMEOUT_MS;
    try {
      for (let timeoutCount = 0; runtime.port.nowMs() < deadlineMs;) {
        runtime.assertOpen();
        if (waitsForRing && !isRangeUnavailable && this.router.isRingReachable)
          deadlineMs = Math.max(deadlineMs, this.ringFormedByMs);
        const replyPromise = waitForReply();
        const isSent = await this.sendMessage(target, request, authLevel, {
          alternateFirstHop: timeoutCount % 2 === 1 || alternateFirstHop,
        });
        const retransmitMs =
          Math.min(INITIAL_RETRANSMIT_MS * 1.4 ** timeoutCount, MAX_RETRANSMIT_MS) + handlerTimeMs;
        const waitMs = isSent ? retransmitMs + request.body.length / SLOW_BYTES_PER_MS : RETRY_DELAY_MS;
        let received = await runtime.withBacklogTimeout(
          Math.min(waitMs, deadlineMs - runtime.port.nowMs()),
          replyPromise,
        );
        if (!received && isSent) timeoutCount++;
        if (received?.reply.type === 'retryLater') {
          if (received.reply.isRangeUnavailable && !isRangeUnavailable)
            deadlineMs = Math.min(deadlineMs, runtime.port.nowMs() + UNAVAILABLE_TIMEOUT_MS);
          isRangeUnavailable ||= received.reply.isRangeUnavailable;
          received = await runtime.withTimeout(RETRY_DELAY_MS, waitForReply());
        }
        if (!received || received.reply.type === 'retryLater') continue;
        const { reply, origin } = received;
        const isPrimary =
          target.type !== 'key' ||
          !request.requiresAuth ||
          (await this.primaryVerifier.isPrimary(origin, target.position));
        if (isPrimary && reply.type === 'response') return reply.body;
        if (isPrimary && reply.type === 'error')
          throw new AoicastError(reply.code as ErrorCode, reply.reason);
        if (isPrimary === false) rejectedUntilMs.set(origin, runtime.port.nowMs() + REJECTED_PRIMARY_MS);
        else await runtime.sleep(RETRY_DELAY_MS);
        timeoutCount++;
      }
    } finally {
      this.pendingRequests.delete(requestId);
    }
    runtime.assertOpen();
    if (isRangeUnavailable) {
      throw new AoicastError(
        'unavailable',
        'Every replica of this key range has left or is unreachable. Retry later.',
      );
    }
    throw new AoicastError(
      'timeout',
      `Request timed out: no response within ${timeoutMs} ms, and world.status is ${runtime.world.status}. ` +
        'A write may still take effect. Retry only an operation that is safe to repeat.',
    );
  }

  private async sendMessage(
    target: Target,
    outgoing: Message,
    authLevel: ReceivedMessage['authLevel'],
    delivery?: DeliveryOptions,
  ): Promise<boolean> {
    const encoded = encode(message, outgoing);
    if (this.router.isLocalTarget(target)) {
      const { id, user } = await this.getLocalSender();
      void this.runtime.ignoreNetworkErrors(
        this.handleMessage({ message: encoded, origin: id, user, authLevel: 'signature' }),
      );
      return true;
    }
    const isUnsigned = authLevel === 'none' || (authLevel === 'link' && this.router.isNeighbour(target));
    const fragments = isUnsigned
      ? this.framer.encodeUnsigned(encoded)
      : await this.framer.encodeSigned(encoded, target);
    return fragments.every((fragment) => this.router.send(target, fragment, delivery));
  }

  private async handleMessage(received: ReceivedMessage): Promise<void> {
    if (this.runtime.isClosed) return;
    const incoming = decode(message, received.message);
    if (incoming.type === 'request' || incoming.type === 'notification') {
      const method = this.methods.get(incoming.method);
      const reply = await this.serveRequest(method, incoming, received);
      if (!reply || incoming.type === 'notification') return;
      const replyWithId = { ...reply, requestId: computeReplyId(method, incoming) };
      await this.sendMessage(
        { type: 'peer', id: received.origin },
        replyWithId,
        incoming.requiresAuth ? 'link' : 'none',
      );
      return;
    }
    const pending = this.pendingRequests.get(incoming.requestId);
    if (!pending) return;
    const { origin, authLevel } = received;
    if (!pending.canRespond || (authLevel !== 'none' && pending.canRespond(origin)))
      pending.resolve({ reply: incoming, origin });
    else this.runtime.port.drop('bad-signature');
  }

  private async serveRequest(
    method: AnyRpcMethod | undefined,
    request: Request,
    { origin, user, authLevel }: ReceivedMessage,
  ): Promise<Reply | undefined> {
    const { port } = this.runtime;
    const { requestId } = request;
    if (!method) {
      return {
        type: 'error',
        requestId,
        code: 'no-handler',
        reason: `The peer has no RPC method '${request.method}'.`,
      };
    }
    if (authLevel !== 'signature' && method.authLevel !== 'none' && method.authLevel !== authLevel) {
      return void port.drop('bad-signature');
    }
    const cacheKey = `${origin} ${requestId}`;
    if (this.runningRequests.has(cacheKey)) return undefined;
    let reply = this.responseCache.get(cacheKey)?.reply;
    if (!reply) {
      if (
        this.runningRequests.size >= MAX_RUNNING_HANDLERS ||
        (method.isDeduplicated && this.responseCache.size >= MAX_CACHED_RESPONSES)
      ) {
        port.drop('over-limit');
        return { type: 'retryLater', requestId, isRangeUnavailable: false };
      }
      this.runningRequests.add(cacheKey);
      reply = await this.runHandler(method, request, { id: origin, user });
      this.runningRequests.delete(cacheKey);
    }
    if (method.isDeduplicated && reply.type !== 'retryLater') {
      this.responseCache.delete(cacheKey);
      this.responseCache.set(cacheKey, { reply, deadlineMs: port.nowMs() + 2 * SIGNATURE_VALIDITY_MS });
    }
    if (reply.type === 'response' && reply.body.length > LARGE_RESPONSE_BYTES)
      this.suppressDuplicates(cacheKey, reply.body.length);
    return reply;
  }

  /**
   * A large response may be in transit for longer than the retransmission timeout, and a duplicate would delay
   * it.
   */
  private suppressDuplicates(cacheKey: string, responseBytes: number): void {
    this.runningRequests.add(cacheKey);
    const waitMs = INITIAL_RETRANSMIT_MS + responseBytes / SLOW_BYTES_PER_MS;
    void this.runtime
      .withBacklogTimeout(waitMs, new Promise(() => {}))
      .then(() => this.runningRequests.delete(cacheKey));
  }

  private async runHandler(method: AnyRpcMethod, { requestId, body }: Request, from: Sender): Promise<Reply> {
    try {
      const response = encode(method.response, await method.handle(decode(method.request, body), from));
      if (response.length <= MAX_BODY_BYTES) return { type: 'response', requestId, body: response };
      throw new AoicastError(
        'too-large',
        `RPC response "${method.name}" has ${response.length} bytes. The limit is 1 MiB.`,
      );
    } catch (error) {
      if (error instanceof RetryLaterError)
        return { type: 'retryLater', requestId, isRangeUnavailable: error.isRangeUnavailable };
      this.runtime.reportUnexpectedError(error);
      const failure =
        error instanceof AoicastError
          ? error
          : new AoicastError(error instanceof DecodeError ? 'bad-message' : 'request-failed', String(error));
      return {
        type: 'error',
        requestId,
        code: failure.code,
        reason: failure.message.slice(0, MAX_ERROR_LENGTH),
      };
    }
  }
}

/**
 * A relay could alter an unsigned request, and obtain a valid response to different parameters. The reply id is
 * therefore a hash of the request.
 */
function computeReplyId(method: AnyRpcMethod | undefined, request: Request): number {
  return method?.verifiesPrimary && method.authLevel === 'none'
    ? hashBytes(encode(message, request))
    : request.requestId;
}
