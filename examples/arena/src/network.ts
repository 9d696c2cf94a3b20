/**
 * The arena's networking, for the page and the bots alike. The rest of the game only draws `world.peers` and
 * `entities.nearby`, and moves its own ship and sets its state.
 */
import { AoicastError, type World, type WorldOptions } from 'aoicast';
import { openEntities } from 'aoicast/entities';
import { getDistance, type Point } from './geometry.ts';
import { createHunterKind } from './hunter.ts';
import { BOUNDS, type Site } from './map.ts';
import { type Game, type Kinds, type Ship, type Shot, validate } from './messages.ts';
import { AOI_RADIUS, COIN_REACH, COIN_RETURN_MS, HUNTER_HP } from './rules.ts';

/** `joinWorld` with a server filled in, or the simulator's `join`. */
export type Join = (options: WorldOptions<Game>) => Promise<World<Game>>;
export type Network = Awaited<ReturnType<typeof connect>>;

interface Listener {
  shot(from: Ship, shot: Shot, firedAtMs: number): void;
  chat(from: Ship, text: string): void;
  down(ship: Ship, by: string): void;
}

export async function connect(join: Join, position: Point, state: Game['state']) {
  const world = await join({
    world: 'arena',
    aoiRadius: AOI_RADIUS,
    position,
    state,
    validate,
    // Fewer links than the defaults give, so that even a few players show relaying.
    iaoiRadius: 200,
    maxLinks: 8,
  });
  const getShips = (): Ship[] => [world, ...world.peers.values()].filter((ship) => ship.state.hp > 0);

  const entities = openEntities<Kinds>(world, {
    bounds: BOUNDS,
    findable: true,
    kinds: {
      coin: {
        canTake: (self, caller) => getDistance(self.position, caller.position) < 2 * COIN_REACH,
        forgetAfterMs: COIN_RETURN_MS,
      },
      hunter: createHunterKind(getShips),
    },
  });

  return {
    world,
    entities,
    getShips,
    listen({ shot, chat, down }: Listener): void {
      world.onAOIEvent('shot', ({ peer, data, sentAt }) => shot(peer, data, Math.min(sentAt, world.now())));
      world.onAOIEvent('chat', ({ peer, data }) => chat(peer, data.text));
      world.onAOIEvent('down', ({ peer, data }) => down(peer, data.by));
    },
    // By the time a lost shot was sent again, its bullet would be gone.
    shoot: (shot: Shot) => world.emit('shot', shot, { reliable: false }),
    say: (text: string) => world.emit('chat', { text }),
    announceDown: (by: string) => world.emit('down', { by }),
    /** True for exactly one of those who race for it. */
    takeCoin: (id: string) => entities.take(id).catch(ignoreExpectedError),
    hitHunter: (id: string) => entities.call(id, 'hit').catch(ignoreExpectedError),
    /** Any player may try: an id that exists, or was recently removed, is not spawned again. */
    spawnAt: ({ id, kind, position }: Site) =>
      entities
        .spawn(kind, { id, position, state: kind === 'hunter' ? { hp: HUNTER_HP } : {} })
        .catch(ignoreExpectedError),
    findEveryone: () => entities.findPlayers(BOUNDS).catch(ignoreExpectedError),
    findFriend: (id: string) => entities.findPlayer(id).catch(ignoreExpectedError),
  };
}

/** Another player was first, or the call timed out. The game continues, and retries when it next can. */
function ignoreExpectedError(error: unknown): undefined {
  if (!(error instanceof AoicastError)) throw error;
}
