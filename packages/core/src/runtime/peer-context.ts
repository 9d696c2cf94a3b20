import type { PeerId } from '@aoicast/base';
import type { TrafficMeter } from '../metrics/traffic-meter.ts';
import type { BanList } from '../security/ban-list.ts';
import type { SignatureService } from '../security/signature-service.ts';
import type { Identity } from '../wire/keys.ts';
import type { Platform } from './platform.ts';
import type { RelayRateLimiter } from './relay-rate-limiter.ts';
import type { CommonSettings } from './settings.ts';
import type { SharedClock } from './shared-clock.ts';

/**
 * The dependencies that all components of one peer share.
 *
 * There are two clocks. `nowMs` is always the platform's, and times everything local. `worldMs` is the shared
 * one, and is the only time that goes on the wire.
 */
export interface PeerContext {
  readonly id: PeerId;
  readonly worldKey: string;
  readonly settings: CommonSettings;
  readonly platform: Platform;
  readonly identity: Identity;
  readonly clock: SharedClock;
  readonly signatures: SignatureService;
  readonly meter: TrafficMeter;
  readonly relayLimiter: RelayRateLimiter;
  readonly banList: BanList;
  /** Schedules a flush of the links no later than `atMs`. */
  wakeAt(atMs: number): void;
}
