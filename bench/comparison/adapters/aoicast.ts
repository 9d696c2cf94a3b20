/** The game on aoicast, with default options. */
import { joinWorld } from 'aoicast';
import { registerAdapter } from '../player.ts';
import { AOI_RADIUS } from '../workload.ts';

interface Walkers {
  state: { player: number };
  events: { ping: number };
}

registerAdapter(async ({ player, server, position, onEvent }) => {
  const world = await joinWorld<Walkers>({ server, position, aoiRadius: AOI_RADIUS, state: { player } });
  world.onAOIEvent('ping', ({ data }) => onEvent(data));
  return {
    move: (to) => world.move(to),
    broadcast: (sentAtMs) => world.emit('ping', sentAtMs),
    shown: () => [...world.peers.values()].map((peer) => [peer.state.player, peer.position]),
    links: () => world.stats().links.length,
  };
});
