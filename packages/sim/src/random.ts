import { uniformFloat64 } from 'pure-rand/distribution/uniformFloat64';
import { xoroshiro128plus } from 'pure-rand/generator/xoroshiro128plus';

/** Uniform in [0, 1). */
export type Random = () => number;

/** The streams of one seed are independent, so that drawing more from one does not disturb another. */
export function createSeededRandom(seed: number, stream = 0): Random {
  const generator = xoroshiro128plus(seed);
  // The first jump is for nearby seeds, whose first numbers are alike.
  for (let i = 0; i <= stream; i++) generator.jump();
  return () => uniformFloat64(generator);
}

export function drawRandomBytes(random: Random, count: number): Uint8Array {
  return Uint8Array.from({ length: count }, () => Math.floor(256 * random()));
}
