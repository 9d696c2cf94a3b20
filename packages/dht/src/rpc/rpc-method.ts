/** The definition of an RPC method, and the stub through which it is called. */
import type { Codec } from '@aoicast/base';
import type { DeliveryOptions } from '../routing/key-router.ts';
import type { Target } from '../routing/packet.ts';
import type { Sender, TimeoutOptions } from '../types.ts';
import type { ReceivedMessage } from './rpc-framer.ts';

export interface RpcMethod<Params, Response> {
  name: string;
  request: Codec<Params>;
  response: Codec<Response>;
  /** The minimum authentication required of the sender. With `'none'`, `from` is unverified. */
  authLevel: ReceivedMessage['authLevel'];
  /** For a request addressed to a key, the responder is verified to be that key's primary. */
  verifiesPrimary?: boolean;
  /** A retransmitted request gets the cached response, and the handler does not run again. */
  isDeduplicated?: boolean;
  /** The handler's typical duration, which is added to the retransmission timeout. */
  handlerTimeMs?: number;
  handle(request: Params, from: Sender): Response | Promise<Response>;
}

export type RequestOptions = TimeoutOptions & Pick<DeliveryOptions, 'alternateFirstHop'>;

export interface RpcStub<Params, Response> {
  sendRequest(target: Target, request: Params, options?: RequestOptions): Promise<Response>;
  sendNotification(target: Target, request: Params, delivery?: DeliveryOptions): void;
}

export interface RpcRegistry {
  defineMethod<Params, Response>(method: RpcMethod<Params, Response>): RpcStub<Params, Response>;
}
