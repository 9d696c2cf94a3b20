/** Reliable, ordered messages between two peers, encrypted end to end so that no relay can read or forge them. */
import { AoicastError, type PeerId } from '@aoicast/base';
import type { DropReason } from '../metrics/stats.ts';
import type { PeerTable } from '../multicast/peer-table.ts';
import type { TrackedPeer } from '../multicast/tracked-peer.ts';
import type { OverlayRouter } from '../overlay/overlay-router.ts';
import type { PeerContext } from '../runtime/peer-context.ts';
import type { QuotaAccount } from '../runtime/relay-rate-limiter.ts';
import type { Cipher } from '../wire/keys.ts';
import { CHUNK_BYTES, encodeSegment, readSegment, type Chunk, type ChunkAck } from '../wire/unicast.ts';
import { ReassemblyBuffer } from './reassembly-buffer.ts';
import { SendBuffer } from './send-buffer.ts';

/** For each direction, over all peers. Past it, a `send` is refused and an arriving chunk dropped. */
const MAX_QUEUED_BYTES = 96 * 1024 * 1024;
const MAX_QUEUED_MESSAGES = 10_000;
/** An older segment is dropped, and a session outlives that age, so no segment can be replayed. */
const MAX_SEGMENT_AGE_MS = 20_000;
const SESSION_TTL_MS = 3 * MAX_SEGMENT_AGE_MS;
/** Chunk numbers start at the time in ms times this, which is past those of any expired session. */
const CHUNKS_PER_MS = 64;

/** With more than this queued for one peer, it is dialled, since relays forward only within their spare budget. */
const BULK_BYTES = 128 * 1024;

/** How long a send may make no progress. A peer that has gone out of range usually will not accept it. */
const STALL_TIMEOUT_MS = { visible: 10_000, invisible: 3000 };

/** With routing header, encryption overhead and packet headers. */
const ACK_BYTES = 170;

interface UnicastSession extends QuotaAccount {
  responseBytes: number;
  cipher: Cipher;
  sendBuffer: SendBuffer;
  reassemblyBuffer: ReassemblyBuffer;
  activeAtMs: number;
  receivedAtMs: number;
  /** An ack is waiting to be sent with the next message, or else at the next tick. */
  isAckPending: boolean;
}

export class UnicastTransport {
  private readonly context: PeerContext;
  private readonly peers: PeerTable;
  private readonly router: OverlayRouter;
  /** Returns false for a message that cannot be accepted yet. */
  private readonly tryDeliver: (from: PeerId, message: Uint8Array) => boolean;
  private readonly sessions = new Map<PeerId, UnicastSession>();

  constructor(
    context: PeerContext,
    peers: PeerTable,
    router: OverlayRouter,
    tryDeliver: (from: PeerId, message: Uint8Array) => boolean,
  ) {
    this.context = context;
    this.peers = peers;
    this.router = router;
    this.tryDeliver = tryDeliver;
  }

  /** Resolves once the recipient has acknowledged the whole message. */
  async send(to: PeerId, message: Uint8Array): Promise<void> {
    const session = this.getOrCreateSession(to);
    if (!session) throw createPeerLeftError(to);
    const { sendBuffer } = session;
    const queuedBytes = this.sumOverSessions((other) => other.sendBuffer.queuedBytes);
    if (queuedBytes + message.length > MAX_QUEUED_BYTES || sendBuffer.queuedCount >= MAX_QUEUED_MESSAGES) {
      throw new AoicastError(
        'queue-full',
        `More than ${MAX_QUEUED_BYTES / 2 ** 20} MiB, or ${MAX_QUEUED_MESSAGES} messages to one peer, would be ` +
          'waiting to be sent. Await earlier calls before making more.',
      );
    }
    if (session.isAckPending) this.sendAck(to, session);
    return sendBuffer.add(message, this.context.platform.nowMs());
  }

  /** Returns false if it is dropped. */
  receive(from: PeerId, ciphertext: Uint8Array): boolean {
    const { meter, clock, id } = this.context;
    const session = this.getOrCreateSession(from);
    if (!session) return this.drop('no-route');
    const plaintext = session.cipher.open(ciphertext);
    if (!plaintext) return this.drop('bad-signature');
    const segment = meter.decode(readSegment, plaintext);
    if (!segment) return false;
    if (segment.fromLowerId !== from < id) return this.drop('bad-signature');
    if (clock.getTimeMs() - segment.sentAtMs > MAX_SEGMENT_AGE_MS) return this.drop('stale-mail');
    if (segment.body.kind !== 'ack')
      return this.handleChunk(from, session, segment.body) || this.drop('over-limit');
    session.sendBuffer.handleAck(segment.body.next, this.context.platform.nowMs());
    return true;
  }

  /** Whether the upload budget allows a response to this peer now. If not, the peer retransmits its request. */
  tryReserveResponse(id: PeerId): boolean {
    const session = this.sessions.get(id);
    return !!session && this.context.relayLimiter.tryAcquire(2 * ACK_BYTES + session.responseBytes, session);
  }

