/** Simulated players, each following a trajectory as a game would: by calling `move` every frame. */
import { getDistance, type Point } from '@aoicast/base';
import type { World, WorldOptions } from '@aoicast/sdk';
import TinyQueue from 'tinyqueue';
import type { Simulation } from '../simulation.ts';
import type { Trajectory } from './random-walk.ts';

/** Each game's frames fall on multiples of this. A finer resolution would slow the simulator down. */
const FRAME_RESOLUTION_MS = 5;
/** Its multiples spread evenly over a period, however many of them are taken. */
const GOLDEN_RATIO = (1 + Math.sqrt(5)) / 2;

export interface ScenarioGame {
  events: { ping: number };
}

export interface Player {
  readonly trajectory: Trajectory;
  readonly joinedAtMs: number;
  /** The ground truth. */
  position: Point;
  /** Undefined until the server has admitted it. */
  world: World<ScenarioGame> | undefined;
  /** When it left, crashed or froze. */
  goneAtMs: number | undefined;
  resumeAtMs: number;
}

export type PlayerOptions = Omit<WorldOptions<ScenarioGame>, 'position'>;

export class PlayerPool {
  readonly sim: Simulation;
  readonly options: PlayerOptions;
  readonly frameMs: number;
  readonly players: Player[] = [];
  readonly byId = new Map<string, Player>();
  /** Called once a player has its world. */
  readonly onJoined = new Set<(player: Player, world: World<ScenarioGame>) => void>();
  /** Called every `frameMs`, with every `position` up to date. */
  readonly onFrame = new Set<() => void>();
  private readonly taskQueue = new TinyQueue<{ atMs: number; task: () => void }>(
    [],
    (a, b) => a.atMs - b.atMs,
  );

  constructor(sim: Simulation, options: PlayerOptions, frameMs = 50) {
    this.sim = sim;
    this.options = options;
    this.frameMs = frameMs;
  }

  /** The players that have joined or are joining, and have not left, crashed or frozen. */
  get present(): Player[] {
    return this.players.filter((player) => player.goneAtMs === undefined);
  }

  add(trajectory: Trajectory, options: Partial<PlayerOptions> = {}): Player {
    const position = trajectory(this.sim.now);
    const player: Player = {
      trajectory,
      joinedAtMs: this.sim.now,
      position,
      world: undefined,
      goneAtMs: undefined,
      resumeAtMs: Infinity,
    };
    this.players.push(player);
    this.sim.join<ScenarioGame>({ ...this.options, ...options, position }).then(
      (world) => {
        player.world = world;
        this.byId.set(world.id, player);
        if (player.goneAtMs !== undefined) void world.leave();
        else for (const listener of this.onJoined) listener(player, world);
      },
      // Makes `run` reject, where the caller can catch it.
      (error: unknown) =>
        this.schedule(this.sim.now, () => {
          throw error;
        }),
    );
    return player;
  }

  remove(player: Player, how: 'leave' | 'crash'): void {
    player.goneAtMs = this.sim.now;
    if (how === 'leave') void player.world?.leave();
    else if (player.world) this.sim.crash(player.world);
  }

  freeze(player: Player, durationMs: number): void {
    if (!player.world) return;
    this.sim.freeze(player.world, durationMs);
    player.goneAtMs = this.sim.now;
    player.resumeAtMs = this.sim.now + durationMs;
  }

  /** Has `run` call `task` at `atMs`. */
  schedule(atMs: number, task: () => void): void {
    this.taskQueue.push({ atMs: Math.round(atMs), task });
  }

  async run(durationMs: number): Promise<void> {
    const { sim, taskQueue, frameMs } = this;
    const endMs = sim.now + Math.round(durationMs);
    while (sim.now < endMs) {
      const fromMs = sim.now;
      const nextStepMs = FRAME_RESOLUTION_MS * (Math.floor(fromMs / FRAME_RESOLUTION_MS) + 1);
      await sim.run(Math.max(0, Math.min(endMs, nextStepMs, taskQueue.peek()?.atMs ?? Infinity) - fromMs));
      while ((taskQueue.peek()?.atMs ?? Infinity) <= sim.now) taskQueue.pop()?.task();

      const isFrameDue = (phaseMs: number): boolean =>
        Math.floor((sim.now + phaseMs) / frameMs) > Math.floor((fromMs + phaseMs) / frameMs);
      const isSampled = isFrameDue(0) || sim.now === endMs;
      this.players.forEach((player, index) => {
        if (sim.now >= player.resumeAtMs) [player.goneAtMs, player.resumeAtMs] = [undefined, Infinity];
        if (player.goneAtMs !== undefined) return;
        // The frames of real games are not in phase.
        const isMoveDue = isFrameDue(index * GOLDEN_RATIO * frameMs);
        if (isMoveDue || isSampled) player.position = player.trajectory(sim.now);
        if (isMoveDue) player.world?.move(player.position);
      });
      if (isFrameDue(0)) for (const frame of this.onFrame) frame();
    }
  }

  /** Calls `visit` with every ordered pair of `players` that is truly within the AOI radius. */
  forEachPair(players: Player[], visit: (observer: Player, other: Player) => void): void {
    const { aoiRadius } = this.options;
    const byX = [...players].sort((a, b) => a.position.x - b.position.x);
    byX.forEach((a, i) => {
      for (let b = byX[++i]; b && b.position.x - a.position.x <= aoiRadius; b = byX[++i]) {
        if (getDistance(a.position, b.position) > aoiRadius) continue;
        visit(a, b);
        visit(b, a);
      }
    });
  }
}
