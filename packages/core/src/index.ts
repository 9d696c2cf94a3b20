/** What other packages may import from `core`. */
export type { Stats, Status } from './metrics/stats.ts';
export { countPackets, HANDSHAKE_BYTES, PACKET_OVERHEAD_BYTES } from './metrics/traffic-meter.ts';
export { adaptivePolicy, compassPolicy, type ForwardingPolicy } from './multicast/forwarding-policy.ts';
export { RESERVED_TYPES } from './multicast/validate-payload.ts';
export { PeerNode, type Settings } from './peer-node.ts';
export type { Incoming, LeaveReason, Listener, VisiblePeer } from './runtime/listener.ts';
export type {
  Connection,
  ConnectionHandlers,
  ConnectionOptions,
  DeadlineTimer,
  PageHandlers,
  Platform,
  ServerHandlers,
  ServerSocket,
} from './runtime/platform.ts';
export { isToken, TOKEN_CONSTRAINT } from './runtime/token.ts';
export {
  MAX_SERVICES,
  type Member,
  type Neighbour,
  type Service,
  type ServicePort,
} from './services/service.ts';
export {
  KEY_BYTES,
  SIGNATURE_BYTES,
  type Cipher,
  type Identity,
  type Signer,
  type Verify,
} from './wire/keys.ts';
export { readSnapshot, writeSnapshot } from './wire/peer-snapshot.ts';
export {
  PROTOCOL_VERSION,
  SOCKET_PATH,
  type ClientMessage,
  type Contact,
  type Credentials,
  type IceServer,
  type JoinMessage,
  type PositionReport,
  type ServerMessage,
} from './wire/signaling.ts';
export { buildJoinSigningInput, buildSigningInput, createWorldKey } from './wire/signing-input.ts';
export { issueTicket, MAX_TICKET_BYTES, readTicket } from './wire/ticket.ts';
