/**
 * A bot: a player with a controller, a name and some chat lines. It has no timer, so it runs in the simulator
 * too.
 */
import { getDistance, findNearest, getRandomPointIn } from '../geometry.ts';
import { CORE, NEBULAE } from '../map.ts';
import type { Ship } from '../messages.ts';
import type { Join } from '../network.ts';
import { joinArena, type Player } from '../player.ts';
import { BotController } from './bot-controller.ts';

const MEAN_CHAT_INTERVAL_MS = 90_000;

// prettier-ignore
const NAMES = [
  'Vega', 'Rigel', 'Mira', 'Altair', 'Sirius', 'Deneb', 'Spica', 'Castor', 'Pollux', 'Antares',
  'Capella', 'Mizar', 'Alcor', 'Atlas', 'Electra', 'Maia', 'Polaris', 'Procyon', 'Regulus', 'Algol',
];

export interface Bot {
  player: Player;
  step(dtMs: number): void;
}

function pickRandom<T>(choices: T[]): T | undefined {
  return choices[Math.floor(Math.random() * choices.length)];
}

function createChatLine({ world }: Player): string {
  const peers = [...world.peers.values()];
  const relayed = pickRandom(peers.filter((peer) => peer.hops > 1));
  if (relayed && Math.random() < 0.5) return `I hear ${relayed.state.name} in ${relayed.hops} hops`;
  return (
    pickRandom([
      'Catch me if you can',
      'No game server here',
      'Happy to relay for you',
      'That coin is mine',
    ]) ?? ''
  );
}

/** So that a person gets one reply, not one from every bot. */
function isNearestBot({ world }: Player, person: Ship): boolean {
  const bots = [...world.peers.values()].filter(({ state }) => state.bot);
  return !findNearest(bots, person.position, getDistance(world.position, person.position));
}

export async function joinAsBot(join: Join, index: number): Promise<Bot> {
  // Five in six live where people start, and the rest in the other nebulae.
  const home = (index % 6 === 5 && NEBULAE[1 + (Math.floor(index / 6) % (NEBULAE.length - 1))]) || CORE;
  const round = Math.floor(index / NAMES.length);
  const appearance = {
    name: `${NAMES[index % NAMES.length]}${round > 0 ? ` ${round + 1}` : ''}`,
    // The golden angle keeps any number of hues far apart.
    hue: Math.round(index * 137.5) % 360,
  };
  const player = await joinArena(join, getRandomPointIn(home), appearance, true);
  const controller = new BotController(player, home);
  player.listener = {
    chat(from) {
      if (!from.state.bot && isNearestBot(player, from))
        player.say(`Hi, ${from.state.name}! ${createChatLine(player)}`);
    },
    hurt: (by) => controller.handleAttack(by),
  };
  player.launch(appearance);

  return {
    player,
    step(dtMs) {
      controller.step(dtMs);
      if (Math.random() < dtMs / MEAN_CHAT_INTERVAL_MS) player.say(createChatLine(player));
    },
  };
}
