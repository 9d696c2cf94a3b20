/** Joins the world, keeps a glider for each player in range, and draws them where aoicast says they are. */
import { joinWorld } from 'aoicast';
import { showOverlay } from 'aoicast/devtools';
import { fly, getStartPosition } from './flight.ts';
import { SceneView } from './scene-view.ts';

interface Game {
  state: { hue: number };
}

/** The fog ends here, so nobody is seen to appear. */
const AOI_RADIUS = 150;

const list = document.querySelector('output')!;
const world = await joinWorld<Game>({
  server: location.origin,
  world: 'hills',
  position: getStartPosition(),
  aoiRadius: AOI_RADIUS,
  state: { hue: Math.random() },
  validate: (type, data) => type === 'state' && Number.isFinite((data as Game['state']).hue),
}).catch((error: Error) => {
  list.textContent = error.message;
  throw error;
});
showOverlay(world);

const view = new SceneView(document.querySelector('canvas')!, AOI_RADIUS);
view.add(world.id, world.state.hue);
world.onAOIEvent('enter', ({ peer }) => view.add(peer.id, peer.state.hue));
world.onAOIEvent('leave', ({ peer }) => view.remove(peer.id));

view.animate((seconds) => {
  world.move(fly(world.position, seconds));
  const players = [world, ...world.peers.values()];
  for (const { id, position } of players) view.setPosition(id, position);
  view.follow(world.position);

  const lines = players.slice(0, 10).map(({ id, position: { z = 0, heading = 0 } }) => {
    const degrees = ((Math.round((heading * 180) / Math.PI) % 360) + 360) % 360;
    return `${id === world.id ? 'You' : id.slice(0, 6)}: height ${Math.round(z)}, heading ${degrees}°`;
  });
  list.textContent = lines.join('\n');
});
