/** Implements `Entities`: validates a game's calls, encodes their data and delegates to the components. */
import {
  AoicastError,
  assertArgument,
  assertNoOptions,
  DecodeError,
  decodePayload,
  encodePayload,
  formatValue,
  isName,
  NAME_CONSTRAINT,
} from '@aoicast/base';
import { validateBox } from '@aoicast/spatial';
import type { EntityComponents } from './entity-components.ts';
import type { EntityCommand } from './entity-rpc.ts';
import { EntityFinder, findPlayer, findPlayers } from './interest/entity-finder.ts';
import { MAX_ARGUMENT_BYTES, MAX_PENDING } from './limits.ts';
import type { CommandResult } from './records/entity-record.ts';
import { collectStats } from './stats.ts';
import type { Entities, EntityEvent } from './types.ts';
import { assertBoolean, assertEntityId, validateSpawn } from './validation.ts';

const EVENT_TYPES = ['enter', 'move', 'state', 'leave'];

type EventHandler = (event: EntityEvent) => unknown;

/** The methods do not use `this`, so a game can destructure them. */
export function createEntities(components: EntityComponents): Entities {
  const { context, ownership, receiver, interestManager, commandClient, conflicts } = components;
  const finder = new EntityFinder(context);
  const spawning = new Map<string, Promise<unknown>>();
  let pendingCount = 0;
  let generatedIdCount = 0;

  async function runOperation<Result>(operationName: string, work: () => Promise<Result>): Promise<Result> {
    if (ownership.isLeaving || context.world.status === 'left')
      throw new AoicastError(
        'left',
        `${operationName}() was called after leave(). Call joinWorld() to play again.`,
      );
    if (pendingCount >= MAX_PENDING)
      throw new AoicastError(
        'queue-full',
        `${operationName}(): ${MAX_PENDING} operations are pending. Await some of them first.`,
      );
    pendingCount++;
    try {
      return await work();
    } finally {
      pendingCount--;
    }
  }

  async function runCommand(id: string, command: EntityCommand): Promise<CommandResult> {
    assertEntityId(id);
    const result = await runOperation(command.type, () =>
      commandClient.enqueue(id, command, spawning.get(id)),
    );
    if (result.type !== 'failed') return result;
    const subject = command.type === 'call' ? `The method ${formatValue(command.method)}` : 'canTake';
    const message =
      result.code === 'no-handler'
        ? result.message
        : `${subject} of ${formatValue(id)} failed: ${result.message}`;
    throw new AoicastError(result.code, message);
  }

  return {
    nearby: receiver.nearby.entities,

    onAOIEvent(typeOrHandler: string | EventHandler, handler?: (event: never) => void, options?: unknown) {
      assertNoOptions('onAOIEvent()', typeof typeOrHandler === 'function' ? handler : options);
      if (typeof typeOrHandler === 'function') return receiver.nearby.subscribe(undefined, typeOrHandler);
      assertArgument(
        EVENT_TYPES.includes(typeOrHandler),
        'bad-type',
        'The type',
        `one of ${EVENT_TYPES.join(', ')}`,
        typeOrHandler,
      );
      return receiver.nearby.subscribe(typeOrHandler, handler as EventHandler);
    },
    onConflict(handler, options?: unknown) {
      assertNoOptions('onConflict()', options);
      return conflicts.handlers.add(undefined, handler);
    },

    async spawn(kind, options) {
      const spawnFields = validateSpawn(context, kind, options);
      const { id = `${context.localPeerId}:${generatedIdCount++}` } = options;
      const earlier = spawning.get(id);
      const spawned = runOperation('spawn', async () => {
        if (earlier) await Promise.allSettled([earlier]);
        const entity = await ownership.spawn(id, spawnFields);
        if (entity?.isOwned) receiver.receiveUpdate(context.localPeerId, entity.buildUpdate());
        return entity !== undefined;
      });
      spawning.set(id, spawned);
      return spawned.finally(() => spawning.get(id) === spawned && spawning.delete(id));
    },
    async call(id: string, method: string, data?: unknown, options?: unknown) {
      assertNoOptions('call()', options);
      assertArgument(isName(method), 'bad-option', "A method's name", NAME_CONSTRAINT, method);
      const argument = encodePayload(
        data,
        `call(${formatValue(id)}, '${method}'): the argument`,
        MAX_ARGUMENT_BYTES,
      );
      // The response's type is declared by the game, and is not validated.
      return decodeResponse(await runCommand(id, { type: 'call', method, argument }), id) as never;
    },
    async take(id, options?: unknown) {
      assertNoOptions('take()', options);
      return (await runCommand(id, { type: 'take' })).type === 'taken';
    },
    async find(box, options?: unknown) {
      assertNoOptions('find()', options);
      return runOperation('find', () => finder.find(validateBox(box, context.bounds, 'box')));
    },

    async findPlayers(box, options?: unknown) {
      assertNoOptions('findPlayers()', options);
      return runOperation('findPlayers', () => findPlayers(context, validateBox(box, context.bounds, 'box')));
    },
    async findPlayer(id, options?: unknown) {
      assertNoOptions('findPlayer()', options);
      assertArgument(isName(id), 'bad-option', "A player's id", NAME_CONSTRAINT, id);
      return runOperation('findPlayer', () => findPlayer(context, id));
    },
    setFindable(findable, options?: unknown) {
      assertNoOptions('setFindable()', options);
      assertBoolean('findable', findable);
      interestManager.isFindable = findable;
    },

    stats(options?: unknown) {
      assertNoOptions('stats()', options);
      return collectStats(components);
    },
  };
}

function decodeResponse(result: CommandResult, id: string): unknown {
  if (result.type === 'removed')
    throw new AoicastError(
      'unknown-entity',
      `There is no entity ${formatValue(id)}: it was never spawned, or has been removed.`,
    );
  try {
    if (result.type === 'returned') return decodePayload(result.response).data;
  } catch (error) {
    if (!(error instanceof DecodeError)) throw error;
  }
  throw new AoicastError('request-failed', `The call to ${formatValue(id)} ran, but its response was lost.`);
}
