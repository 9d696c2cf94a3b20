/** What one server and one socket may use. Each is several times what honest play needs. */
import type { Rate } from './rate-limiter.ts';

export interface MatchmakerLimits {
  peersPerWorld: number;
  /** Pinned worlds open even beyond this, so that other clients cannot block them. */
  worlds: number;
  /** Of any kind, from one socket. Beyond it the socket is closed. */
  messages: Rate;
  /**
   * Contact searches for one socket. Beyond it a peer gets its previous contacts again, so it cannot enumerate
   * a world.
   */
  searches: Rate;
  /** From one socket. The first player of a world may have to answer hundreds of joiners at once. */
  signalBytes: Rate;
  /** From one socket to one peer: dozens of attempts at a link, and useless for game data. */
  signalBytesPerPair: Rate;
}

export const MATCHMAKER_LIMITS: MatchmakerLimits = {
  peersPerWorld: 100_000,
  worlds: 10_000,
  messages: { burst: 2000, perSecond: 100 },
  searches: { burst: 60, perSecond: 0.5 },
  signalBytes: { burst: 1_000_000, perSecond: 16_000 },
  signalBytesPerPair: { burst: 64_000, perSecond: 250 },
};
