import { expect, test } from 'vitest';
import { toNativeIceServers } from './ice-servers.ts';

const LOGIN = { username: '17:peer', password: 'a/b+c=' };

test.each([
  ['stun:[2001:db8::1]:8080', { hostname: '2001:db8::1', port: 8080 }],
  ['stun:[::1]', { hostname: '::1', port: 3478 }],
  ['stun:game.example:80', { hostname: 'game.example', port: 80 }],
  ['turn:[2001:db8::1]', { hostname: '2001:db8::1', port: 3478, ...LOGIN, relayType: 'TurnUdp' }],
  ['turn:192.0.2.1:1?transport=tcp', { hostname: '192.0.2.1', port: 1, ...LOGIN, relayType: 'TurnTcp' }],
  [
    'turns:game.example?transport=tcp',
    { hostname: 'game.example', port: 5349, ...LOGIN, relayType: 'TurnTls' },
  ],
])('%s is converted to its host, port and transport', (urls, expected) => {
  expect(toNativeIceServers({ urls, username: LOGIN.username, credential: LOGIN.password })).toEqual([
    expected,
  ]);
});

test('a stuns: URL does not disable the other URLs', () => {
  expect(toNativeIceServers({ urls: ['stuns:a.example', 'stun:b.example'] })).toEqual([
    { hostname: 'b.example', port: 3478 },
  ]);
});

test.each(['game.example:3478', 'stun:', 'stun:2001:db8::1'])('%s is refused', (urls) => {
  expect(() => toNativeIceServers({ urls })).toThrow(`"${urls}" is not an ICE server URL`);
});
