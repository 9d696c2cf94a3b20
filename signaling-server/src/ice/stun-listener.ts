/**
 * The STUN responder's UDP sockets. A socket bound to a wildcard address replies from the address that the
 * routing table prefers, and clients and NATs discard a response from another address than the one they
 * queried. Node has no IP_PKTINFO, so a wildcard host gets one socket for each local address.
 */
import type { Socket } from 'node:dgram';
import { networkInterfaces } from 'node:os';
import { getErrorMessage } from '@aoicast/base';
import ipaddr from 'ipaddr.js';
import type { StunOutcome } from '../telemetry.ts';
import { openStun } from './stun.ts';

/** Addresses come and go with DHCP, SLAAC and failover, and Node has no event for that. */
const RESCAN_INTERVAL_MS = 5000;
/** Addresses beyond this get no socket, and a warning is logged. */
const MAX_SOCKET_COUNT = 256;

export interface StunListenerOptions {
  /** `::` is every IPv4 and IPv6 address, and `0.0.0.0` every IPv4 address. */
  host: string;
  port: number;
  evaluateRequest: (address: string, port: number) => StunOutcome;
  warn: (message: string) => void;
}

export interface StunListener {
  /** The wildcard, or else the address that the host resolved to. */
  address: string;
  port: number;
  close(): Promise<void>;
}

export function isWildcard(host: string): boolean {
  return (
    ipaddr.isValid(host) &&
    ipaddr
      .parse(host)
      .toByteArray()
      .every((byte) => byte === 0)
  );
}

export async function openStunListener(options: StunListenerOptions): Promise<StunListener> {
  if (isWildcard(options.host)) return listenOnEveryAddress(options);
  const socket = await openStun(options.host, options.port, options.evaluateRequest);
  return { ...socket.address(), close: () => socket[Symbol.asyncDispose]() };
}

async function listenOnEveryAddress(options: StunListenerOptions): Promise<StunListener> {
  const { host, evaluateRequest, warn } = options;
  const sockets = new Map<string, Socket>();
  let { port } = options;

  async function closeSocketsExcept(addresses: string[]): Promise<void> {
    for (const [address, socket] of sockets) {
      if (addresses.includes(address)) continue;
      sockets.delete(address);
      await socket[Symbol.asyncDispose]();
    }
  }

  async function updateSockets(onBindError: (error: unknown) => void): Promise<void> {
    const addresses = listLocalAddresses(host);
    if (addresses.splice(MAX_SOCKET_COUNT).length > 0)
      warn(
        `STUN listens on the first ${MAX_SOCKET_COUNT} addresses only. Name one in --stun-host (stun.host)`,
      );
    await closeSocketsExcept(addresses);
    for (const address of addresses) {
      if (sockets.has(address)) continue;
      try {
        const socket = await openStun(address, port, evaluateRequest);
        sockets.set(address, socket);
        port = socket.address().port;
      } catch (error) {
        // An IPv6 address cannot be bound during duplicate address detection. The next scan retries it.
        const { code } = (error as Error).cause as NodeJS.ErrnoException;
        if (code !== 'EADDRNOTAVAIL') onBindError(error);
      }
    }
  }

  try {
    await updateSockets((error) => {
      throw error;
    });
  } catch (error) {
    await closeSocketsExcept([]);
    throw error;
  }

  const logError = (error: unknown) => warn(getErrorMessage(error));
  let pendingUpdate = Promise.resolve();
  const timer = setInterval(() => {
    pendingUpdate = pendingUpdate.then(() => updateSockets(logError)).catch(logError);
  }, RESCAN_INTERVAL_MS).unref();

  return {
    address: host,
    port,
    async close() {
      clearInterval(timer);
      await pendingUpdate;
      await closeSocketsExcept([]);
    },
  };
}

/** Without link-local IPv6 addresses, which an ICE server URL cannot name. */
function listLocalAddresses(wildcard: string): string[] {
  const includesIpv6 = ipaddr.IPv6.isValid(wildcard);
  const addresses = Object.values(networkInterfaces())
    .flatMap((infos = []) => infos)
    .filter((info) => info.family === 'IPv4' || (includesIpv6 && info.scopeid === 0))
    .map(({ address }) => address);
  return [...new Set(addresses)];
}
