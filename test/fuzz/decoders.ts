/**
 * Each decoder in isolation. It may reject an input, but not throw anything else, nor allocate out of
 * proportion.
 */
import { getHeapStatistics } from 'node:v8';
import { MAX_SIGNAL_BYTES } from '@aoicast/base';
import { DecodeError, Reader } from '../../packages/base/src/codec/bytes.ts';
import { decodePayload } from '../../packages/base/src/codec/payload.ts';
import { readHeartbeatBody } from '../../packages/core/src/wire/consistency.ts';
import { readPacket } from '../../packages/core/src/wire/packet.ts';
import { readPeerMessage } from '../../packages/core/src/wire/peer-message.ts';
import { readSdp } from '../../packages/core/src/wire/sdp-codec.ts';
import { readServerMessage } from '../../packages/core/src/wire/server-message.ts';
import { readSignal } from '../../packages/core/src/wire/signal.ts';
import { readDelta } from '../../packages/core/src/wire/snapshot-delta.ts';
import { readTicket } from '../../packages/core/src/wire/ticket.ts';
import { readSegment, readUnicastMessage } from '../../packages/core/src/wire/unicast.ts';
import { readMessage } from '../../signaling-server/src/matchmaking/read-message.ts';
import { RejectionError } from '../../signaling-server/src/matchmaking/rejection-error.ts';

export const DECODERS = {
  packet: (bytes) => readPacket(bytes, Date.UTC(2027, 0)),
  message: readPeerMessage,
  delta: (bytes) => readDelta(new Reader(bytes)),
  'signed-heartbeat': readHeartbeatBody,
  signal: readSignal,
  description: (bytes) => readSdp(new Reader(bytes), MAX_SIGNAL_BYTES),
  ticket: readTicket,
  unicast: readSegment,
  unicastMessage: readUnicastMessage,
  payload: decodePayload,
  serverMessage: readServerMessage,
  clientMessage: readMessage,
};

/** The engine's own bookkeeping comes in steps, which the fixed part covers. A two-byte record is an object. */
const getMaxAllocatedBytes = (size) => 2 ** 20 + 100 * size;

function getAllocatedBytes() {
  const { used_heap_size, external_memory } = getHeapStatistics();
  return used_heap_size + external_memory;
}

/** Throws at the first fault, with the input in its message. Gives counts by decoder. */
export function fuzzDecoders(corpus, mutator, inputs, decoders = DECODERS) {
  const counts = {};
  for (const [name, decode] of Object.entries(decoders)) {
    const variants = Object.values(corpus[name]);
    const count = (counts[name] = { inputs: 0, accepted: 0 });
    for (; count.inputs < inputs / Object.keys(decoders).length; count.inputs++) {
      const original = mutator.pick(mutator.pick(variants));
      const input = mutator[original instanceof Uint8Array ? 'bytes' : 'json'](
        original,
        mutator.pick(variants),
      );
      try {
        if (checkDecoder(decode, input)) count.accepted++;
      } catch (cause) {
        const shown =
          input instanceof Uint8Array ? Buffer.from(input).toString('hex') : JSON.stringify(input);
        throw new Error(`${name}: ${cause.message}, on ${shown.slice(0, 2000)}`, { cause });
      }
    }
  }
  return counts;
}

function checkDecoder(decode, input) {
  const size = input instanceof Uint8Array ? input.length : JSON.stringify(input).length;
  const before = getAllocatedBytes();
  let output;
  try {
    output = decode(input);
  } catch (error) {
    if (!(error instanceof DecodeError || error instanceof RejectionError)) throw error;
  }
  const bytes = getAllocatedBytes() - before;
  if (bytes > getMaxAllocatedBytes(size)) throw new Error(`allocated ${bytes} bytes`);
  checkNumbers(output);
  return output !== undefined;
}

/** An infinite `ackDelayMs` stands for one that is too long to encode. */
function checkNumbers(value) {
  if (typeof value === 'number' && !Number.isFinite(value)) throw new Error(`let ${value} through`);
  if (value && typeof value === 'object' && !ArrayBuffer.isView(value))
    for (const [key, field] of Object.entries(value)) if (key !== 'ackDelayMs') checkNumbers(field);
}
