/** The game on Colyseus: it sends its position to the room, and draws the state that it is sent. */
import { Client } from '@colyseus/sdk';
import { registerAdapter } from '../player.ts';
import type { State } from './colyseus-server.ts';

registerAdapter(async ({ player, server, position, onEvent }) => {
  const room = await new Client(server).joinOrCreate<State>('walkers', { player, ...position });
  room.onMessage('ping', onEvent);
  return {
    move: ({ x, y }, isUpdateDue) => void (isUpdateDue && room.send('move', [x, y])),
    broadcast: (sentAtMs) => room.send('ping', sentAtMs),
    // The map is absent until the view first holds someone.
    shown: () => [...(room.state?.walkers?.values() ?? [])].map((walker) => [walker.player, walker]),
    links: () => 1,
  };
});
