/** The `aoicast` entry, for browsers. */
import { joinWithPlatform } from './join.ts';
import { createBrowserPlatform } from './platform/browser.ts';
import type { JoinFunction, JoinOptions, ServerOption } from './types.ts';

export { AoicastError, type ErrorCode } from '@aoicast/base';
export type { ComputedPatch, LoosePatch, StatePatch } from '@aoicast/base';
export type * from './types.ts';

/** Joins a world through its signaling server. Rejects with an `AoicastError`. */
export const joinWorld = ((options: JoinOptions) =>
  joinWithPlatform(options, createBrowserPlatform)) as JoinFunction<ServerOption>;
