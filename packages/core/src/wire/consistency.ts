/** The messages of the consistency check, which `multicast/consistency-checker.ts` describes. */
import { Reader, Writer } from '@aoicast/base';
import { SIGNATURE_BYTES } from './keys.ts';
import { readSnapshot, writeSnapshot, type PeerSnapshot } from './peer-snapshot.ts';

/** A summary of what one peer currently knows about another. */
export interface PeerDigest {
  /** In whole steps of `DIGEST_STEP_RADII`. */
  x: number;
  y: number;
  /** 0 for a peer that has none. */
  z: number;
  /** The number of its latest event plus the version of its state. */
  count: number;
}

export const DIGEST_STEP_RADII = 1 / 64;

/** A heartbeat with its snapshot, for its origin to sign. */
export interface SignedHeartbeat {
  heartbeatMs: number;
  /** Relayed heartbeats timestamped before this are accepted only if they are signed too. */
  untilMs: number;
  revision: number;
  snapshot: PeerSnapshot;
}

export const SIGNING_PERIOD_MS = 30_000;

export function writeDigest(writer: Writer, { x, y, z, count }: PeerDigest): void {
  writer
    .int(x)
    .int(y)
    .uint(2 * count + Number(z !== 0));
  if (z !== 0) writer.int(z);
}

export function readDigest(reader: Reader): PeerDigest {
  const x = reader.int();
  const y = reader.int();
  const doubled = reader.uint();
  return { x, y, z: doubled % 2 === 1 ? reader.int() : 0, count: Math.floor(doubled / 2) };
}

export function encodeHeartbeatBody({
  heartbeatMs,
  untilMs,
  revision,
  snapshot,
}: SignedHeartbeat): Uint8Array {
  const writer = new Writer()
    .uint(heartbeatMs)
    .uint(untilMs - heartbeatMs)
    .u8(revision);
  writeSnapshot(writer, snapshot, heartbeatMs);
  return writer.finish();
}

export function readHeartbeatBody(signed: Uint8Array): SignedHeartbeat {
  const reader = new Reader(signed.subarray(0, -SIGNATURE_BYTES));
  const heartbeatMs = reader.uint();
  return {
    heartbeatMs,
    untilMs: heartbeatMs + reader.uint(2 * SIGNING_PERIOD_MS),
    revision: reader.u8(),
    snapshot: readSnapshot(reader, heartbeatMs),
  };
}
