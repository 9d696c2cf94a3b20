/** The join sequence, which is the same on every platform. */
import { AoicastError, validatePosition } from '@aoicast/base';
import { PeerNode, type Platform, type Settings } from '@aoicast/core';
import { assertServerUrl, resolveSettings } from './options.ts';
import type { JoinOptions, World, WorldOptions } from './types.ts';
import { createWorld, encodeState } from './world.ts';
import { WorldEventDispatcher } from './world-event-dispatcher.ts';

export async function joinWithPlatform(
  options: JoinOptions,
  createPlatform: (server: string) => Platform | Promise<Platform>,
): Promise<World> {
  const settings = resolveSettings(options);
  assertServerUrl(options.server);
  try {
    return await joinWithSettings(options, settings, () => createPlatform(options.server));
  } catch (error) {
    if (!(error instanceof AoicastError) || error.code !== 'server-unreachable') throw error;
    throw new AoicastError(error.code, `${options.server}: ${error.message}`);
  }
}

export async function joinWithSettings(
  options: WorldOptions,
  settings: Settings,
  createPlatform: () => Platform | Promise<Platform>,
): Promise<World> {
  const { signal } = options;
  const position = validatePosition(options.position, settings.aoiRadius);
  const state = encodeState(options.state ?? {});
  const platform = await createPlatform();
  const identity = await platform.createIdentity();
  const createAbortError = (): AoicastError =>
    new AoicastError('aborted', 'The join was aborted through its signal.', { cause: signal?.reason });
  if (signal?.aborted) throw createAbortError();

  const dispatcher = new WorldEventDispatcher(platform);
  const node = new PeerNode(platform, identity, settings, position, state, dispatcher.listener);
  const listenerController = new AbortController();
  try {
    await new Promise<void>((resolve, reject) => {
      signal?.addEventListener('abort', () => reject(createAbortError()), {
        signal: listenerController.signal,
      });
      node.joined.then(resolve, reject);
    });
  } catch (error) {
    await node.leave();
    throw error;
  } finally {
    listenerController.abort();
  }
  return createWorld(node, dispatcher, settings, position, state);
}
