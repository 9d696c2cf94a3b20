/** Validates a join. Nothing about a world is revealed before the joiner has been admitted. */
import { derivePeerId, type PeerId } from '@aoicast/base';
import {
  buildJoinSigningInput,
  buildSigningInput,
  KEY_BYTES,
  PROTOCOL_VERSION,
  readTicket,
  SIGNATURE_BYTES,
  type JoinMessage,
} from '@aoicast/core';
import { equalBytes } from '@noble/ciphers/utils.js';
import type { ClientSocket, MatchmakerContext } from './context.ts';
import { readBytes } from './read-message.ts';
import { RejectionError } from './rejection-error.ts';
import { getWorldKey, type WorldSettings } from './world-registry.ts';

const MAX_NOTICES = 3;

export interface AuthenticatedPeer {
  id: PeerId;
  signingKey: Uint8Array;
  encryptionKey: Uint8Array;
  user: string | undefined;
  settings: WorldSettings;
}

/** Checks that the joiner holds its key, and that the operator admits it. */
export async function authenticatePeer(
  join: JoinMessage,
  nonce: string,
  socket: ClientSocket,
  context: MatchmakerContext,
): Promise<AuthenticatedPeer> {
  const settings = { name: join.world, aoiRadius: join.aoiRadius, version: join.version };
  const signingKey = readBytes('signingKey', join.signingKey, KEY_BYTES);
  const encryptionKey = readBytes('encryptionKey', join.encryptionKey, KEY_BYTES);
  const proof = readBytes('proof', join.proof, SIGNATURE_BYTES);
  if (
    !(await context.verify(
      signingKey,
      buildJoinSigningInput(getWorldKey(settings), nonce, encryptionKey),
      proof,
    ))
  ) {
    throw new RejectionError(
      'bad-message',
      "The join's proof is not its key's signature of this socket's challenge.",
    );
  }

  const peer: AuthenticatedPeer = {
    id: derivePeerId(signingKey),
    signingKey,
    encryptionKey,
    user: undefined,
    settings,
  };
  if (socket.admit) {
    peer.user =
      (await getTicketUser(join.ticket, peer, context)) ??
      (await socket.admit({ world: join.world, token: join.token, peerId: peer.id }));
  }
  return peer;
}

/**
 * A token only has to be valid at the first join: a restart must not exclude players whose tokens have since
 * expired. A ticket without a user may predate admission control, and proves nothing.
 */
async function getTicketUser(text: string | undefined, peer: AuthenticatedPeer, context: MatchmakerContext) {
  if (text === undefined) return undefined;
  const bytes = readBytes('ticket', text);
  const signed = buildSigningInput('ticket', getWorldKey(peer.settings), bytes.subarray(0, -SIGNATURE_BYTES));
  if (!(await context.verify(context.signer.signingKey, signed, bytes.subarray(-SIGNATURE_BYTES)))) {
    return undefined;
  }
  const ticket = readTicket(bytes);
  const matchesKey = equalBytes(ticket.signingKey, peer.signingKey);
  return matchesKey && ticket.expiresAtMs > context.nowMs() ? ticket.user : undefined;
}

/** Throws unless the world may run with these settings, and has free capacity. */
export function checkWorld({ id, settings }: AuthenticatedPeer, context: MatchmakerContext): void {
  const { registry, limits } = context;
  const name = JSON.stringify(settings.name);
  const pinned = context.pinned?.get(settings.name);
  if (pinned) {
    const { aoiRadius, version = PROTOCOL_VERSION } = pinned;
    if (settings.version !== version) {
      throw new RejectionError(
        'version-mismatch',
        `World ${name} runs protocol ${version}, not ${settings.version}. Reload the game, or update aoicast.`,
      );
    }
    if (settings.aoiRadius !== aoiRadius) {
      throw new RejectionError(
        'settings-mismatch',
        `World ${name} is pinned to aoiRadius ${aoiRadius}, not ${settings.aoiRadius}. Join with that value.`,
      );
    }
  } else if (context.onlyPinned) {
    throw new RejectionError(
      'settings-mismatch',
      `This server has no world ${name}. Check the "world" option.`,
    );
  }

  const world = registry.find(settings);
  if (!world && !pinned && registry.worldCount >= limits.worlds) {
    throw new RejectionError(
      'server-busy',
      `The server holds its limit of ${limits.worlds} worlds. Try again later.`,
    );
  }
  const maxPeers = pinned?.maxPeers ?? limits.peersPerWorld;
  if (world && world.registrations.size >= maxPeers && !world.registrations.has(id)) {
    throw new RejectionError(
      'world-full',
      `World ${name} is full, with ${maxPeers} peers. Try later, or another world.`,
    );
  }
}

/** Explains why a joiner will not meet others who named the same world. */
export function getWorldNotices(joinedSettings: WorldSettings, { registry }: MatchmakerContext): string[] {
  const notices: string[] = [];
  for (const { settings } of registry.findByName(joinedSettings.name)) {
    if (getWorldKey(settings) === getWorldKey(joinedSettings)) continue;
    notices.push(
      `World ${JSON.stringify(joinedSettings.name)} also runs with aoiRadius ${settings.aoiRadius} on protocol ` +
        `${settings.version}. You joined with aoiRadius ${joinedSettings.aoiRadius} on protocol ${joinedSettings.version}, ` +
        'and will not meet those players.',
    );
    if (notices.length === MAX_NOTICES) break;
  }
  return notices;
}
