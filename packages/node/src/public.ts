/** The `aoicast/node` entry, for bots and always-on peers. */
import { joinWithPlatform, type JoinFunction, type JoinOptions, type ServerOption } from '@aoicast/sdk';
import { createNodePlatform } from './platform.ts';

export { AoicastError, type ErrorCode } from '@aoicast/base';
export type * from '@aoicast/sdk/types';

/**
 * Joins a world through its signaling server. Rejects with an `AoicastError`. The world keeps the process
 * running until `leave()`.
 */
export const joinWorld = ((options: JoinOptions) =>
  joinWithPlatform(options, createNodePlatform)) as JoinFunction<ServerOption>;
