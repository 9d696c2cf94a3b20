/** As much of a Nostr relay (NIP-01) as Trystero needs. It checks no signatures, as a real one would. */
import { WebSocketServer, type WebSocket } from 'ws';

type Request =
  | ['EVENT', { id: string; tags: [string, string][] }]
  | ['REQ', string, { '#x': string[] }]
  | ['CLOSE', string];

/** Each client's topics, by subscription. */
const clients = new Map<WebSocket, Map<string, string[]>>();

const relay = new WebSocketServer({ host: '127.0.0.1', port: Number(process.argv.at(-1)) });
relay.on('listening', () => console.log('listening'));
relay.on('connection', (socket) => {
  const subscriptions = new Map<string, string[]>();
  clients.set(socket, subscriptions);
  socket.on('close', () => clients.delete(socket));
  socket.on('message', (text) => {
    const request = JSON.parse(String(text)) as Request;
    if (request[0] === 'CLOSE') return subscriptions.delete(request[1]);
    if (request[0] === 'REQ') {
      subscriptions.set(request[1], request[2]['#x']);
      return socket.send(JSON.stringify(['EOSE', request[1]]));
    }
    const event = request[1];
    socket.send(JSON.stringify(['OK', event.id, true, '']));
    for (const [client, clientSubscriptions] of clients)
      for (const [id, topics] of clientSubscriptions)
        if (event.tags.some(([, topic]) => topics.includes(topic)))
          client.send(JSON.stringify(['EVENT', id, event]));
  });
});
