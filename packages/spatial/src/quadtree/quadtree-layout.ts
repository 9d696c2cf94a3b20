/**
 * The geometry of an MX-CIF quadtree, or octree, over `bounds`. The upper levels are omitted, so that no single
 * peer stores the root: the tree starts as a grid of about 50 square *roots*. An item is stored in the deepest
 * block that contains it, or else in every root that it intersects.
 */
import { hashKey } from '@aoicast/dht';
import { formatBox, getAxes, type Axis } from '../box.ts';
import type { Box, Point } from '../types.ts';

/** Fewer roots would load some peers far above the mean, and more would add requests to each query. */
const MIN_ROOTS = 48;
const MAX_DEPTH = 12;
/** Rounding may put an item marginally outside its block. */
const RELATIVE_TOLERANCE = 1e-12;

export interface Block {
  /** The tree, the root, and after the last slash one digit per level. */
  key: string;
  depth: number;
  /** The index along each axis, in blocks of this depth. */
  cell: number[];
}

export class QuadtreeLayout {
  readonly bounds: Box;
  readonly roots: Block[];
  readonly depth: number;
  private readonly axes: Axis[];
  private readonly rootSide: number;
  private readonly rootCounts: number[];
  private readonly prefix: string;

  /** Blocks are not split below `leafSide`, since few queries are smaller. */
  constructor(name: string, bounds: Box, leafSide: number, minRootSide = 0) {
    this.bounds = bounds;
    this.axes = getAxes(bounds);
    const extents = this.axes.map((axis) => (bounds.max[axis] ?? 0) - (bounds.min[axis] ?? 0));
    const longest = Math.max(...extents);
    const getRootCounts = (divisions: number): number[] =>
      extents.map((extent) => Math.max(1, Math.ceil((extent / longest) * divisions)));
    let divisions = 1;
    const getTotalRootCount = (divisions: number): number =>
      getRootCounts(divisions).reduce((product, count) => product * count);
    while (getTotalRootCount(divisions) < MIN_ROOTS && longest / (divisions + 1) >= minRootSide) divisions++;
    this.rootSide = longest / divisions;
    this.rootCounts = getRootCounts(divisions);
    let depth = 0;
    while (depth < MAX_DEPTH && this.rootSide / 2 ** (depth + 1) >= leafSide) depth++;
    this.depth = depth;
    // Peers with different bounds get 'bounds-mismatch', and must not share blocks before they do.
    this.prefix = `${name}/${(hashKey(formatBox(bounds)) % 2 ** 30).toString(36)}`;
    this.roots = this.getRootsBetween(
      extents.map(() => 0),
      this.rootCounts.map((count) => count - 1),
    );
  }

  getBlocksForBox(box: Box): Block[] {
    const [first, last] = [this.getLeafCell(box.min), this.getLeafCell(box.max)];
    const getCellAtDepth = (leaf: number[], depth: number): number[] =>
      leaf.map((index) => index >> (this.depth - depth));
    for (let depth = this.depth; depth >= 0; depth--) {
      if (`${getCellAtDepth(first, depth)}` === `${getCellAtDepth(last, depth)}`)
        return [this.createBlock(depth, getCellAtDepth(first, depth))];
    }
    return this.getRootsBetween(getCellAtDepth(first, 0), getCellAtDepth(last, 0));
  }

  /** In the order of their digits. */
  getChildren({ key, depth, cell }: Block): Block[] {
    return Array.from({ length: depth < this.depth ? 2 ** cell.length : 0 }, (_, digit) => ({
      key: key + digit,
      depth: depth + 1,
      cell: cell.map((index, axis) => 2 * index + ((digit >> axis) & 1)),
    }));
  }

  /** Contains every item of the block. */
  getBlockBox({ depth, cell }: Block): Box {
    const side = this.rootSide / 2 ** depth;
    const box: Box = { min: { x: 0, y: 0 }, max: { x: 0, y: 0 } };
    this.axes.forEach((axis, i) => {
      const origin = this.bounds.min[axis] ?? 0;
      const tolerance = RELATIVE_TOLERANCE * (Math.abs(origin) + MIN_ROOTS * this.rootSide);
      box.min[axis] = origin + (cell[i] ?? 0) * side - tolerance;
      box.max[axis] = origin + ((cell[i] ?? 0) + 1) * side + tolerance;
    });
    return box;
  }

  private getLeafCell(point: Point): number[] {
    const leaves = 2 ** this.depth;
    return this.axes.map((axis, i) => {
      const index = Math.floor(
        (((point[axis] ?? 0) - (this.bounds.min[axis] ?? 0)) / this.rootSide) * leaves,
      );
      return Math.max(0, Math.min(index, (this.rootCounts[i] ?? 1) * leaves - 1));
    });
  }

  private getRootsBetween(first: number[], last: number[]): Block[] {
    let cells: number[][] = [[]];
    first.forEach((start, i) => {
      const length = (last[i] ?? start) - start + 1;
      cells = cells.flatMap((cell) => Array.from({ length }, (_, step) => [...cell, start + step]));
    });
    return cells.map((cell) => this.createBlock(0, cell));
  }

  private createBlock(depth: number, cell: number[]): Block {
    let key = `${this.prefix}/${cell.map((index) => index >> depth)}/`;
    for (let shift = depth - 1; shift >= 0; shift--) {
      key += cell.reduce((digit, index, axis) => digit | (((index >> shift) & 1) << axis), 0);
    }
    return { key, depth, cell };
  }
}

/** Each ancestor of block `key`, with the digit of its child on the path. */
export function getAncestors(key: string): { key: string; digit: number }[] {
  const root = key.lastIndexOf('/') + 1;
  const digits = key.slice(root, root + MAX_DEPTH);
  return [...digits].map((digit, depth) => ({ key: key.slice(0, root + depth), digit: Number(digit) & 7 }));
}
