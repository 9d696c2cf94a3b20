/** An offer or answer in the form that Chromium gives behind a NAT: 460 bytes, and then two candidates. */
export function createMockSdp(count: number): string {
  const padCount = (length: number): string => String(count).padStart(length, '0');
  const candidateSuffix = 'generation 0 ufrag user network-cost 999';
  return [
    'v=0',
    `o=- ${padCount(19)} 2 IN IP4 127.0.0.1`,
    's=-',
    't=0 0',
    'a=group:BUNDLE 0',
    'a=extmap-allow-mixed',
    'a=msid-semantic: WMS',
    'm=application 9 UDP/DTLS/SCTP webrtc-datachannel',
    'c=IN IP4 0.0.0.0',
    'a=ice-ufrag:user',
    `a=ice-pwd:${padCount(24)}`,
    'a=ice-options:trickle',
    `a=fingerprint:sha-256 ${'AB:'.repeat(31)}AB`,
    'a=setup:actpass',
    'a=mid:0',
    'a=sctp-port:5000',
    'a=max-message-size:262144',
    `a=candidate:${padCount(10)} 1 udp 2113937151 ${padCount(36)}.local 50000 typ host ${candidateSuffix}`,
    `a=candidate:${padCount(10)} 1 udp 1677729535 198.51.100.100 50000 typ srflx raddr 0.0.0.0 rport 0 ${candidateSuffix}`,
  ].join('\r\n');
}
