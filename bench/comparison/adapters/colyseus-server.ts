/** One Colyseus room, in which each client's StateView holds the players in its AOI. */
import { defineRoom, defineServer, Room, type Client } from '@colyseus/core';
import { schema, StateView, t, type SchemaType } from '@colyseus/schema';
import { WebSocketTransport } from '@colyseus/ws-transport';
import { AOI_RADIUS, UPDATE_MS } from '../workload.ts';

/** A player stays in view this far out, so that one on the edge does not flicker. */
const LEAVE_RADIUS = 1.1 * AOI_RADIUS;

const Walker = schema({ player: t.uint16(), x: t.float32(), y: t.float32() }, 'Walker');
const State = schema({ walkers: t.map(Walker).view() }, 'State');
export type State = SchemaType<typeof State>;

class Walkers extends Room<{ state: State }> {
  override state = new State();

  override onCreate(): void {
    this.patchRate = UPDATE_MS;
    this.onMessage('move', (client, [x, y]: [number, number]) => {
      this.state.walkers.get(client.sessionId)?.assign({ x, y });
    });
    this.onMessage('ping', (client, sentAtMs: number) => {
      const walker = this.state.walkers.get(client.sessionId);
      for (const other of this.clients) if (walker && other.view?.has(walker)) other.send('ping', sentAtMs);
    });
  }

  override onJoin(client: Client, { player, x, y }: { player: number; x: number; y: number }): void {
    this.state.walkers.set(client.sessionId, new Walker({ player, x, y }));
    client.view = new StateView();
  }

  override onLeave(client: Client): void {
    this.state.walkers.delete(client.sessionId);
  }

  override onBeforePatch(): void {
    for (const { sessionId, view } of this.clients) {
      const viewer = this.state.walkers.get(sessionId);
      if (!viewer || !view) continue;
      for (const other of this.state.walkers.values()) {
        const distance = Math.hypot(other.x - viewer.x, other.y - viewer.y);
        if (other !== viewer && distance <= AOI_RADIUS && !view.has(other)) view.add(other);
        else if (distance > LEAVE_RADIUS && view.has(other)) view.remove(other);
      }
    }
  }
}

const server = defineServer({
  greet: false,
  transport: new WebSocketTransport(),
  rooms: { walkers: defineRoom(Walkers) },
});
await server.listen(Number(process.argv.at(-1)), '127.0.0.1');
console.log('listening');
