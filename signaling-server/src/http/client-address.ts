/** A request's client address, and the host name that it used. Proxy headers count only from trusted proxies. */
import type { IncomingMessage } from 'node:http';
import { getErrorMessage } from '@aoicast/base';
import ipaddr from 'ipaddr.js';
import proxyAddr from 'proxy-addr';
import { OptionError } from '../option-error.ts';

export type IsProxy = (address: string) => boolean;

export interface ClientAddress {
  address: string;
  /** The key for per-address limits. */
  network: string;
  /** As in a URL, without the port. */
  hostname: string | undefined;
}

export function compileProxies(trustProxy: string[] = []): IsProxy {
  try {
    const isTrusted = proxyAddr.compile(trustProxy);
    return (address) => isTrusted(address, 0);
  } catch (error) {
    throw new OptionError(
      'trustProxy',
      `must be addresses, subnets, "loopback" or "uniquelocal" (${getErrorMessage(error)})`,
    );
  }
}

/** The other end of the connection. A Unix socket has no address, and only this machine can reach it. */
export function getRemoteAddress({ socket }: IncomingMessage): string {
  return socket.remoteAddress ?? '127.0.0.1';
}

export function getClientAddress(request: IncomingMessage, isProxy: IsProxy): ClientAddress {
  const { headers } = request;
  const remoteAddress = getRemoteAddress(request);
  const forwardedAddress =
    proxyAddr(request, (address) => isProxy(address ?? remoteAddress)) ?? remoteAddress;
  // Some proxies append the client's port, which would make every connection an address of its own.
  const withoutPort = forwardedAddress.replace(/^\[(.*)\](?::\d+)?$|^([\d.]+):\d+$/, '$1$2');
  const address = parseAddress(ipaddr.isValid(withoutPort) ? withoutPort : remoteAddress).toString();

  const forwardedHost = isProxy(remoteAddress)
    ? headers['x-forwarded-host']?.toString().split(',')[0]
    : undefined;
  const hostname = URL.parse(`http://${(forwardedHost ?? headers.host ?? '').trim()}`)?.hostname;
  return { address, network: getNetworkKey(address), hostname };
}

/** An IPv6 subscriber has a whole /64, which counts as one address. */
export function getNetworkKey(address: string): string {
  const ip = parseAddress(address);
  return ip instanceof ipaddr.IPv6 ? ip.toNormalizedString().split(':', 4).join(':') : ip.toString();
}

/** As a socket gives it: IPv4 may be mapped into IPv6, and a link-local address ends in its interface's name. */
export function parseAddress(address: string): ipaddr.IPv4 | ipaddr.IPv6 {
  return ipaddr.process(address.split('%', 1)[0]!);
}

export function isLoopback(host: string): boolean {
  const withoutPort = host.replace(/^\[|\]$/g, '');
  return ipaddr.isValid(withoutPort)
    ? ipaddr.process(withoutPort).range() === 'loopback'
    : /(^|\.)localhost$/.test(withoutPort);
}
