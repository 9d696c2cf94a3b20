import { DecodeError, list, type Codec } from '@aoicast/base';
import { KEY_SPACE_SIZE } from './key-position.ts';

/** Two per range. Only a peer that receives the handoffs of a whole ring approaches this. */
const MAX_EDGES = 1024;

/** An immutable set of positions in the key space. */
export class KeyRangeSet {
  readonly edges: readonly number[];
  static readonly NONE = new KeyRangeSet([]);
  static readonly ALL = new KeyRangeSet([0, KEY_SPACE_SIZE]);

  /** Encoding omits edges beyond `MAX_EDGES`, which can only shrink the set. */
  static readonly codec: Codec<KeyRangeSet> = {
    write: (w, ranges) => edgeList.write(w, ranges.edges.slice(0, MAX_EDGES)),
    read(r) {
      const edges = edgeList.read(r);
      if (edges.length % 2 === 1 || edges.some((edge, i) => edge <= (edges[i - 1] ?? -1))) {
        throw new DecodeError('key range edges are not in ascending pairs');
      }
      return new KeyRangeSet(edges);
    },
  };

  /** `edges` is ascending. Each pair is the inclusive start and the exclusive end of a range. */
  private constructor(edges: readonly number[]) {
    this.edges = edges;
  }

  /** The clockwise interval (`after`, `last`]: the whole key space if they are equal. */
  static fromInterval(after: number, last: number): KeyRangeSet {
    if (after < last) return new KeyRangeSet([after + 1, last + 1]);
    return after === last ? KeyRangeSet.ALL : KeyRangeSet.ALL.subtract(KeyRangeSet.fromInterval(last, after));
  }

  get isEmpty(): boolean {
    return this.edges.length === 0;
  }

  has(position: number): boolean {
    const next = this.edges.findIndex((edge) => edge > position);
    return next % 2 === 1;
  }

  covers(other: KeyRangeSet): boolean {
    return other === this || other.subtract(this).isEmpty;
  }

  equals(other: KeyRangeSet): boolean {
    return this.edges.length === other.edges.length && this.edges.every((edge, i) => edge === other.edges[i]);
  }

  union(other: KeyRangeSet): KeyRangeSet {
    return this.combine(other, (isInThis, isInOther) => isInThis || isInOther);
  }

  intersect(other: KeyRangeSet): KeyRangeSet {
    return this.combine(other, (isInThis, isInOther) => isInThis && isInOther);
  }

  subtract(other: KeyRangeSet): KeyRangeSet {
    return this.combine(other, (isInThis, isInOther) => isInThis && !isInOther);
  }

  private combine(
    other: KeyRangeSet,
    isIncluded: (isInThis: boolean, isInOther: boolean) => boolean,
  ): KeyRangeSet {
    const edges: number[] = [];
    for (let i = 0, j = 0; i < this.edges.length || j < other.edges.length;) {
      const edge = Math.min(this.edges[i] ?? Infinity, other.edges[j] ?? Infinity);
      if (this.edges[i] === edge) i++;
      if (other.edges[j] === edge) j++;
      if (isIncluded(i % 2 === 1, j % 2 === 1) !== (edges.length % 2 === 1)) edges.push(edge);
    }
    return new KeyRangeSet(edges);
  }
}

const edgeList = list<number>(
  { write: (w, edge) => w.uint(edge), read: (r) => r.uint(KEY_SPACE_SIZE) },
  MAX_EDGES,
);
