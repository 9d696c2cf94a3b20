/** Helper types that check and infer a player's or an entity's state. */

/** Any subset of the keys of `State`. `StatePatch` then decides which of them may be `undefined`. */
export type LoosePatch<State> = { [Key in keyof State]?: State[Key] | undefined };

/** `Patch`, with `undefined` (which deletes a key) allowed only for optional keys, and no key outside `State`. */
export type StatePatch<State, Patch> = {
  [Key in keyof Patch]: Key extends keyof State ? State[Key] : never;
};

/** A patch with a computed key, such as `{ [key]: value }`, whose keys the type checker does not know. */
export type ComputedPatch<Key extends string> = string extends Key ? Record<Key, unknown> : never;

/** Makes the option `state` required where `State` has a required key. */
export type RequiredState<State> = Record<never, never> extends State ? unknown : { state: State };

/**
 * The state type that is inferred from an initial state. It admits further keys, and an initial `null` or `[]`
 * does not constrain later values.
 */
export type InferredState<Initial> = {
  -readonly [Key in keyof Initial]: Initial[Key] extends null | undefined
    ? unknown
    : Initial[Key] extends never[]
      ? unknown[]
      : Initial[Key];
} & Record<string, unknown>;
