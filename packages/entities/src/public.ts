/** The `aoicast/entities` entry: shared objects that outlive any one player. */
import { AoicastError, assertArgument, unwrapProxy } from '@aoicast/base';
import { createEntities } from './entities.ts';
import { createEntityComponents } from './entity-components.ts';
import type { AnyKinds, AnyWorld, Entities, EntitiesOptions, KindsTypes } from './types.ts';
import { validateOptions } from './validation.ts';

export type * from './types.ts';

const entitiesByWorld = new WeakMap<object, Entities>();

/** Usable immediately: each operation waits for the other peers. Closes when the world is left. */
export function openEntities<Kinds extends KindsTypes<Kinds> = AnyKinds>(
  worldOrProxy: AnyWorld,
  options: NoInfer<EntitiesOptions<Kinds>>,
): Entities<Kinds> {
  const world = unwrapProxy(worldOrProxy);
  assertArgument(
    typeof world?.openService === 'function',
    'bad-option',
    'The world',
    'what `await joinWorld()` gave',
    world,
  );
  const config = validateOptions(options as unknown as EntitiesOptions);
  if (entitiesByWorld.has(world))
    throw new AoicastError(
      'bad-option',
      'openEntities() was already called for this world. Call it once, with all kinds.',
    );
  const entities = createEntities(createEntityComponents(world, config));
  entitiesByWorld.set(world, entities);
  // The game's types are not validated at run time.
  return entities as unknown as Entities<Kinds>;
}

/** For tools that have only the world. Undefined until the game has called `openEntities`. */
export function entitiesOf(world: AnyWorld): Entities | undefined {
  return entitiesByWorld.get(unwrapProxy(world));
}
