/** Small changes to real messages, which get much further into a decoder than noise does. */

const EDGE_BYTES = [0, 1, 0x7f, 0x80, 0xff];
const float = (value) => [...new Uint8Array(Float64Array.of(value).buffer)];
/** The largest integers of each length, floats that are not for arithmetic, and awkward JSON. */
const EDGE_RUNS = [
  ...[0, 1, 2, 3, 5, 6].flatMap((length) =>
    [0xfe, 0xff].map((sign) => [sign, ...Array(length).fill(0xff), length < 6 ? 0x7f : 0x0f]),
  ),
  ...[NaN, Infinity, -0, 1e308, -1e308, 5e-324, 1e8].map(float),
  ...['"\\u0000"', '"__proto__"', '"toJSON":1,', '1e999', '['.repeat(40)].map((text) => [
    ...Buffer.from(text),
  ]),
];
const EDGE_VALUES = [
  ...[null, undefined, true, 0, -1, 0.5, 2 ** 53, 1e308, -1e308],
  ...['', '=', 'AAAA', '\ud800', '__proto__', 'A'.repeat(20_000), [], [null], [[]], {}, { length: 1e9 }],
];

export class Mutator {
  constructor(random) {
    this.random = random;
  }

  below(count) {
    return Math.floor(this.random() * count);
  }

  pick(items) {
    return items[this.below(items.length)];
  }

  /** One to four changes. Pieces are spliced in from `others`. */
  bytes(original, others = [original]) {
    let bytes = Uint8Array.from(original);
    for (let changes = this.pick([1, 1, 2, 4]); changes > 0; changes--) {
      const at = this.below(bytes.length);
      const [removed, added] = this.edit(bytes, at, others);
      bytes = new Uint8Array(
        Buffer.concat([bytes.subarray(0, at), Uint8Array.from(added), bytes.subarray(at + removed)]),
      );
    }
    return bytes;
  }

  /** How many bytes to take out, and what to put in their place. Most keep the length, and so the framing. */
  edit(bytes, at, others) {
    const run = this.pick(EDGE_RUNS);
    const other = this.pick(others);
    const from = this.random() < 0.5 ? at : this.below(other.length);
    const piece = other.subarray(from, from + 1 + this.below(40));
    if (this.random() < 0.0005) return [0, Buffer.alloc(70_000, piece.length > 0 ? piece : 0)];
    return this.pick([
      [1, [bytes[at] ^ (1 << this.below(8))]],
      [1, [bytes[at] + this.below(7) - 3]],
      [1, [this.below(256)]],
      [1, [this.pick(EDGE_BYTES)]],
      [run.length, run],
      [1, run],
      [piece.length, piece],
      [0, piece],
      [1 + this.below(8), []],
      [bytes.length, []],
    ]);
  }

  /** One value changed, at any depth. The result has been through JSON, as on a socket. */
  json(original, others) {
    const change = (value) => {
      const keys = value && typeof value === 'object' ? Object.keys(value) : [];
      if (keys.length > 0 && this.random() < 0.9) {
        const key = this.pick(keys);
        return Object.assign(structuredClone(value), { [key]: change(value[key]) });
      }
      if (this.random() < 0.3) return this.pick(EDGE_VALUES);
      if (typeof value === 'number') return value * this.pick([-1, 0.999999, 1.000001, 1e6]);
      if (typeof value === 'string' && value.length > 30)
        return Buffer.from(this.bytes(Buffer.from(value, 'base64'))).toString('base64');
      return this.pick(Object.values(this.pick(others)));
    };
    return JSON.parse(JSON.stringify(change(original)) ?? 'null');
  }
}
