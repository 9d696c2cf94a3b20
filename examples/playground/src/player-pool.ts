/** Walkers in a simulated world, whose number, speed and network can change as it runs. */
import { createSimulation, type World } from 'aoicast/sim';
import { AOI_RADIUS, HEIGHT, type Settings, WIDTH } from './messages.ts';

export const STEP_MS = 50;
const JOINS_PER_STEP = 4;
const MEAN_TURN_INTERVAL_MS = 4_000;

export class PlayerPool {
  settings: Settings;
  readonly sim = createSimulation({ latencyMs: 40, jitterMs: 5 });
  readonly worlds = new Map<string, World>();
  private readonly directions = new WeakMap<World, number>();
  private pendingJoinCount = 0;
  private isServerUp = true;

  constructor(settings: Settings) {
    this.settings = settings;
  }

  async step(): Promise<void> {
    this.sim.setNetwork({ loss: this.settings.loss });
    this.resize();
    for (const world of this.worlds.values()) this.walk(world);
    await this.sim.run(STEP_MS);
  }

  /** No peer replaces it, so that what follows is the recovery alone. */
  crash(id: string): void {
    const world = this.worlds.get(id);
    if (!world) return;
    this.sim.crash(world);
    this.worlds.delete(id);
    this.settings.crowd--;
  }

  setServer(isUp: boolean): void {
    if (isUp === this.isServerUp) return;
    this.isServerUp = isUp;
    if (isUp) this.sim.startServer();
    else this.sim.stopServer();
  }

  private resize(): void {
    const { crowd } = this.settings;
    for (const world of [...this.worlds.values()].slice(crowd)) {
      this.worlds.delete(world.id);
      void world.leave();
    }
    const joinCount = this.isServerUp
      ? Math.min(crowd - this.worlds.size - this.pendingJoinCount, JOINS_PER_STEP)
      : 0;
    for (let i = 0; i < joinCount; i++) void this.join();
  }

  private async join(): Promise<void> {
    const position = { x: WIDTH * Math.random(), y: HEIGHT * Math.random() };
    this.pendingJoinCount++;
    // It fails if the server is stopped meanwhile, and is made up for once that is back.
    const world = await this.sim
      .join({ position, aoiRadius: AOI_RADIUS, iaoiRadius: this.settings.iaoiRadius })
      .catch(() => undefined);
    this.pendingJoinCount--;
    if (world) this.worlds.set(world.id, world);
  }

  private walk(world: World): void {
    const { x, y } = world.position;
    let direction = this.directions.get(world);
    if (direction === undefined || Math.random() < STEP_MS / MEAN_TURN_INTERVAL_MS)
      direction = 2 * Math.PI * Math.random();
    const reach = (this.settings.speed * STEP_MS) / 1000;
    const fits = (at: number, step: number, size: number): boolean => at + step >= 0 && at + step <= size;
    if (!fits(x, reach * Math.cos(direction), WIDTH)) direction = Math.PI - direction;
    if (!fits(y, reach * Math.sin(direction), HEIGHT)) direction = -direction;
    this.directions.set(world, direction);
    world.move({ x: x + reach * Math.cos(direction), y: y + reach * Math.sin(direction) });
  }
}
