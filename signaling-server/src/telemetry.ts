/** Turns events into log lines and metrics. No event carries a token, a ticket or a signal's data. */
import type { MatchmakerEvent } from './matchmaking/context.ts';
import { StrictTokenBucket } from './matchmaking/rate-limiter.ts';
import type { Logger } from './options.ts';

export type DropReason = 'flood' | 'join-timeout' | 'not-reading' | 'protocol';

export type StunOutcome = 'answered' | 'keep-alive' | 'over-budget';

export type ServerEvent =
  | MatchmakerEvent
  /** A socket was closed without a rejection message. */
  | { type: 'dropped'; reason: DropReason }
  | { type: 'stun'; outcome: StunOutcome };

/** Any client can cause these lines, and must not be able to fill the disk. Metrics count them all. */
const LOG_RATE = { burst: 100, perSecond: 2 };

export class Telemetry {
  private readonly logger: Logger;
  private readonly nowMs: () => number;
  count: ((event: ServerEvent) => void) | undefined;
  private readonly rejectionLogLimiter = new StrictTokenBucket(LOG_RATE);
  private readonly errorLogLimiter = new StrictTokenBucket(LOG_RATE);
  private readonly warnings = new Set<string>();

  constructor(logger: Logger, nowMs: () => number) {
    this.logger = logger;
    this.nowMs = nowMs;
  }

  readonly recordEvent = (event: ServerEvent): void => {
    this.count?.(event);
    if (event.type === 'joined' || event.type === 'left') {
      const { type, ...peer } = event;
      this.logger.debug(peer, type);
    } else if (event.type === 'refused' && event.cause instanceof Error) {
      if (this.errorLogLimiter.tryConsume(1, this.nowMs()))
        this.logger.error({ error: event.cause.stack }, 'a join failed');
    }
  };

  logRejection(fields: { address: string; code: string; reason?: string }): void {
    if (this.rejectionLogLimiter.tryConsume(1, this.nowMs())) this.logger.info(fields, 'turned away');
  }

  warnOnce(message: string): void {
    if (!this.warnings.has(message)) this.logger.warn({}, message);
    this.warnings.add(message);
  }
}
