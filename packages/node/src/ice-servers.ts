/** Converts ICE server URLs (RFC 7064, RFC 7065) for libdatachannel, whose own parser rejects IPv6 literals. */
import { AoicastError } from '@aoicast/base';
import type { IceServer } from '@aoicast/core';
import type { IceServer as NativeIceServer } from 'node-datachannel';

const DEFAULT_PORT = 3478;
const DEFAULT_TLS_PORT = 5349;

/** Omits `stuns:` URLs, since libdatachannel has no STUN over TLS. */
export function toNativeIceServers({ urls, username = '', credential = '' }: IceServer): NativeIceServer[] {
  return [urls].flat().flatMap((text): NativeIceServer[] => {
    // Without the slashes, URL would parse the host as an opaque path.
    const url = URL.parse(text.replace(/:(\/\/)?/, '://'));
    if (!url?.hostname || !/^(stun|turn)s?:$/.test(url.protocol))
      throw new AoicastError(
        'bad-option',
        `"${text}" is not an ICE server URL such as stun:stun.example:3478.`,
      );
    if (url.protocol === 'stuns:') return [];

    const isTls = url.protocol === 'turns:';
    const hostname = url.hostname.replace(/^\[|\]$/g, '');
    const port = Number(url.port || (isTls ? DEFAULT_TLS_PORT : DEFAULT_PORT));
    if (url.protocol === 'stun:') return [{ hostname, port }];
    const isTcp = url.searchParams.get('transport')?.toLowerCase() === 'tcp';
    const relayType = isTls ? 'TurnTls' : isTcp ? 'TurnTcp' : 'TurnUdp';
    return [{ hostname, port, username, password: credential, relayType }];
  });
}
