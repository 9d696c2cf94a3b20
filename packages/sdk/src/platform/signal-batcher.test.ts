import { MAX_SIGNAL_BYTES } from '@aoicast/base';
import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { parseSignal, SignalBatcher } from './signal-batcher.ts';

const SDP = 'v=0\r\ns=-\r\n';
const candidate = (n) =>
  `candidate:${n} 1 udp 2113937151 2001:db8:1234:5678:9abc:def0:1234:${n} 50000 typ host`;

beforeEach(() => void vi.useFakeTimers());
afterEach(() => void vi.useRealTimers());

function setUp(hasIceServers = true) {
  const texts = [];
  const batcher = new SignalBatcher(hasIceServers, (text) => texts.push(text));
  return { batcher, texts, sent: () => texts.map(parseSignal) };
}

test('the description goes with its candidates, once each, as soon as gathering ends', () => {
  const { batcher, sent } = setUp();
  batcher.addCandidate(`a=${candidate(1)}`);
  batcher.addDescription(`${SDP}a=${candidate(1)}\r\na=end-of-candidates\r\n`);
  batcher.addCandidate(candidate(2));
  batcher.addCandidate('candidate:3 1 tcp 1518280447 192.0.2.1 9 typ host tcptype active');
  batcher.addCandidate('');
  batcher.finishGathering();
  expect(sent()).toEqual([{ sdp: SDP, candidates: [candidate(1), candidate(2)] }]);
  expect(vi.getTimerCount()).toBe(0);
});

test.each([true, false])('it does not wait for gathering to end (ICE servers: %s)', (hasIceServers) => {
  const { batcher, sent } = setUp(hasIceServers);
  batcher.addDescription(SDP);
  batcher.addCandidate(candidate(1));
  vi.runAllTimers();
  batcher.addCandidate(candidate(2));
  batcher.addCandidate(candidate(3));
  vi.runAllTimers();
  batcher.finishGathering();
  expect(sent()).toEqual([
    { sdp: SDP, candidates: [candidate(1)] },
    { sdp: undefined, candidates: [candidate(2), candidate(3)] },
  ]);
});

test('a machine with very many addresses sends them all, in signals that fit', () => {
  const { batcher, sent, texts } = setUp();
  const candidates = Array.from({ length: 200 }, (_, n) => candidate(n));
  batcher.addDescription(SDP);
  for (const line of candidates) batcher.addCandidate(line);
  batcher.finishGathering();
  expect(sent().flatMap((signal) => signal.candidates)).toEqual(candidates);
  expect(Math.max(...texts.map((text) => text.length))).toBeLessThan(MAX_SIGNAL_BYTES / 2);
});

test('once stopped, it sends nothing', () => {
  const { batcher, texts } = setUp();
  batcher.addDescription(SDP);
  batcher.stop();
  batcher.addCandidate(candidate(1));
  batcher.finishGathering();
  vi.runAllTimers();
  expect(texts).toEqual([]);
});
