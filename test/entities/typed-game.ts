/** A user's program. It is type-checked, and never run. */
import { joinWorld } from 'aoicast';
import { openEntities } from 'aoicast/entities';

interface Kinds {
  coin: object;
  wolf: { state: { hp: number }; methods: { hit(blow: { damage: number }): number; howl(): void } };
}

const world = await joinWorld<{ state: { name: string } }>({
  server: '',
  position: { x: 0, y: 0 },
  aoiRadius: 1,
  state: { name: 'ann' },
});
const bounds = { min: { x: 0, y: 0 }, max: { x: 1, y: 1 } };
const { position } = world;

const entities = openEntities<Kinds>(world, {
  bounds,
  kinds: {
    coin: { canTake: (self, caller) => caller.position.x === self.position.x },
    wolf: {
      tick: (self, dtMs) => self.setState({ hp: self.state.hp + dtMs }),
      methods: { hit: (self, { damage }) => self.state.hp - damage, howl: async () => {} },
    },
  },
});
await entities.spawn('coin', { position });
await entities.call('wolf:1', 'howl');
(await entities.call('wolf:1', 'hit', { damage: 2 })) satisfies number;
entities.onAOIEvent(
  'leave',
  ({ entity, reason }) => entity.kind === 'wolf' && entity.state.hp.toFixed() + reason,
);

// @ts-expect-error: there is no such kind
await entities.spawn('dragon', { position });
// @ts-expect-error: a wolf has state
await entities.spawn('wolf', { position });
// @ts-expect-error: there is no such method
await entities.call('wolf:1', 'pet');
// @ts-expect-error: the argument is missing
await entities.call('wolf:1', 'hit');
// @ts-expect-error: the response is a number
(await entities.call('wolf:1', 'hit', { damage: 2 })) satisfies string;
// @ts-expect-error: a wolf's methods are missing
openEntities<Kinds>(world, { bounds, kinds: { coin: {}, wolf: {} } });

const loose = openEntities(world, {
  bounds,
  kinds: {
    coin: {},
    wolf: { methods: { hit: (self, blow: { damage: number }) => Number(self.state.hp) - blow.damage } },
  },
});
await loose.spawn('coin', { id: 'coin:7', position, state: {} });
await loose.call('wolf:1', 'hit', { damage: 2 });
await loose.call('wolf:1', 'howl');
