/**
 * Frames an RPC message: signs it if required and splits it into fragments. Reassembles and verifies received
 * ones.
 */
import { bytes, decode, encode, struct, uint, union, type PeerId } from '@aoicast/base';
import { MAX_TICKET_BYTES, SIGNATURE_BYTES, type Member } from '@aoicast/core';
import { concatBytes } from '@noble/hashes/utils.js';
import type { DhtRuntime } from '../dht-runtime.ts';
import { MAX_FRAGMENT_BYTES, target, type Target } from '../routing/packet.ts';

export const MAX_BODY_BYTES = 2 ** 20;
/** A signed message is valid if its timestamp is within this of the shared clock. */
export const SIGNATURE_VALIDITY_MS = 15_000;

const MAX_MESSAGE_BYTES = MAX_BODY_BYTES + 4096;
const CHUNK_BYTES = MAX_FRAGMENT_BYTES - 32;
const MAX_FRAGMENTS = Math.ceil(MAX_MESSAGE_BYTES / CHUNK_BYTES) + 1;
/** Beyond this, fragments are dropped and counted until older ones expire. */
const MAX_BUFFERED_FRAGMENTS = 1024;
const MAX_KNOWN_TICKETS = 2048;

const message = bytes(MAX_MESSAGE_BYTES);
/** Signing the target and the time stops a relay from replaying the message to another peer, or later. */
const signingInput = struct({ target, sentAtMs: uint, message });
const rpcFrame = union({
  plain: { message },
  signed: { ticket: bytes(MAX_TICKET_BYTES), signed: bytes(MAX_MESSAGE_BYTES + 2 * SIGNATURE_BYTES) },
  fragment: { messageId: uint, index: uint, fragmentCount: uint, chunk: bytes(CHUNK_BYTES) },
});

export interface ReceivedMessage {
  message: Uint8Array;
  origin: PeerId;
  user: string | undefined;
  authLevel: 'none' | 'link' | 'signature';
}

interface PartialMessage {
  chunks: Map<number, Uint8Array>;
  isDirect: boolean;
  deadlineMs: number;
}

export class RpcFramer {
  private readonly runtime: DhtRuntime;
  private readonly isLocalTarget: (target: Target) => boolean;
  private messageId = 0;
  private bufferedFragmentCount = 0;
  private readonly partialMessages = new Map<string, PartialMessage>();
  private readonly verifiedMembers = new Map<PeerId, Member>();

  constructor(runtime: DhtRuntime, isLocalTarget: (target: Target) => boolean) {
    this.runtime = runtime;
    this.isLocalTarget = isLocalTarget;
  }

  encodeUnsigned(message: Uint8Array): Uint8Array[] {
    return this.splitFrame(encode(rpcFrame, { type: 'plain', message }));
  }

  async encodeSigned(message: Uint8Array, target: Target): Promise<Uint8Array[]> {
    const { port, world } = this.runtime;
    const signed = await port.sign(
      encode(signingInput, { target, sentAtMs: Math.round(world.now()), message }),
    );
    return this.splitFrame(encode(rpcFrame, { type: 'signed', ticket: port.ticket(), signed }));
  }

  /** Resolves to undefined until the last fragment has arrived, and for a rejected message. */
  async decodeFragment(
    fragment: Uint8Array,
    origin: PeerId,
    isDirect: boolean,
  ): Promise<ReceivedMessage | undefined> {
    let frame = decode(rpcFrame, fragment);
    if (frame.type === 'fragment') {
      const reassembled = this.reassemble(frame, origin, isDirect);
      if (!reassembled) return undefined;
      ({ isDirect } = reassembled);
      frame = decode(rpcFrame, reassembled.bytes);
    }
    if (frame.type === 'signed') return this.verifySigned(frame.ticket, frame.signed, origin);
    if (frame.type === 'fragment') return void this.runtime.port.drop('malformed');
    return { message: frame.message, origin, user: undefined, authLevel: isDirect ? 'link' : 'none' };
  }

  async verifyTicket(peerId: PeerId, ticket: Uint8Array): Promise<Member | undefined> {
    const member = this.verifiedMembers.get(peerId) ?? (await this.runtime.port.identify(ticket));
    if (member?.id !== peerId) return undefined;
    if (this.verifiedMembers.size >= MAX_KNOWN_TICKETS) this.verifiedMembers.clear();
    this.verifiedMembers.set(peerId, member);
    return member;
  }

  tick(nowMs: number): void {
    for (const [key, { deadlineMs }] of this.partialMessages) if (nowMs > deadlineMs) this.deletePartial(key);
  }

  private async verifySigned(
    ticket: Uint8Array,
    signed: Uint8Array,
    origin: PeerId,
  ): Promise<ReceivedMessage | undefined> {
    const { port, world } = this.runtime;
    const member = await this.verifyTicket(origin, ticket);
    const signedInput = await member?.verify(signed);
    if (!member || !signedInput) return void port.drop(member ? 'bad-signature' : 'bad-ticket');
    const { target, sentAtMs, message } = decode(signingInput, signedInput);
    if (!this.isLocalTarget(target) || Math.abs(world.now() - sentAtMs) > SIGNATURE_VALIDITY_MS)
      return void port.drop('no-route');
    return { message, origin, user: member.user, authLevel: 'signature' };
  }

  private splitFrame(frame: Uint8Array): Uint8Array[] {
    if (frame.length <= MAX_FRAGMENT_BYTES) return [frame];
    const messageId = this.messageId++;
    const fragmentCount = Math.ceil(frame.length / CHUNK_BYTES);
    return Array.from({ length: fragmentCount }, (_, index) => {
      const chunk = frame.subarray(index * CHUNK_BYTES, (index + 1) * CHUNK_BYTES);
      return encode(rpcFrame, { type: 'fragment', messageId, index, fragmentCount, chunk });
    });
  }

  private reassemble(
    {
      messageId,
      index,
      fragmentCount,
      chunk,
    }: { messageId: number; index: number; fragmentCount: number; chunk: Uint8Array },
    origin: PeerId,
    isDirect: boolean,
  ): { bytes: Uint8Array; isDirect: boolean } | undefined {
    const { port } = this.runtime;
    if (fragmentCount > MAX_FRAGMENTS || index >= fragmentCount) return void port.drop('malformed');
    if (this.bufferedFragmentCount >= MAX_BUFFERED_FRAGMENTS) return void port.drop('over-limit');
    const key = `${origin} ${messageId}`;
    const partial: PartialMessage = this.partialMessages.get(key) ?? {
      chunks: new Map(),
      isDirect,
      deadlineMs: port.nowMs() + SIGNATURE_VALIDITY_MS,
    };
    this.partialMessages.set(key, partial);
    partial.isDirect &&= isDirect;
    if (!partial.chunks.has(index)) this.bufferedFragmentCount++;
    partial.chunks.set(index, chunk);
    if (partial.chunks.size < fragmentCount) return undefined;
    this.deletePartial(key);
    const chunks = [...partial.chunks].sort((a, b) => a[0] - b[0]).map(([, chunk]) => chunk);
    return { bytes: concatBytes(...chunks), isDirect: partial.isDirect };
  }

  private deletePartial(key: string): void {
    this.bufferedFragmentCount -= this.partialMessages.get(key)?.chunks.size ?? 0;
    this.partialMessages.delete(key);
  }
}
