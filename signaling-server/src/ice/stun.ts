/** Answers STUN binding requests (RFC 8489), which tell a peer its public address. Nothing else is answered. */
import { createSocket, type Socket } from 'node:dgram';
import { once } from 'node:events';
import { isIPv6 } from 'node:net';
import { parseAddress } from '../http/client-address.ts';
import { createListenError, formatUrlHost } from '../http/listen.ts';
import type { StunOutcome } from '../telemetry.ts';

const HEADER_BYTES = 20;
const MAGIC_COOKIE = 0x2112a442;
const BINDING_REQUEST = 0x0001;
const BINDING_SUCCESS = 0x0101;
const BINDING_ERROR = 0x0111;
const XOR_MAPPED_ADDRESS = 0x0020;

/**
 * ERROR-CODE 400, and an unassigned attribute from the range that a client must understand. That fails the
 * transaction outright (section 6.3.4). After a plain error, or silence, Chromium goes on asking for 40 s.
 */
const FATAL_ERROR_ATTRIBUTES = Buffer.from('0009000400000400' + '7fff0000', 'hex');

function isBindingRequest(request: Buffer): boolean {
  return (
    request.length >= HEADER_BYTES &&
    request.length % 4 === 0 &&
    request.readUInt16BE(0) === BINDING_REQUEST &&
    request.readUInt16BE(2) === request.length - HEADER_BYTES &&
    request.readUInt32BE(4) === MAGIC_COOKIE
  );
}

function createResponse(request: Buffer, type: number, attributes: Buffer): Buffer {
  const response = Buffer.concat([request.subarray(0, HEADER_BYTES), attributes]);
  response.writeUInt16BE(type, 0);
  response.writeUInt16BE(attributes.length, 2);
  return response;
}

export function createBindingResponse(request: Buffer, address: string, port: number): Buffer {
  const ip = parseAddress(address).toByteArray();
  const cookieAndTransaction = request.subarray(4, HEADER_BYTES);
  const attribute = Buffer.alloc(8 + ip.length);
  attribute.writeUInt16BE(XOR_MAPPED_ADDRESS, 0);
  attribute.writeUInt16BE(4 + ip.length, 2);
  attribute.writeUInt16BE(ip.length === 4 ? 1 : 2, 4);
  attribute.writeUInt16BE(port ^ (MAGIC_COOKIE >>> 16), 6);
  ip.forEach((byte, i) => (attribute[8 + i] = byte ^ cookieAndTransaction[i]!));
  return createResponse(request, BINDING_SUCCESS, attribute);
}

/**
 * Source addresses can be forged, so `evaluateRequest` bounds what the server can be made to send to a third
 * party.
 */
export async function openStun(
  host: string,
  port: number,
  evaluateRequest: (address: string, port: number) => StunOutcome,
): Promise<Socket> {
  const socket = createSocket(isIPv6(host) ? 'udp6' : 'udp4');
  socket.on('message', (request, { address, port }) => {
    if (!isBindingRequest(request) || port === 0) return;
    const outcome = evaluateRequest(address, port);
    if (outcome === 'answered') socket.send(createBindingResponse(request, address, port), port, address);
    if (outcome === 'keep-alive')
      socket.send(createResponse(request, BINDING_ERROR, FATAL_ERROR_ATTRIBUTES), port, address);
  });
  // A datagram that cannot be sent is lost like any other, and the client retransmits.
  socket.on('error', () => {});
  try {
    const listening = once(socket, 'listening');
    socket.bind(port, host);
    await listening;
    return socket;
  } catch (error) {
    socket.close();
    throw createListenError(`${formatUrlHost(host)}:${port} (UDP, for STUN)`, error);
  }
}