  /**
   * The next responses are assumed to be as large. A bulk response is the game's own choice, and counts as one
   * chunk.
   */
  recordResponseSize(id: PeerId, bytes: number): void {
    const session = this.sessions.get(id);
    if (session) session.responseBytes = Math.min(CHUNK_BYTES, bytes);
  }

  /**
   * For `tryDeliver` to call on a request. An immediate ack would take the frame that is free now, and delay
   * the response until the next.
   */
  delayAck(from: PeerId): void {
    const session = this.sessions.get(from);
    if (session) session.isAckPending = true;
  }

  /** Whether a long message from this peer is partly received, and still making progress. */
  isReceivingFrom(id: PeerId, nowMs: number): boolean {
    const session = this.sessions.get(id);
    return (
      session !== undefined &&
      session.reassemblyBuffer.bufferedBytes > 0 &&
      nowMs - session.receivedAtMs < STALL_TIMEOUT_MS.invisible
    );
  }

  tick(nowMs: number): void {
    for (const [id, session] of this.sessions) {
      if (session.isAckPending) this.sendAck(id, session);
      const peer = this.peers.get(id);
      if (peer && session.sendBuffer.queuedBytes > BULK_BYTES)
        peer.bulkUntilMs = nowMs + STALL_TIMEOUT_MS.invisible;
      const timeoutMs = peer?.isVisible ? STALL_TIMEOUT_MS.visible : STALL_TIMEOUT_MS.invisible;
      if (session.sendBuffer.tick(nowMs) > timeoutMs) {
        session.sendBuffer.fail(
          new AoicastError(
            'timeout',
            `A message to peer ${id} timed out: no acknowledgement for ${timeoutMs} ms. Retry when world.peers has that id.`,
          ),
        );
      }
      if (nowMs - session.activeAtMs > SESSION_TTL_MS) this.sessions.delete(id);
    }
  }

  /** Fails what is queued for one peer, or for all. */
  fail(error: Error, id?: PeerId): void {
    for (const [other, { sendBuffer }] of this.sessions) if (other === (id ?? other)) sendBuffer.fail(error);
  }

  private drop(reason: DropReason): false {
    this.context.meter.drop(reason);
    return false;
  }

  /** Returns false if the buffers are full. */
  private handleChunk(from: PeerId, session: UnicastSession, chunk: Chunk): boolean {
    const { platform, relayLimiter } = this.context;
    const { reassemblyBuffer } = session;
    session.receivedAtMs = platform.nowMs();
    // A last chunk that is next in order frees more than it takes.
    const isFreeing = chunk.isLast && chunk.number <= Math.max(reassemblyBuffer.next, chunk.base);
    const isFull =
      !isFreeing && this.sumOverSessions((other) => other.reassemblyBuffer.bufferedBytes) > MAX_QUEUED_BYTES;
    const wasAckPending = session.isAckPending;
    if (isFull || !reassemblyBuffer.add(chunk)) return false;
    // Only one ack is delayed, so that a run of requests keeps the sender's window moving.
    if (!wasAckPending && session.isAckPending) return true;
    // Acks for a run of small messages could otherwise amplify them. The next tick acknowledges them all.
    session.isAckPending = chunk.isLast && !relayLimiter.tryAcquire(ACK_BYTES, session);
    if (!session.isAckPending) this.sendAck(from, session);
    return true;
  }

  private getOrCreateSession(id: PeerId): UnicastSession | undefined {
    const session = this.sessions.get(id) ?? this.createSession(this.peers.get(id));
    if (session) session.activeAtMs = this.context.platform.nowMs();
    return session;
  }

  private createSession(peer: TrackedPeer | undefined): UnicastSession | undefined {
    const cipher = peer?.signedState && this.context.identity.deriveCipher(peer.getTicket().encryptionKey);
    if (!cipher) return undefined;
    const { id } = peer;
    const session: UnicastSession = {
      cipher,
      sendBuffer: new SendBuffer(this.context.clock.getTimeMs() * CHUNKS_PER_MS, (chunk) =>
        this.transmit(id, cipher, chunk),
      ),
      reassemblyBuffer: new ReassemblyBuffer((message) => this.tryDeliver(id, message)),
      activeAtMs: 0,
      receivedAtMs: 0,
      isAckPending: false,
      responseBytes: 0,
      quotaBucket: undefined,
    };
    this.sessions.set(id, session);
    return session;
  }

  private sendAck(to: PeerId, session: UnicastSession): void {
    session.isAckPending = false;
    this.transmit(to, session.cipher, { kind: 'ack', next: session.reassemblyBuffer.next });
  }

  private transmit(to: PeerId, cipher: Cipher, body: Chunk | ChunkAck): void {
    const { id, clock } = this.context;
    const plaintext = encodeSegment({ fromLowerId: id < to, sentAtMs: clock.getTimeMs(), body });
    this.router.send(to, 'unicast', cipher.seal(plaintext));
  }

  private sumOverSessions(measure: (session: UnicastSession) => number): number {
    let sum = 0;
    for (const session of this.sessions.values()) sum += measure(session);
    return sum;
  }
}

export function createPeerLeftError(id: PeerId): AoicastError {
  return new AoicastError(
    'peer-left',
    `Peer ${id} left the world first. Treat this as you would its 'leave' event.`,
  );
}
