/** Validates the arguments of the public API. Each error names the value and the constraint. */
import {
  AoicastError,
  assertArgument,
  assertKnownOptions,
  formatValue,
  isBetween,
  isName,
  isPlainObject,
  NAME_CONSTRAINT,
  validatePosition,
} from '@aoicast/base';
import { validateBounds, type Box } from '@aoicast/spatial';
import type { EntityContext } from './entity-context.ts';
import { clampToBox } from './interest/event-region.ts';
import type { SpawnFields } from './ownership/ownership-manager.ts';
import { encodeState } from './records/field-codecs.ts';
import type { EntitiesOptions, Kind, SpawnOptions } from './types.ts';

/** A generated id is never spawned again, so its tombstone need not be retained. */
const GENERATED_ID_FORGET_MS = 0;

export interface EntitiesConfig {
  bounds: Box;
  kinds: ReadonlyMap<string, Kind>;
  findable: boolean;
  migrate: boolean;
}

export function validateOptions(options: EntitiesOptions): EntitiesConfig {
  assertKnownOptions('openEntities()', options, ['bounds', 'kinds', 'findable', 'migrate']);
  const { kinds, findable = false, migrate = true } = options;
  const bounds = validateBounds(options.bounds);
  assertBoolean('findable', findable);
  assertBoolean('migrate', migrate);
  assertArgument(isPlainObject(kinds), 'bad-option', 'kinds', 'an object such as { coin: {} }', kinds);
  for (const [name, kind] of Object.entries(kinds)) assertKind(name, kind);
  return { bounds, kinds: new Map(Object.entries(kinds)), findable, migrate };
}

export function assertBoolean(name: string, value: unknown): void {
  assertArgument(typeof value === 'boolean', 'bad-option', name, 'true or false', value);
}

function assertKind(name: string, kind: Kind): void {
  assertArgument(isName(name), 'bad-option', "A kind's name", NAME_CONSTRAINT, name);
  const path = `kinds.${name}`;
  assertKnownOptions(path, kind, ['tick', 'methods', 'canTake', 'maxDelayMs', 'forgetAfterMs']);
  const { methods = {} } = kind;
  assertArgument(isPlainObject(methods), 'bad-option', `${path}.methods`, 'an object of functions', methods);
  for (const [key, method] of Object.entries(methods))
    assertArgument(
      typeof method === 'function',
      'bad-handler',
      `${path}.methods.${key}`,
      'a function',
      method,
    );
  for (const key of ['tick', 'canTake'] as const)
    assertArgument(
      ['undefined', 'function'].includes(typeof kind[key]),
      'bad-handler',
      `${path}.${key}`,
      'a function',
      kind[key],
    );
  for (const key of ['maxDelayMs', 'forgetAfterMs'] as const)
    assertArgument(
      isBetween(kind[key] ?? 0, 0, Infinity),
      'bad-option',
      `${path}.${key}`,
      'a number of ms from 0 up',
      kind[key],
    );
}

export function assertEntityId(id: unknown): void {
  assertArgument(isName(id), 'bad-option', "An entity's id", NAME_CONSTRAINT, id);
}

export function validateSpawn(
  { kinds, bounds, aoiRadius }: EntityContext,
  kind: string,
  options: SpawnOptions,
): SpawnFields {
  const definition = kinds.get(kind);
  if (!definition) {
    const knownKinds = [...kinds.keys()].map(formatValue).join(', ') || 'none';
    throw new AoicastError(
      'unknown-kind',
      `There is no kind ${formatValue(kind)}. Add it to openEntities' kinds, which has ${knownKinds}.`,
    );
  }
  assertKnownOptions('spawn()', options, ['id', 'position', 'state', 'lifetime']);
  const { id, state = {}, lifetime = 'world' } = options;
  if (id !== undefined) assertEntityId(id);
  assertArgument(
    lifetime === 'world' || lifetime === 'owner',
    'bad-option',
    'lifetime',
    "'world' or 'owner'",
    lifetime,
  );
  assertArgument(isPlainObject(state), 'bad-data', 'The state', 'a plain object', state);

  const requested = validatePosition(options.position, aoiRadius);
  const position = clampToBox(bounds, requested);
  if (position.x !== requested.x || position.y !== requested.y || (position.z ?? 0) !== (requested.z ?? 0)) {
    throw new AoicastError(
      'out-of-bounds',
      `The position ${JSON.stringify(requested)} is outside the bounds ${JSON.stringify(bounds)}. Spawn it inside, or widen them.`,
    );
  }
  const forgetMs = definition.forgetAfterMs ?? (id === undefined ? GENERATED_ID_FORGET_MS : Infinity);
  // Larger values count as permanent, which keeps sums of timestamps exact integers.
  const forgetAfterMs = forgetMs < 2 ** 48 ? Math.round(forgetMs) : undefined;
  return { kind, position, state: encodeState(state), isOwnerScoped: lifetime === 'owner', forgetAfterMs };
}
