import type { PeerId, Position } from '@aoicast/base';
import type { Box } from '@aoicast/spatial';

/** A player to which the local peer sends updates of its entities. */
export interface ReplicationTarget {
  readonly id: PeerId;
  box: Box;
  /** When the player registered `box`. */
  atMs: number;
  position: Position;
  interestReceivedAtMs: number;
  inFlightCount: number;
  failureCount: number;
  backoffUntilMs: number;
  /** The one-way delay, from the round-trip times of updates. */
  delayMs: number | undefined;
  bytesPerSecond: number;
}
