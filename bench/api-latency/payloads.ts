/** Data of the kinds that games send, in any size. */
import { drawRandomBytes, createSeededRandom } from '../../packages/sim/src/random.ts';

/** Reserved for the payload's envelope, so that a payload at the limit passes. */
const HEADROOM_BYTES = 48;

export const PAYLOADS = {
  bytes: (size: number): unknown => drawRandomBytes(createSeededRandom(size), size - HEADROOM_BYTES),
  JSON: createItems,
  /** A thumbnail among the objects, which takes the codec off its JSON-only path. */
  mixed: (size: number): unknown => ({ icon: new Uint8Array(64), createItems: createItems(size - 100) }),
};

/** Many small objects, like an inventory or a saved level. */
function createItems(size: number): object[] {
  const random = createSeededRandom(size);
  const list: object[] = [];
  for (let remainingBytes = size - HEADROOM_BYTES; ;) {
    const at = { x: Math.round(1e5 * random()) / 100, y: Math.round(1e5 * random()) / 100 };
    const item = { id: list.length, kind: random() < 0.5 ? 'tree' : 'wall', at, solid: random() < 0.5 };
    remainingBytes -= JSON.stringify(item).length + 1;
    if (remainingBytes < 0) return list;
    list.push(item);
  }
}
