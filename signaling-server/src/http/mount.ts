/**
 * Puts the signaling routes in front of an HTTP server's listeners, present and future. Node calls every
 * listener for every request, so adding one could not keep the application from answering these requests too.
 */
import type { IncomingMessage, Server, ServerResponse } from 'node:http';
import type { Duplex } from 'node:stream';
import { SOCKET_PATH } from '@aoicast/core';

export interface Routes {
  /** `next` passes the request to the application, and is undefined where there is none. */
  request(request: IncomingMessage, response: ServerResponse, next: (() => void) | undefined): void;
  upgrade(request: IncomingMessage, socket: Duplex, head: Buffer): void;
}

type UpgradeCallback = (request: IncomingMessage) => boolean;

export function getRequestPath({ url = '' }: IncomingMessage): string {
  return url.split('?', 1)[0]!;
}

export function rejectUpgrade(socket: Duplex, status: string): void {
  socket.on('error', () => {});
  socket.end(`HTTP/1.1 ${status}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n`, () => socket.destroy());
}

/** Returns a function that restores the server's `emit`, `shouldUpgradeCallback` and listeners. */
export function mountRoutes(server: Server, routes: Routes): () => void {
  const emit = server.emit.bind(server) as (event: string, ...args: unknown[]) => boolean;
  let isMounted = true;

  function isSignalingUpgrade(request: IncomingMessage): boolean {
    const isWebSocket = request.headers.upgrade?.toLowerCase() === 'websocket';
    return isMounted && isWebSocket && getRequestPath(request) === `${SOCKET_PATH}/`;
  }

  // Node destroys an accepted upgrade if the server has no listener. This one is attached only from acceptance
  // to dispatch, since Node's default callback would otherwise accept every upgrade on its account.
  function placeholderListener(): void {}

  function acceptUpgrade(request: IncomingMessage): boolean {
    server.off('upgrade', placeholderListener);
    if (!isSignalingUpgrade(request)) return false;
    server.on('upgrade', placeholderListener);
    return true;
  }

  function intercept(event: string, ...args: unknown[]): boolean {
    const request = args[0] as IncomingMessage;
    if (isMounted && event === 'request') {
      const next = server.listenerCount('request') > 0 ? () => emit(event, ...args) : undefined;
      routes.request(request, args[1] as ServerResponse, next);
    } else if (event === 'upgrade' && isSignalingUpgrade(request)) {
      server.off('upgrade', placeholderListener);
      routes.upgrade(request, args[1] as Duplex, args[2] as Buffer);
    } else {
      return emit(event, ...args);
    }
    return true;
  }

  server.emit = intercept;
  const restoreCallback = prependUpgradeCallback(server, acceptUpgrade);
  return () => {
    isMounted = false;
    server.off('upgrade', placeholderListener);
    restoreCallback();
    if (server.emit === intercept) server.emit = emit;
  };
}

/**
 * Consults `accept` before the application's `shouldUpgradeCallback`, even one that is assigned later. Node
 * serves an upgrade that both decline, such as the h2c offer of `curl --http2`, as an ordinary request.
 */
function prependUpgradeCallback(server: Server, accept: UpgradeCallback): () => void {
  const property = 'shouldUpgradeCallback';
  const descriptor = Object.getOwnPropertyDescriptor(server, property)!;
  let applicationCallback = Reflect.get(server, property) as UpgradeCallback;

  // Binds the current callback, so that an application which wraps the property's value does not recurse.
  function getCombinedCallback(): UpgradeCallback {
    const fallback = applicationCallback;
    return (request) => accept(request) || fallback.call(server, request);
  }

  Object.defineProperty(server, property, {
    get: getCombinedCallback,
    set(callback: UpgradeCallback) {
      applicationCallback = callback;
    },
  });
  return () => {
    if (Object.getOwnPropertyDescriptor(server, property)?.get !== getCombinedCallback) return;
    Object.defineProperty(server, property, descriptor);
    Reflect.set(server, property, applicationCallback);
  };
}
