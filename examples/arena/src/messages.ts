/** What players send each other. One set of schemas types the world and validates what other peers send. */
import type { Peer } from 'aoicast';
import * as z from 'zod/mini';
import { MAX_CHAT_LENGTH, MAX_HP, MAX_NAME_LENGTH } from './rules.ts';

const text = (max: number) => z.string().check(z.minLength(1), z.maxLength(max));
const count = (max: number) => z.int().check(z.gte(0), z.lte(max));

const state = z.object({
  name: text(MAX_NAME_LENGTH),
  hue: count(360),
  bot: z.boolean(),
  /** At 0 a ship is out of play: shot down, or not yet launched. */
  hp: count(MAX_HP),
  shielded: z.boolean(),
  score: count(Number.MAX_SAFE_INTEGER),
});

const events = {
  shot: z.object({ x: z.number(), y: z.number(), angle: z.number() }),
  chat: z.object({ text: text(MAX_CHAT_LENGTH) }),
  down: z.object({ by: z.string() }),
};

export interface Game {
  state: z.infer<typeof state>;
  events: { [Type in keyof typeof events]: z.infer<(typeof events)[Type]> };
}

export interface Kinds {
  coin: object;
  /** `hit` returns whether it killed the hunter. */
  hunter: { state: { hp: number }; methods: { hit: () => boolean } };
}

/** The local player or another: a `World` and a `Peer` both fit. */
export type Ship = Pick<Peer<Game>, 'id' | 'state' | 'position'>;
export type Appearance = Pick<Game['state'], 'name' | 'hue'>;
export type Shot = Game['events']['shot'];

const schemas = new Map<string, z.ZodMiniType>(Object.entries({ state, ...events }));

export function validate(type: string, data: unknown): boolean {
  return schemas.get(type)?.safeParse(data).success ?? false;
}
