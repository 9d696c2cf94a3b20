/** The arena's own page and rules, among 100 scripted ships that circle on screen and shoot. Nothing is sent. */
import { moveAlong, computeNoise, type Point } from '../../examples/arena/src/geometry.ts';
import { SITES } from '../../examples/arena/src/map.ts';
import type { Ship } from '../../examples/arena/src/messages.ts';
import type { Network } from '../../examples/arena/src/network.ts';
import { startGameLoop } from '../../examples/arena/src/page/play.ts';
import { Player } from '../../examples/arena/src/player.ts';

const SHIP_COUNT = 100;
const SHOTS_PER_SECOND = 100;

function createScriptedShip(i: number): Ship {
  const centre = { x: 1000 * (computeNoise(i, 0) - 0.5), y: 500 * (computeNoise(i, 1) - 0.5) };
  return {
    id: `ship ${i}`,
    state: {
      name: `Pilot ${i}`,
      hue: (i * 137) % 360,
      bot: true,
      hp: 1 + (i % 5),
      shielded: false,
      score: i,
    },
    get position() {
      const angle = i + performance.now() / 600;
      return { ...moveAlong(centre, angle, 80), heading: angle + Math.PI / 2 };
    },
  };
}

const others = Array.from({ length: SHIP_COUNT }, (_, i) => createScriptedShip(i));
const world = {
  id: 'local',
  status: 'online',
  position: { x: 0, y: 0 },
  state: { name: 'Me', hue: 200, bot: false, hp: 5, shielded: true, score: 0 },
  peers: new Map(others.map((ship) => [ship.id, ship])),
  now: () => performance.now(),
  move: (position: Point) => (world.position = position),
  setState() {},
  onStatus() {},
};
const network = {
  world,
  entities: {
    nearby: new Map(SITES.map((site) => [site.id, { ...site, state: { hp: 3 } }])),
    onAOIEvent() {},
  },
  getShips: () => [world, ...others],
  listen() {},
  findEveryone: async () => [],
};

const player = new Player(network as unknown as Network);
startGameLoop(player);

let shots = 0;
const startMs = world.now();
setInterval(() => {
  for (; shots < ((world.now() - startMs) / 1000) * SHOTS_PER_SECOND; shots++) {
    const ship = others[shots % SHIP_COUNT];
    if (ship) player.bullets.add(ship, { ...ship.position, angle: shots }, world.now());
  }
}, 10);
