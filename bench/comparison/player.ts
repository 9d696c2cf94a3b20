/** Runs in each page: one player's part of the workload, on any library. It logs what it is shown. */
import type { Point } from '@aoicast/base';
import {
  FRAME_MS,
  isEventDue,
  getJoinAtMs,
  createTrajectory,
  UPDATE_MS,
  getMeasurementWindow,
  type Workload,
} from './workload.ts';

export interface PlayerConfig {
  player: number;
  server: string;
  position: Point;
  onEvent(sentAtMs: number): void;
}

export interface Adapter {
  /** `isUpdateDue` paces the libraries that send when they are told to. */
  move(position: Point, isUpdateDue: boolean): void;
  broadcast(sentAtMs: number): void;
  /** The other players that the game could draw now, by number. */
  shown(): Iterable<[number, Point]>;
  links(): number;
}

export interface Frame {
  atMs: number;
  links: number;
  shown: Record<number, Point>;
}

export interface Log {
  frames: Frame[];
  events: { sentAtMs: number; delayMs: number }[];
}

export interface PageApi {
  /** `epochMs` is the wall-clock time at which the workload starts. */
  play(workload: Workload, player: number, server: string, epochMs: number): Promise<void>;
  /** As JSON, which leaves a page far faster than objects do. */
  readLog(): string;
}

export function registerAdapter(join: (config: PlayerConfig) => Adapter | Promise<Adapter>): void {
  const log: Log = { frames: [], events: [] };

  const pageApi: PageApi = {
    async play(workload, player, server, epochMs) {
      const offsetMs = Date.now() - epochMs - performance.now();
      const nowMs = (): number => performance.now() + offsetMs;
      const sleepUntil = (atMs: number) =>
        new Promise((resolve) => setTimeout(resolve, Math.ceil(atMs - nowMs())));
      const trajectory = createTrajectory(workload, player);

      await sleepUntil(getJoinAtMs(player));
      const game = await join({
        player,
        server,
        position: trajectory(nowMs()),
        onEvent: (sentAtMs) => log.events.push({ sentAtMs, delayMs: nowMs() - sentAtMs }),
      });

      // Real players' frames are not in step.
      const phaseMs = (UPDATE_MS * player) / workload.players;
      const countSteps = (atMs: number, stepMs: number): number => Math.floor((atMs - phaseMs) / stepMs);
      for (let lastMs = nowMs(); lastMs < getMeasurementWindow(workload).endMs;) {
        await sleepUntil(phaseMs + FRAME_MS * (countSteps(lastMs, FRAME_MS) + 1));
        const atMs = nowMs();
        game.move(trajectory(atMs), countSteps(atMs, UPDATE_MS) > countSteps(lastMs, UPDATE_MS));
        if (isEventDue(workload, player, lastMs, atMs)) game.broadcast(Math.round(atMs));
        const shown: Frame['shown'] = {};
        for (const [other, { x, y }] of game.shown()) shown[other] = { x, y };
        log.frames.push({ atMs, links: game.links(), shown });
        lastMs = atMs;
      }
    },
    readLog: () => JSON.stringify(log),
  };
  Object.assign(globalThis, { pageApi });
}
