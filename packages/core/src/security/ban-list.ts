/** The peers that exceeded a limit. While banned they are neither dialled nor answered, but are still relayed. */
import { BoundedMap, type PeerId } from '@aoicast/base';

const BAN_DURATION_MS = 600_000;
/** Past this, the oldest ban is lifted. */
const MAX_BANNED_PEERS = 1024;

export class BanList {
  private readonly untilMs = new BoundedMap<PeerId, number>(MAX_BANNED_PEERS);

  add(peerId: PeerId, nowMs: number): void {
    this.untilMs.set(peerId, nowMs + BAN_DURATION_MS);
  }

  has(peerId: PeerId, nowMs: number): boolean {
    return nowMs < (this.untilMs.get(peerId) ?? -Infinity);
  }
}
