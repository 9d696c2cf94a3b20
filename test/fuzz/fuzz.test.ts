import { createSeededRandom } from '@aoicast/sim/random';
import { beforeAll, expect, test } from 'vitest';
import { captureCorpus } from './corpus.ts';
import { DECODERS, fuzzDecoders } from './decoders.ts';
import { FUZZ_TARGETS, fuzzLivePeer } from './live.ts';
import { Mutator } from './mutate.ts';

const createMutator = (seed) => new Mutator(createSeededRandom(seed, 9));

let corpus;
beforeAll(async () => void (corpus = await captureCorpus(1, createMutator(1))));

test('the corpus has every kind of record and message', () => {
  const records = ['route-update', 'withdraw', 'subscribe', 'unsubscribe', 'digest'];
  const messages = [
    'state',
    'event',
    'leave',
    'nack',
    'lookup',
    'service',
    'signal',
    'unicast',
    'lookup-response',
    'mismatch',
    'signed-heartbeat',
  ];
  expect(Object.keys(corpus.packet)).toEqual(expect.arrayContaining(records));
  expect(Object.keys(corpus.message)).toEqual(expect.arrayContaining(messages));
});

test.each(Object.entries(DECODERS))(
  'the %s decoder takes some mutants, and refuses the rest',
  (name, decode) => {
    const { inputs, accepted } = fuzzDecoders(corpus, createMutator(2), 3000, { [name]: decode })[name];
    expect(accepted).toBeGreaterThan(inputs / 50);
    expect(accepted).toBeLessThan(inputs);
  },
);

test.each([
  ['allocated', (bytes) => new Uint8Array(bytes[0] * 2 ** 20)],
  ['bounds', (bytes) => new DataView(bytes.buffer).getUint32(100)],
  ['through', (bytes) => ({ ratio: 1 / bytes[0] })],
])('a faulty decoder is caught (%s)', (text, ticket) => {
  expect(() => fuzzDecoders(corpus, createMutator(3), 20_000, { ticket })).toThrow(text);
});

test.each(Object.keys(FUZZ_TARGETS))('a live peer survives mutants (%s)', async (target) => {
  expect(await fuzzLivePeer(1, createMutator(1), target)).toBeGreaterThan(0);
});
