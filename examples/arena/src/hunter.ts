/**
 * An enemy that chases the nearest ship. It runs on one player at a time, and migrates as it follows its
 * target.
 */
import type { Kind } from 'aoicast/entities';
import { moveAlong, getBearing, getDistance, findNearest, turnToward } from './geometry.ts';
import { resolveCollisions, SITES } from './map.ts';
import type { Kinds, Ship } from './messages.ts';
import { HUNTER_RADIUS, HUNTER_RETURN_MS, HUNTER_SIGHT, HUNTER_UNITS_PER_MS } from './rules.ts';

const TURN_RADIANS_PER_MS = 0.003;
/** It ignores ships further than this from its spawn point. */
const MAX_CHASE_DISTANCE = 900;

export function createHunterKind(ships: () => Ship[]): Kind<Kinds['hunter']> {
  return {
    forgetAfterMs: HUNTER_RETURN_MS,

    tick(self, dtMs) {
      const { position } = self;
      const spawnPoint = SITES.find(({ id }) => id === self.id)?.position ?? position;
      const targets = ships().filter(
        (ship) => !ship.state.shielded && getDistance(ship.position, spawnPoint) < MAX_CHASE_DISTANCE,
      );
      const goal = findNearest(targets, position, HUNTER_SIGHT)?.position ?? spawnPoint;
      // At rest, it costs no traffic.
      if (getDistance(position, goal) < HUNTER_RADIUS) return;
      const heading = turnToward(
        position.heading ?? 0,
        getBearing(position, goal),
        TURN_RADIANS_PER_MS * dtMs,
      );
      self.move({
        ...resolveCollisions(moveAlong(position, heading, HUNTER_UNITS_PER_MS * dtMs), HUNTER_RADIUS),
        heading,
      });
    },

    methods: {
      hit(self) {
        const hp = self.state.hp - 1;
        if (hp > 0) self.setState({ hp });
        else self.remove();
        return hp <= 0;
      },
    },
  };
}
