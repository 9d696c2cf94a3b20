import { expect, test } from 'vitest';
import { contactOnlyOwnRelays, waitForLocalDialler } from './candidates.ts';

const createCandidate = (address, type) => `candidate:1 1 UDP 2113937151 ${address} 50000 typ ${type}`;

function createFakeConnection(guard) {
  const passed = [];
  const rtc = Object.assign(new EventTarget(), {
    addIceCandidate: async ({ candidate }) => void passed.push(candidate),
  });
  guard(rtc);
  return {
    passed,
    addRemoteCandidates: (...lines) =>
      Promise.all(lines.map((candidate) => rtc.addIceCandidate({ candidate }))),
    gather: (candidate) =>
      rtc.dispatchEvent(Object.assign(new Event('icecandidate'), { candidate: { candidate } })),
  };
}

test('under relayOnly, no address but the relay is contacted, whatever a candidate calls itself', async () => {
  const { passed, addRemoteCandidates, gather } = createFakeConnection(contactOnlyOwnRelays);
  const relayed = createCandidate('192.0.2.1', 'relay');
  const disguised = `${createCandidate('198.51.100.7', 'host').replaceAll(' ', '\t')} 1 udp 1 192.0.2.1 9 typ relay`;
  await addRemoteCandidates(
    createCandidate('198.51.100.7', 'srflx'),
    createCandidate('198.51.100.7', 'relay'),
    createCandidate('a.example', 'relay'),
  );
  await addRemoteCandidates(disguised, relayed);
  expect(passed).toEqual([]);

  gather(`a=${createCandidate('192.0.2.1', 'relay')}`);
  expect(passed).toEqual([relayed]);
});

test('an answerer calls everyone but a dialler on its own machine', async () => {
  const { passed, addRemoteCandidates } = createFakeConnection(waitForLocalDialler);
  const others = [
    createCandidate('198.51.100.7', 'srflx'),
    createCandidate('127.0.0.1', 'relay'),
    createCandidate('name.local', 'host'),
  ];
  await addRemoteCandidates(
    createCandidate('127.0.0.1', 'host'),
    createCandidate('127.0.0.1', 'srflx'),
    ...others,
  );
  expect(passed).toEqual(others);
});
