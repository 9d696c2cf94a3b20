/** The two ends of a bare connection, with the test carrying their signals. */
import { expect, onTestFinished } from 'vitest';

/** One end of a connection. Its `log` holds 'open', 'close', and each message as [first byte, length]. */
export async function openEndpoint(host, options) {
  await host.run((scope, options) => {
    Object.assign(scope, { log: [], signals: [] });
    scope.connection = scope.platform.connectToPeer(
      { iceServers: [], relayOnly: false, ...options },
      {
        onSignal: (data) => scope.signals.push(data),
        onOpen: () => (scope.log.push('open'), scope.onOpen?.()),
        onMessage: (bytes) => scope.log.push([bytes[0], bytes.length]),
        onClose: () => scope.log.push('close'),
      },
    );
  }, options);
  if (!host.page) onTestFinished(() => host.run(({ connection }) => connection.close()));
  return {
    ...host,
    log: () => host.run(({ log }) => log),
    takeSignals: () => host.run(({ signals }) => signals.splice(0)),
    signal: (data) => host.run(({ connection }, data) => connection.signal(data), data),
  };
}

export async function linkEndpoints(hostA, hostB, { tamper = (data) => [data], ...options } = {}) {
  const a = await openEndpoint(hostA, { initiator: true, ...options });
  const b = await openEndpoint(hostB, { initiator: false, ...options });
  const signals = [];
  async function relay(from, to) {
    for (const data of await from.takeSignals()) {
      signals.push(data);
      for (const tampered of tamper(data)) await to.signal(tampered);
    }
    return (await from.log())[0];
  }
  await expect.poll(async () => [await relay(a, b), await relay(b, a)]).toEqual(['open', 'open']);
  return { a, b, signals };
}

/** A `tamper` that surrounds each signal with empty, garbled and unresolvable candidates. */
export function addBadCandidates(data) {
  const bad = [
    'a=candidate:',
    'a=candidate:garbled',
    'a=candidate:1 1 udp 2113937151 00000000-0000-4000-8000-000000000000.local 50000 typ host',
    'a=candidate:2 1 udp 2113937151 127.0.0.1 port typ host',
  ].join('\r\n');

  return ['', bad, `${data}\r\n${bad}`, data, bad];
}
