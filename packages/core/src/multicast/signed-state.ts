/** A peer's signed, versioned state and its ticket. Other peers receive both before it enters. */
import { equalBytes } from '@noble/ciphers/utils.js';
import { concatBytes } from '@noble/hashes/utils.js';
import { SIGNATURE_BYTES } from '../wire/keys.ts';
import type { StateBody } from '../wire/peer-message.ts';

export interface VerifiedTicket {
  readonly ticket: Uint8Array;
  /** The state version that first had this ticket. A neighbour with that version needs no second copy. */
  readonly ticketSince: number;
  readonly user: string | undefined;
}

export class SignedState implements VerifiedTicket {
  readonly version: number;
  readonly epoch: number;
  readonly observer: boolean;
  readonly ticketSince: number;
  readonly user: string | undefined;
  /**
   * One copy of the ticket and the signed body: a second array would cost more than either, and a view would
   * retain its packet.
   */
  private readonly bytes: Uint8Array;
  private readonly ticketLength: number;
  private readonly stateLength: number;

  constructor(
    { version, epoch, observer, state }: StateBody,
    signed: Uint8Array,
    verifiedTicket: VerifiedTicket,
  ) {
    this.version = version;
    this.epoch = epoch;
    this.observer = observer;
    this.ticketSince = verifiedTicket.ticketSince;
    this.user = verifiedTicket.user;
    this.bytes = concatBytes(verifiedTicket.ticket, signed);
    this.ticketLength = verifiedTicket.ticket.length;
    this.stateLength = state.length;
  }

  get ticket(): Uint8Array {
    return this.bytes.subarray(0, this.ticketLength);
  }

  get signed(): Uint8Array {
    return this.bytes.subarray(this.ticketLength);
  }

  get state(): Uint8Array {
    return this.bytes.subarray(-SIGNATURE_BYTES - this.stateLength, -SIGNATURE_BYTES);
  }

  hasState(other: Uint8Array): boolean {
    return equalBytes(other, this.state);
  }
}
