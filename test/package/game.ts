/** A user's program. It is type-checked against the installed package, and never run. */
import {
  AoicastError,
  joinWorld,
  type GameTypes,
  type JoinOptions,
  type World,
  type WorldOptions,
} from 'aoicast';
import { joinWorld as joinFromNode } from 'aoicast/node';
import { createSignalingServer } from 'aoicast/server';
import { createSimulation } from 'aoicast/sim';

interface Game {
  state: { name: string; hp: number };
  events: { chat: { text: string } };
  requests: { trade: (offer: { coins: number }) => boolean };
}

const { url } = await createSignalingServer({ port: 0 });
const options = { position: { x: 0, y: 0 }, aoiRadius: 100, state: { name: 'blue', hp: 10 } };

const worlds: World<Game>[] = [
  await joinWorld<Game>({ ...options, server: url }),
  await joinFromNode<Game>({ ...options, server: url }),
  await createSimulation({ seed: 1 }).join<Game>(options),
];

for (const world of worlds) {
  world.onAOIEvent('chat', ({ peer, data }) => console.log(peer.state.hp.toFixed(), data.text.trim()));
  (await world.request('id', 'trade', { coins: 1 })) satisfies boolean;
  // @ts-expect-error: the text is a string.
  world.emit('chat', { text: 1 });
  // @ts-expect-error: there is no such event.
  world.emit('shout', {});
}

// @ts-expect-error: there is no such code.
new AoicastError('nonsense', '');

const { state: _state, ...stateless } = { ...options, server: url };
// @ts-expect-error: the state has required keys.
await joinWorld<Game>(stateless);
// @ts-expect-error: likewise in the simulator.
await createSimulation().join<Game>({ position: options.position, aoiRadius: 100 });
await joinWorld<Game>({ ...stateless, observer: true });
await joinWorld({ ...stateless, token: async () => 'jwt' });

const tagged = await joinWorld<{ state: { name: string; tag?: string } }>({
  ...stateless,
  state: { name: 'a' },
});
const patch: Partial<typeof tagged.state> = { name: 'b' };
tagged.setState(patch);
tagged.setState({ tag: undefined });
// @ts-expect-error: `undefined` would delete a required key.
tagged.setState({ name: undefined });
// @ts-expect-error: there is no such key.
tagged.setState({ name: 'b', nmae: 'b' });

const inferred = await joinWorld({ ...stateless, state: { name: 'blue', target: null, items: [] } });
for (const peer of inferred.peers.values()) peer.state.name satisfies string;
inferred.setState({ name: 'red', target: 'id', items: [1], addedLater: true });
inferred.emit('anything', 1);
// @ts-expect-error: the name is a string.
inferred.setState({ name: 1 });
inferred satisfies World;

// The game's types also come from the variable that is assigned, or from the options' own type.
const annotated: World<Game> = await joinWorld({ ...options, server: url });
const typedOptions: JoinOptions<Game> = { ...options, server: url };
(await joinWorld(typedOptions)).onAOIEvent('chat', ({ data }) => annotated.emit('chat', data));

export function joinOnServer<Types extends GameTypes>(rest: WorldOptions<Types>): Promise<World<Types>> {
  return joinWorld<Types>({ ...rest, server: url });
}

export function setKey<Key extends keyof Game['state']>(key: Key, value: Game['state'][Key]): void {
  annotated.setState({ [key]: value });
}

export function joinAnyGame<Types extends GameTypes>(all: JoinOptions<Types>): Promise<World<Types>> {
  return joinWorld(all);
}
