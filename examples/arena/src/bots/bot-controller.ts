/** A bot's AI: it collects coins, fights hunters and other ships, and retreats at low health. */
import type { Peer } from 'aoicast';
import type { Entity } from 'aoicast/entities';
import {
  moveAlong,
  getBearing,
  type Disc,
  getDistance,
  findNearest,
  ORIGIN,
  type Point,
  getRandomPointIn,
  turnToward,
} from '../geometry.ts';
import { getFreeRange, type Nebula, ROCKS } from '../map.ts';
import type { Game, Kinds } from '../messages.ts';
import type { Player } from '../player.ts';
import { BULLET_RANGE, BULLET_UNITS_PER_MS } from '../rules.ts';

/** Slower and less exact than a person, who should enjoy meeting it. */
const THRUST = 0.5;
const AIM_ERROR_RADIANS = 0.3;
const MEAN_SHOT_INTERVAL_MS = 500;
const TURN_RADIANS_PER_MS = 0.004;

const FIGHTING_DISTANCE = 260;
const SEPARATION_DISTANCE = 130;
const RETREAT_HP = 2;
/** After a coin it ignores others for this long, or none would be left for people. */
const COIN_COOLDOWN_MS = 12_000;
const MEAN_PEACE_MS = 20_000;
const MEAN_FIGHT_MS = 8_000;

type Enemy = Peer<Game> | Entity<Kinds>;

export class BotController {
  private readonly player: Player;
  private readonly home: Nebula;
  private waypoint: Point;
  private direction = 0;
  private coinCooldownUntilMs = 0;
  private targetShipId: string | undefined;

  constructor(player: Player, home: Nebula) {
    this.player = player;
    this.home = home;
    this.waypoint = getRandomPointIn(home);
  }

  handleAttack(shipId: string): void {
    this.targetShipId = shipId;
  }

  step(dtMs: number): void {
    const { player } = this;
    const { position: ownPosition, state } = player.world;
    const rollEvent = (meanIntervalMs: number): boolean => Math.random() < dtMs / meanIntervalMs;
    if (this.targetShipId && (state.hp === 0 || rollEvent(MEAN_FIGHT_MS))) this.targetShipId = undefined;
    if (rollEvent(MEAN_PEACE_MS))
      this.targetShipId ??= findNearest(player.world.peers.values(), ownPosition)?.id;

    const enemy = this.selectEnemy();
    const targetDirection = this.avoidObstacles(
      enemy ? this.getOrbitDirection(enemy.position) : getBearing(ownPosition, this.selectDestination()),
    );
    this.direction = turnToward(this.direction, targetDirection, TURN_RADIANS_PER_MS * dtMs);
    const aim = enemy ? getLeadAngle(ownPosition, enemy) : this.direction;
    // It slows down to turn, or it would orbit a coin for ever.
    const thrust = THRUST * Math.max(0.3, Math.cos(targetDirection - this.direction));
    player.steer(moveAlong(ORIGIN, this.direction, thrust), aim, dtMs);

    if (
      enemy &&
      rollEvent(MEAN_SHOT_INTERVAL_MS) &&
      getFreeRange(ownPosition, aim, BULLET_RANGE) > getDistance(ownPosition, enemy.position)
    )
      player.shoot(aim + (Math.random() - 0.5) * AIM_ERROR_RADIANS);
    player.update();
  }

  private getNearby(kind: keyof Kinds): Entity<Kinds>[] {
    return [...this.player.network.entities.nearby.values()].filter((entity) => entity.kind === kind);
  }

  private selectEnemy(): Enemy | undefined {
    const { position: ownPosition, peers } = this.player.world;
    const targetShip = peers.get(this.targetShipId ?? '');
    const isAttackable = targetShip && targetShip.state.hp > 0 && !targetShip.state.shielded;
    return (
      findNearest(this.getNearby('hunter'), ownPosition, 0.7 * FIGHTING_DISTANCE) ??
      findNearest(isAttackable ? [targetShip] : [], ownPosition, BULLET_RANGE)
    );
  }

  /** Sideways at `FIGHTING_DISTANCE`, and inward or outward to get there. Away at low health. */
  private getOrbitDirection(enemy: Point): number {
    const { position: ownPosition, state } = this.player.world;
    const tooFar = state.hp <= RETREAT_HP ? -0.8 : getDistance(ownPosition, enemy) / FIGHTING_DISTANCE - 1;
    return getBearing(ownPosition, enemy) + (Math.PI / 2) * (1 - Math.min(tooFar, 1));
  }

  /** The nearest coin that no other ship is much nearer to, or else the waypoint. */
  private selectDestination(): Point {
    const { world, network, claims } = this.player;
    const ownPosition = world.position;
    if (getDistance(ownPosition, this.waypoint) < SEPARATION_DISTANCE)
      this.waypoint = getRandomPointIn(this.getWanderArea());
    if (claims.size > 0) this.coinCooldownUntilMs = world.now() + COIN_COOLDOWN_MS;
    if (world.now() < this.coinCooldownUntilMs && world.state.hp > RETREAT_HP) return this.waypoint;
    const ships = network.getShips();
    const reachableCoins = this.getNearby('coin').filter(
      ({ position }) => !findNearest(ships, position, 0.6 * getDistance(ownPosition, position)),
    );
    return findNearest(reachableCoins, ownPosition)?.position ?? this.waypoint;
  }

  /** Around a human player who is in its home nebula, or else that nebula. */
  private getWanderArea(): Disc {
    const person = [...this.player.world.peers.values()].find(({ state }) => !state.bot);
    const isAtHome = person && getDistance(person.position, this.home) < this.home.radius;
    return isAtHome ? { ...person.position, radius: 2 * FIGHTING_DISTANCE } : this.home;
  }

  /** Steers a direction away from other ships, and around rocks. */
  private avoidObstacles(direction: number): number {
    const { position: ownPosition, peers } = this.player.world;
    let pull = moveAlong(ORIGIN, direction, 1);
    for (const { position } of peers.values())
      pull = moveAlong(
        pull,
        getBearing(position, ownPosition),
        2 * Math.max(1 - getDistance(ownPosition, position) / SEPARATION_DISTANCE, 0),
      );
    for (const rock of ROCKS) {
      const closeness = 1 - (getDistance(ownPosition, rock) - rock.radius) / 50;
      if (closeness > 0) pull = moveAlong(pull, getBearing(rock, ownPosition) + 0.6, 1.5 * closeness);
    }
    return getBearing(ORIGIN, pull);
  }
}

/** The angle toward where the enemy will be when the bullet gets there. */
function getLeadAngle(from: Point, { position, velocity }: Enemy): number {
  const seconds = getDistance(from, position) / BULLET_UNITS_PER_MS / 1000;
  return getBearing(from, { x: position.x + velocity.x * seconds, y: position.y + velocity.y * seconds });
}
