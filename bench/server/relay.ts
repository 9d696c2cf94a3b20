/** Relayed signals a second and memory per client, beside PeerJS's server, through the same WebSocket client. */
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { WebSocket } from 'ws';
import { createClient, runConcurrently, getLoopbackAddress, printMetric, getRandomPosition } from './load.ts';
import { PEERJS, startAoicast, startPeerJs, type ServerProcess } from './servers.ts';

const OFFER = randomBytes(975).toString('base64');
const IN_FLIGHT = 200;
const TIMEOUT_MS = 120_000;

interface Client {
  id: string;
  socket: WebSocket;
}

interface ServerAdapter {
  start(): Promise<ServerProcess>;
  connect(url: string, n: number): Promise<Client>;
  createSignalFrame(id: string): string;
}

const SERVER_ADAPTERS: Record<string, ServerAdapter> = {
  aoicast: {
    start: startAoicast,
    connect: (url, n) => createClient(url, n).join(getRandomPosition()),
    createSignalFrame: (id) => `42["message",{"type":"signal","to":"${id}","data":"${OFFER}"}]`,
  },
  [PEERJS]: {
    start: startPeerJs,
    async connect(url, n) {
      const id = randomBytes(12).toString('hex');
      const options = { localAddress: getLoopbackAddress(n), perMessageDeflate: false };
      const socket = new WebSocket(`${url}/peerjs?key=peerjs&id=${id}&token=${n}`, options);
      await once(socket, 'message');
      return { id, socket: socket.on('error', () => {}) };
    },
    createSignalFrame: (id) => `{"type":"OFFER","dst":"${id}","payload":"${OFFER}"}`,
  },
};

export async function compareRelayWithPeerJs(clientCount: number, signals: number): Promise<void> {
  for (const [name, adapter] of Object.entries(SERVER_ADAPTERS)) {
    console.log(`${name}: ${clientCount} clients pass on ${signals} signals of ${OFFER.length} B`);
    const server = await adapter.start();
    const idle = await server.read('memory');
    const clients = await runConcurrently(clientCount, 64, (n) => adapter.connect(server.url, n));
    const full = await server.read('memory');
    const startMs = performance.now();
    await relaySignals(clients, signals, adapter);
    const seconds = (performance.now() - startMs) / 1000;
    const { cpuMs } = await server.read('cpu');

    printMetric('resident memory per client', (full.rss - idle.rss) / clientCount / 1000, 'kB');
    printMetric('heap per client', (full.heapUsed - idle.heapUsed) / clientCount / 1000, 'kB');
    printMetric('relayed', signals / seconds, 'a second');
    printMetric('relayed, per second of server CPU', (1000 * signals) / (cpuMs - full.cpuMs), '');
    await server.stop();
  }
}

/** Whoever gets a signal sends one to another at random. It ends only if every one of them arrives. */
function relaySignals(clients: Client[], signals: number, adapter: ServerAdapter): Promise<void> {
  let [sent, received] = [0, 0];
  function sendFrom(n: number): void {
    if (sent++ >= signals) return;
    const other = (n + 1 + Math.floor(Math.random() * (clients.length - 1))) % clients.length;
    clients[n]!.socket.send(adapter.createSignalFrame(clients[other]!.id));
  }

  return new Promise((resolve, reject) => {
    setTimeout(() => reject(new Error(`Only ${received} signals arrived`)), TIMEOUT_MS).unref();
    clients.forEach(({ socket }, n) =>
      socket.removeAllListeners('message').on('message', (frame: Buffer) => {
        // socket.io's ping.
        if (frame.length === 1) socket.send('3');
        if (frame.length < OFFER.length) return;
        if (++received === signals) resolve();
        sendFrom(n);
      }),
    );
    for (let n = 0; n < IN_FLIGHT; n++) sendFrom(n);
  });
}
