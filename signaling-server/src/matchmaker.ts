/**
 * The server's matchmaking: it admits peers, returns contacts and relays signals. It has no socket, timer,
 * clock or randomness of its own, so the simulator runs it too, in Node and in browsers.
 */
import type { ClientSocket, MatchmakerContext, MatchmakerOptions } from './matchmaking/context.ts';
import { MATCHMAKER_LIMITS } from './matchmaking/limits.ts';
import { Session } from './matchmaking/session.ts';
import { WorldRegistry } from './matchmaking/world-registry.ts';

export type { ClientSocket, MatchmakerOptions };

export class Matchmaker {
  private readonly context: MatchmakerContext;

  constructor(options: MatchmakerOptions) {
    this.context = {
      ...options,
      limits: { ...MATCHMAKER_LIMITS, ...options.limits },
      registry: options.registry ?? new WorldRegistry(),
    };
  }

  /** Sends the challenge before it returns. */
  accept(socket: ClientSocket): Pick<Session, 'receive' | 'handleClose' | 'reject'> {
    return new Session(socket, this.context);
  }
}
