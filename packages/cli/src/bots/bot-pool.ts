/** Peers in this process, on real WebRTC, that follow the simulator's random walk. */
import type { Point } from '@aoicast/base';
import { joinWorld } from '@aoicast/node';
import type { World } from '@aoicast/sdk';
import { createRandomWalk, type Trajectory } from '@aoicast/sim';

const STEP_MS = 100;
const MEAN_TURN_INTERVAL_MS = 3_000;

export interface BotPoolOptions {
  server: string;
  world: string;
  aoiRadius: number;
  token?: string;
  state?: object;
  area: { width: number; height: number };
  centre: Point;
  /** In units a second. */
  speed: number;
}

export class BotPool {
  private readonly options: BotPoolOptions;
  /** How long each join took. */
  readonly joinMs: number[] = [];
  private readonly trajectories = new Map<World, Trajectory>();
  private readonly moveTimer = setInterval(() => this.moveBots(), STEP_MS);
  private botCount = 0;

  constructor(options: BotPoolOptions) {
    this.options = options;
  }

  get worlds(): World[] {
    return [...this.trajectories.keys()].filter(({ status }) => status !== 'left');
  }

  async join(signal: AbortSignal): Promise<void> {
    const { area, centre, speed, state, ...options } = this.options;
    const startMs = performance.now();
    const walk = createRandomWalk({ ...area, speed, turnMs: MEAN_TURN_INTERVAL_MS }, Math.random, startMs);
    const trajectory: Trajectory = (nowMs) => {
      const { x, y } = walk(nowMs);
      return { x: centre.x + x - area.width / 2, y: centre.y + y - area.height / 2 };
    };
    const world = await joinWorld({
      ...options,
      position: trajectory(startMs),
      state: { name: `Bot ${++this.botCount}`, ...state },
      // One signal for each join: Node warns of a leak when more than ten listen to the same one.
      signal: AbortSignal.any([signal]),
    });
    this.joinMs.push(performance.now() - startMs);
    this.trajectories.set(world, trajectory);
  }

  async leave(): Promise<void> {
    clearInterval(this.moveTimer);
    await Promise.all(this.worlds.map((world) => world.leave()));
  }

  private moveBots(): void {
    for (const [world, trajectory] of this.trajectories) world.move(trajectory(performance.now()));
  }
}
