/** One attempt to reach the signaling server, over a WebSocket that nothing else shares. */
import { SOCKET_PATH, type ServerHandlers, type ServerMessage, type ServerSocket } from '@aoicast/core';
import { io } from 'socket.io-client';

export function connectToServer(server: string, handlers: ServerHandlers): ServerSocket {
  const { origin, pathname, search } = new URL(server);
  // To socket.io, a path in the URL names a namespace. Here it is the prefix under which a proxy serves the
  // server.
  const socket = io(origin + search, {
    path: pathname.replace(/\/+$/, '') + SOCKET_PATH,
    transports: ['websocket'],
    reconnection: false,
    forceNew: true,
  });
  let isClosed = false;

  function close(): void {
    isClosed = true;
    socket.off().disconnect();
  }

  function fail(reason: string): void {
    if (isClosed) return;
    close();
    handlers.onClose(reason);
  }

  socket.on('message', (message: ServerMessage | null) => {
    if (typeof message?.type === 'string') handlers.onMessage(message);
  });
  socket.on('connect_error', (error) => fail(describeConnectError(error)));
  socket.on('disconnect', fail);

  // When the WebSocket constructor throws, socket.io reports nothing until its timeout.
  if (socket.io.engine.readyState === 'closed') {
    queueMicrotask(() => fail('the browser refused the WebSocket; an https page needs an https server'));
  }

  return { send: (message) => void socket.send(message), close };
}

/** Node reports why a WebSocket failed, such as ECONNREFUSED. Browsers hide that from the page. */
function describeConnectError(
  error: Error & { description?: { message?: string; error?: { code?: string } } },
): string {
  return error.description?.message || error.description?.error?.code || error.message;
}
