/**
 * Signs for the local peer, and verifies other peers' signatures. The operations run in parallel, but their
 * callbacks run in call order, so that cryptography never reorders messages.
 */
import { derivePeerId, type PeerId } from '@aoicast/base';
import { concatBytes } from '@noble/hashes/utils.js';
import type { DropReason } from '../metrics/stats.ts';
import type { TrafficMeter } from '../metrics/traffic-meter.ts';
import { SIGNATURE_BYTES, type Signer, type Verify } from '../wire/keys.ts';
import { buildSigningInput, type SignatureDomain } from '../wire/signing-input.ts';
import { readTicket, type Ticket } from '../wire/ticket.ts';

/** Verifications beyond this many pending ones are dropped and counted. */
const MAX_PENDING_VERIFICATIONS = 16_384;
/** Tickets under a server's earlier keys stay valid, so that a key rotation causes no disruption. */
const MAX_SERVER_KEYS = 3;

interface SignaturePlatform {
  verify: Verify;
  reportError(error: unknown): void;
}

export class SignatureService {
  private readonly platform: SignaturePlatform;
  private readonly signer: Signer;
  private readonly worldKey: string;
  private readonly meter: TrafficMeter;
  /** Tickets that expired before this are rejected. It does not advance while the server is unreachable. */
  expiryCutoffMs = 0;
  pendingCount = 0;
  private serverKeys: Uint8Array[] = [];
  private queue: Promise<void> = Promise.resolve();
  private isClosed = false;

  constructor(platform: SignaturePlatform, signer: Signer, worldKey: string, meter: TrafficMeter) {
    this.platform = platform;
    this.signer = signer;
    this.worldKey = worldKey;
    this.meter = meter;
  }

  trustServerKey(key: Uint8Array): void {
    const others = this.serverKeys.filter((known) => known.some((byte, i) => byte !== key[i]));
    this.serverKeys = [key, ...others].slice(0, MAX_SERVER_KEYS);
  }

  /** Passes `body`, followed by its signature, to `onSigned`. */
  sign(domain: SignatureDomain, body: Uint8Array, onSigned: (signed: Uint8Array) => void): void {
    this.enqueueOrdered(this.signUnordered(domain, body), onSigned);
  }

  /** Like `sign`, outside the ordered queue. */
  async signUnordered(domain: SignatureDomain, body: Uint8Array): Promise<Uint8Array> {
    return concatBytes(body, await this.signer.sign(buildSigningInput(domain, this.worldKey, body)));
  }

  /** `key` is undefined for a message received directly from its origin, which the link authenticates. */
  verifyOrdered(
    domain: SignatureDomain,
    signed: Uint8Array,
    key: Uint8Array | undefined,
    onVerified: () => void,
    onVerifyFailed: () => void,
  ): void {
    this.enqueueVerification(
      async () => (!key || (await this.verify(domain, signed, key)) ? undefined : 'bad-signature'),
      onVerified,
      onVerifyFailed,
    );
  }

  /** Checks that the server admitted `id` with this ticket, and that `id` signed `signed`. */
  verifyWithTicket(
    domain: SignatureDomain,
    signed: Uint8Array,
    id: PeerId,
    ticketBytes: Uint8Array,
    onVerified: (ticket: Ticket) => void,
    onVerifyFailed?: () => void,
  ): void {
    const ticket = this.decodeCurrentTicket(id, ticketBytes);
    if (!ticket) return;
    this.enqueueVerification(
      async () => {
        if (!(await this.isIssued(ticketBytes))) return 'bad-ticket';
        return (await this.verify(domain, signed, ticket.signingKey)) ? undefined : 'bad-signature';
      },
      () => onVerified(ticket),
      onVerifyFailed,
    );
  }

  /** Checks that the server admitted `id` with this ticket. */
  verifyTicket(id: PeerId, ticketBytes: Uint8Array, onVerified: (ticket: Ticket) => void): void {
    const ticket = this.decodeCurrentTicket(id, ticketBytes);
    if (!ticket) return;
    this.enqueueVerification(
      async () => ((await this.isIssued(ticketBytes)) ? undefined : 'bad-ticket'),
      () => onVerified(ticket),
    );
  }

  /** Resolves once the callbacks of all earlier calls have run. */
  waitUntilIdle(): Promise<void> {
    return this.queue;
  }

  close(): void {
    this.isClosed = true;
  }

  async isIssued(ticket: Uint8Array): Promise<boolean> {
    for (const key of this.serverKeys) if (await this.verify('ticket', ticket, key)) return true;
    return false;
  }

  verify(domain: SignatureDomain, signed: Uint8Array, key: Uint8Array): Promise<boolean> {
    const message = buildSigningInput(domain, this.worldKey, signed.subarray(0, -SIGNATURE_BYTES));
    return this.platform.verify(key, message, signed.subarray(-SIGNATURE_BYTES));
  }

  /** Undefined unless the ticket is for `id` and unexpired. Its signature is not checked here. */
  private decodeCurrentTicket(id: PeerId, bytes: Uint8Array): Ticket | undefined {
    const ticket = this.meter.decode(readTicket, bytes);
    if (!ticket || (derivePeerId(ticket.signingKey) === id && ticket.expiresAtMs >= this.expiryCutoffMs))
      return ticket;
    return void this.meter.drop('bad-ticket');
  }

  private enqueueVerification(
    findDropReason: () => Promise<DropReason | undefined>,
    onVerified: () => void,
    onVerifyFailed?: () => void,
  ): void {
    if (this.pendingCount >= MAX_PENDING_VERIFICATIONS) return this.meter.drop('over-limit');
    this.enqueueOrdered(findDropReason(), (dropReason) => {
      if (!dropReason) return onVerified();
      this.meter.drop(dropReason);
      onVerifyFailed?.();
    });
  }

  private enqueueOrdered<Result>(work: Promise<Result>, onResult: (result: Result) => void): void {
    this.pendingCount++;
    this.queue = this.queue.then(async () => {
      try {
        const result = await work;
        if (!this.isClosed) onResult(result);
      } catch (error) {
        this.platform.reportError(error);
      } finally {
        this.pendingCount--;
      }
    });
  }
}
