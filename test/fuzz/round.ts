/** One round of `npm run fuzz`, in a process that is given only so much memory and time. */
import { createSeededRandom } from '@aoicast/sim/random';
import { captureCorpus } from './corpus.ts';
import { fuzzDecoders } from './decoders.ts';
import { FUZZ_TARGETS, fuzzLivePeer } from './live.ts';
import { Mutator } from './mutate.ts';

const [seed, inputs] = process.argv.slice(2).map(Number);
const mutator = new Mutator(createSeededRandom(seed, 9));
const counts = fuzzDecoders(await captureCorpus(seed, mutator), mutator, inputs);
for (const [target, weight] of Object.entries(FUZZ_TARGETS)) {
  const runs = Math.ceil((weight * inputs) / 100_000);
  const count = (counts[`live ${target}`] = { inputs: 0 });
  for (let run = seed * runs; run < (seed + 1) * runs; run++)
    count.inputs += await fuzzLivePeer(run, new Mutator(createSeededRandom(run, 9)), target);
}
console.log(JSON.stringify({ counts, peakKilobytes: process.resourceUsage().maxRSS }));
