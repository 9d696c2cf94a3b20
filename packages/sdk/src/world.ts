/** `World`: validates a game's calls, encodes their data, and passes them to the `PeerNode`. */
import {
  AoicastError,
  assertArgument,
  assertHandler,
  assertKnownOptions,
  assertNoOptions,
  decodePayload,
  encodePayload,
  formatValue,
  isBetween,
  isName,
  isPlainObject,
  markUnwrappable,
  MAX_EVENT_BYTES,
  MAX_MESSAGE_BYTES,
  MAX_STATE_BYTES,
  NAME_CONSTRAINT,
  validatePosition,
  type Position,
} from '@aoicast/base';
import { RESERVED_TYPES, type PeerNode, type Service, type ServicePort, type Settings } from '@aoicast/core';
import { equalBytes } from '@noble/ciphers/utils.js';
import type { EmitOptions, RequestOptions, World } from './types.ts';
import type { AnyEvent, AnyRequestHandler, WorldEventDispatcher } from './world-event-dispatcher.ts';

const REQUEST_TIMEOUT_MS = 10_000;

type EventHandler = (event: AnyEvent) => unknown;

/** For an event or request type that the game defines. */
function assertEventType(type: string): void {
  assertArgument(isName(type), 'bad-type', 'The type', NAME_CONSTRAINT, type);
  if (RESERVED_TYPES.includes(type)) {
    throw new AoicastError(
      'bad-type',
      `'${type}' is reserved: the SDK raises ${RESERVED_TYPES.join(', ')} itself. Pick another name.`,
    );
  }
}

export function encodeState(state: object): Uint8Array {
  return encodePayload(state, 'state', MAX_STATE_BYTES);
}

/** Its methods need no `this`, so a game can pass them around. */
export function createWorld(
  node: PeerNode,
  dispatcher: WorldEventDispatcher,
  { aoiRadius, observer }: Settings,
  position: Position,
  encodedState: Uint8Array,
): World {
  // Decoded from what was sent, so that it shares nothing with the game's own objects.
  let state = decodePayload(encodedState).data as object;

  function assertJoined(call: string): void {
    if (!dispatcher.hasLeft) return;
    throw new AoicastError('left', `${call}() was called after leave(). Call joinWorld() to play again.`);
  }

  function encodeMessage(call: string, type: string, data: unknown, maxBytes: number): Uint8Array {
    assertJoined(call);
    assertEventType(type);
    if (observer) {
      throw new AoicastError(
        'observer',
        `An observer is in nobody's peers, so it cannot ${call}(). Join without observer: true.`,
      );
    }
    return encodePayload(data, `${call}('${type}'): data`, maxBytes);
  }

  function encodeUnicast(call: string, peerId: string, type: string, data: unknown): Uint8Array {
    const payload = encodeMessage(call, type, data, MAX_MESSAGE_BYTES);
    if (dispatcher.peers.has(peerId)) return payload;
    throw new AoicastError(
      'unknown-peer',
      `${call}(): ${formatValue(peerId)} is not in world.peers. Pass the id of a peer that is.`,
    );
  }

  const world = {
    id: node.id,
    aoiRadius,
    peers: dispatcher.peers,
    get position() {
      return { ...position };
    },
    get state() {
      return state;
    },
    get status() {
      return dispatcher.status;
    },

    onAOIEvent(typeOrHandler: string | EventHandler, handler: EventHandler, options?: unknown) {
      assertNoOptions('onAOIEvent()', typeof typeOrHandler === 'function' ? handler : options);
      if (typeof typeOrHandler === 'function') return dispatcher.subscribe(undefined, typeOrHandler);
      assertArgument(isName(typeOrHandler), 'bad-type', 'The type', NAME_CONSTRAINT, typeOrHandler);
      return dispatcher.subscribe(typeOrHandler, handler);
    },
    onStatus(handler: Parameters<World['onStatus']>[0], options?: unknown) {
      assertNoOptions('onStatus()', options);
      return dispatcher.statusHandlers.add(undefined, handler);
    },
    onRequest(type: string, handler: AnyRequestHandler, options?: unknown) {
      assertNoOptions('onRequest()', options);
      assertEventType(type);
      assertHandler(handler);
      return dispatcher.setRequestHandler(type, handler);
    },

    // A game loop often runs one more frame after leave(), so this alone is then ignored rather than refused.
    move(to: Position, options?: unknown) {
      assertNoOptions('move()', options);
      position = validatePosition(to, aoiRadius);
      if (dispatcher.status !== 'left') node.move(position);
    },
    async teleport(to: Position, options?: unknown) {
      assertNoOptions('teleport()', options);
      assertJoined('teleport');
      position = validatePosition(to, aoiRadius);
      await node.teleport(position);
    },
    setState(partial: object, options?: unknown) {
      assertNoOptions('setState()', options);
      assertJoined('setState');
      assertArgument(isPlainObject(partial), 'bad-data', 'The state', 'a plain object', partial);
      const encoded = encodeState({ ...state, ...partial });
      if (equalBytes(encoded, encodedState)) return;
      encodedState = encoded;
      state = decodePayload(encoded).data as object;
      node.setState(encoded);
    },
    emit(type: string, data: unknown, options: EmitOptions = {}) {
      const payload = encodeMessage('emit', type, data, MAX_EVENT_BYTES);
      assertKnownOptions('emit()', options, ['reliable', 'radius']);
      const { reliable = true, radius } = options;
      assertArgument(typeof reliable === 'boolean', 'bad-option', 'reliable', 'true or false', reliable);
      const isInRange = radius === undefined || isBetween(radius, 0, aoiRadius);
      assertArgument(
        isInRange,
        'bad-option',
        'radius',
        `a number from 0 to aoiRadius (${aoiRadius})`,
        radius,
      );
      node.emit(type, payload, reliable, radius);
    },
    async send(peerId: string, type: string, data: unknown, options?: unknown) {
      assertNoOptions('send()', options);
      await node.send(peerId, type, encodeUnicast('send', peerId, type, data));
    },
    async request(peerId: string, type: string, data: unknown, options?: RequestOptions | null) {
      assertKnownOptions('request()', options ?? {}, ['timeoutMs']);
      const timeoutMs = options?.timeoutMs ?? REQUEST_TIMEOUT_MS;
      assertArgument(
        isBetween(timeoutMs, 1, Infinity),
        'bad-option',
        'timeoutMs',
        'a number from 1 up',
        timeoutMs,
      );
      return node.request(peerId, type, encodeUnicast('request', peerId, type, data), timeoutMs);
    },

    openService(name: string, create: (port: ServicePort) => Service, options?: unknown) {
      assertNoOptions('openService()', options);
      assertJoined('openService');
      assertArgument(isName(name), 'bad-option', "A service's name", NAME_CONSTRAINT, name);
      assertHandler(create);
      return node.openService(name, create);
    },

    now: () => node.getTimeMs(),
    stats(options?: unknown) {
      assertNoOptions('stats()', options);
      return node.getStats();
    },
    leave(options?: unknown) {
      assertNoOptions('leave()', options);
      return node.leave();
    },
  } satisfies Record<keyof World, unknown>;
  markUnwrappable(world);
  // The game's types are unchecked at run time, except by `validate`.
  return world as unknown as World;
}
