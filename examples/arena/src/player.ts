/** One player's side of the rules. There is no authority: each player decides what happens to its own ship. */
import { Bullets } from './bullets.ts';
import { getDistance, type Point } from './geometry.ts';
import { resolveCollisions } from './map.ts';
import type { Appearance, Ship } from './messages.ts';
import { connect, type Join, type Network } from './network.ts';
import * as rules from './rules.ts';
import { Spawner } from './spawner.ts';

const SPAWN_INTERVAL_MS = 500;

/** For code that renders the game, or replies to its chat. */
export interface PlayerListener {
  chat?(from: Ship, text: string): void;
  hit?(position: Point, by: Ship | undefined): void;
  /** By the ship or the hunter of this id. */
  hurt?(by: string): void;
  /** `by` is missing if it was a hunter, or is out of sight. */
  down?(ship: Ship, by: Ship | undefined): void;
  scored?(points: number): void;
}

/** The ship stays out of play until it is launched. */
export async function joinArena(
  join: Join,
  position: Point,
  appearance: Appearance,
  bot: boolean,
): Promise<Player> {
  const state = { ...appearance, bot, hp: 0, shielded: false, score: 0 };
  return new Player(await connect(join, resolveCollisions(position, rules.SHIP_RADIUS), state));
}

export class Player {
  readonly network: Network;
  listener: PlayerListener = {};
  readonly world: Network['world'];
  readonly bullets = new Bullets();
  /** The coins that the ship has touched, until the claim has a result. */
  readonly claims = new Set<string>();
  respawnAtMs = Infinity;
  private readonly spawner: Spawner;
  private shieldedUntilMs = 0;
  private reloadedAtMs = 0;
  private bittenAtMs = -Infinity;
  private spawnedAtMs = -Infinity;

  constructor(network: Network) {
    this.network = network;
    const world = (this.world = network.world);
    this.spawner = new Spawner(network);
    network.listen({
      shot: (from, shot, firedAtMs) => this.bullets.add(from, shot, firedAtMs),
      chat: (from, text) => this.listener.chat?.(from, text),
      down: (ship, by) => {
        if (by === world.id) this.addScore(rules.POINTS.ship);
        this.listener.down?.(ship, this.getShip(by));
      },
    });
  }

  getShip(id: string | undefined): Ship | undefined {
    return id === this.world.id ? this.world : this.world.peers.get(id ?? '');
  }

  /** Later calls only change the ship's appearance. */
  launch(appearance: Appearance): void {
    this.world.setState(appearance);
    if (this.respawnAtMs === Infinity) this.respawnAtMs = 0;
  }

  /** `thrust` is no longer than 1. */
  steer(thrust: Point, heading: number, dtMs: number): void {
    const { position, state } = this.world;
    const reach = state.hp > 0 ? rules.SHIP_UNITS_PER_MS * dtMs : 0;
    const to = { x: position.x + thrust.x * reach, y: position.y + thrust.y * reach };
    this.world.move({ ...resolveCollisions(to, rules.SHIP_RADIUS), heading });
  }

  teleport(to: Point): Promise<void> {
    return this.world.teleport(resolveCollisions(to, rules.SHIP_RADIUS));
  }

  shoot(angle: number): void {
    const { world } = this;
    if (world.state.hp === 0 || world.now() < this.reloadedAtMs) return;
    this.reloadedAtMs = world.now() + rules.RELOAD_MS;
    const shot = { x: world.position.x, y: world.position.y, angle };
    this.network.shoot(shot);
    this.bullets.add(world, shot, world.now());
  }

  say(text: string): void {
    this.network.say(text);
    this.listener.chat?.(this.world, text);
  }

  /** Applies the rules up to now. Call it many times a second. */
  update(): void {
    const { world } = this;
    const nowMs = world.now();
    if (world.state.hp === 0 && nowMs >= this.respawnAtMs) {
      this.shieldedUntilMs = nowMs + rules.SHIELD_MS;
      world.setState({ hp: rules.MAX_HP, shielded: true });
    }
    if (world.state.shielded && nowMs >= this.shieldedUntilMs) world.setState({ shielded: false });
    if (nowMs - this.spawnedAtMs >= SPAWN_INTERVAL_MS) {
      this.spawnedAtMs = nowMs;
      this.spawner.update();
    }
    this.resolveBulletHits();
    if (world.state.hp > 0) this.touchEntities();
  }

  /**
   * Everyone sees every hit, but only its target counts it: a bullet that was dodged on the target's screen has
   * missed.
   */
  private resolveBulletHits(): void {
    const { world, network, bullets } = this;
    if (bullets.inFlight.size === 0) return;
    const hunters = [...network.entities.nearby.values()].filter(({ kind }) => kind === 'hunter');
    const targets = [
      ...network
        .getShips()
        .map(({ id, position }) => ({ id, position, radius: rules.SHIP_RADIUS, isShip: true })),
      ...hunters.map(({ id, position }) => ({ id, position, radius: rules.HUNTER_RADIUS, isShip: false })),
    ];
    for (const { shooter, target } of bullets.advance(world.now(), targets)) {
      this.listener.hit?.(target.position, shooter);
      if (target.id === world.id) this.takeDamage(shooter.id);
      else if (!target.isShip && shooter === world)
        void network.hitHunter(target.id).then((isDead) => isDead && this.addScore(rules.POINTS.hunter));
    }
  }

  private touchEntities(): void {
    const { world } = this;
    const ownPosition = world.position;
    for (const { id, kind, position } of this.network.entities.nearby.values()) {
      const gap = getDistance(ownPosition, position);
      if (kind === 'coin' && gap < rules.COIN_REACH && !this.claims.has(id)) void this.claim(id);
      const isBiting = kind === 'hunter' && gap < rules.HUNTER_RADIUS + rules.SHIP_RADIUS;
      if (!isBiting || world.now() - this.bittenAtMs < rules.BITE_INTERVAL_MS) continue;
      this.bittenAtMs = world.now();
      this.listener.hit?.(ownPosition, undefined);
      this.takeDamage(id);
    }
  }

  private async claim(coinId: string): Promise<void> {
    this.claims.add(coinId);
    const hasWon = await this.network.takeCoin(coinId);
    this.claims.delete(coinId);
    if (hasWon) this.addScore(rules.POINTS.coin, 1);
  }

  private takeDamage(by: string): void {
    const { world } = this;
    if (world.state.shielded || world.state.hp === 0) return;
    world.setState({ hp: world.state.hp - 1 });
    this.listener.hurt?.(by);
    if (world.state.hp > 0) return;
    this.respawnAtMs = world.now() + rules.RESPAWN_MS;
    this.network.announceDown(by);
    this.listener.down?.(world, this.getShip(by));
  }

  private addScore(points: number, healing = 0): void {
    const { world } = this;
    if (world.status === 'left') return;
    const { score, hp } = world.state;
    world.setState({ score: score + points, hp: hp && Math.min(hp + healing, rules.MAX_HP) });
    this.listener.scored?.(points);
  }
}
