// The SDK only ever asks socket.io for a WebSocket. This leaves its other transports out of the bundle.
const TRANSPORT = /[\\/]engine\.io-client[\\/]build[\\/]esm[\\/]transports[\\/]([\w-]+)\.js$/;

export function keepOnlyWebSocketTransport() {
  return {
    name: 'websocket-only',
    transform(code, id) {
      const name = TRANSPORT.exec(id)?.[1];
      if (name === 'index')
        return "import { WS } from './websocket.js'; export const transports = { websocket: WS };";
      if (name) return { code, moduleSideEffects: false };
    },
  };
}
