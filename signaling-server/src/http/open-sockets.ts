import type { Duplex } from 'node:stream';

const CLOSE_TIMEOUT_MS = 1000;

/** Destroys the socket if it is still open after `CLOSE_TIMEOUT_MS`: the other end may never complete the close. */
export function destroySoon(socket: Duplex): void {
  if (socket.destroyed) return;
  const timer = setTimeout(() => socket.destroy(), CLOSE_TIMEOUT_MS);
  socket.once('close', () => clearTimeout(timer));
}

/** Sockets that have not closed yet, in all and by address. */
export class OpenSockets {
  size = 0;
  private readonly byAddress = new Map<string, Set<Duplex>>();

  /** Oldest first. */
  getByAddress(address: string): ReadonlySet<Duplex> {
    return this.byAddress.get(address) ?? new Set();
  }

  add(address: string, socket: Duplex): void {
    const sockets = this.byAddress.get(address) ?? new Set();
    if (sockets.has(socket)) return;
    this.byAddress.set(address, sockets.add(socket));
    this.size++;
    socket.once('close', () => this.delete(address, socket));
  }

  delete(address: string, socket: Duplex): void {
    const sockets = this.byAddress.get(address);
    if (!sockets?.delete(socket)) return;
    this.size--;
    if (sockets.size === 0) this.byAddress.delete(address);
  }

  async drain(): Promise<void> {
    const all = [...this.byAddress.values()].flatMap((sockets) => [...sockets]);
    all.forEach(destroySoon);
    await Promise.all(all.map((socket) => new Promise((resolve) => socket.once('close', resolve))));
  }
}
