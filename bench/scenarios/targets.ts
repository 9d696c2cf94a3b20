/** What aoicast has to reach under its default options. */
import type { ScenarioName } from './cases.ts';

export interface ScenarioTargets {
  /** At least. */
  seen: number;
  /** The upload of the variant `direct` over aoicast's, at least. The rest are upper bounds. */
  gain?: number;
  error?: number;
  upload: number;
  newLinks?: number;
  delayMs?: number;
}

export const SCENARIO_TARGETS = {
  walk: { seen: 0.9999, error: 4, upload: 20_000, gain: 5, newLinks: 1, delayMs: 200 },
  run: { seen: 0.999, error: 14, upload: 28_000, gain: 5, newLinks: 2, delayMs: 250 },
  crowd: { seen: 0.999, error: 4, upload: 35_000, gain: 8, newLinks: 1.2, delayMs: 300 },
  sparse: { seen: 0.999, error: 8, upload: 9000, gain: 1, newLinks: 1.5, delayMs: 120 },
  room: { seen: 1, error: 2.5, upload: 8000, gain: 1, newLinks: 0, delayMs: 80 },
  twitch: { seen: 0.999, upload: 28_000 },
} satisfies Partial<Record<ScenarioName, ScenarioTargets>>;

export const COMMON_TARGETS = { ghosts: 0.001, maxLinks: 24, faultyEvents: 0 };
export const MAX_SERVER_BYTES = 50;

/** From the smallest world to any other, of upload, links and heap. */
export const MAX_GROWTH = 0.1;
export const MAX_HEAP_BYTES = 500_000;
export const MAX_TICK_MS = 0.2;
export const MAX_SLOWDOWN = 1;
export const MAX_FRAME_MS = 0.1;
export const MAX_JOIN_MS = 1500;
