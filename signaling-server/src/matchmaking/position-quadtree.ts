/**
 * The last reported positions of one world's peers: a bucket quadtree, searched best first (Hjaltason and
 * Samet, "Distance Browsing in Spatial Databases"). Its depth and the work of a search are both bounded, so
 * neither a large world nor many peers at one position slow it down.
 */
import { getLength, MAX_COORDINATE_RADII, type Point } from '@aoicast/base';
import type { PositionReport } from '@aoicast/core';
import TinyQueue from 'tinyqueue';

export interface TimedPosition extends PositionReport {
  atMs: number;
}

const HALF_WIDTH_RADII = 2 ** Math.ceil(Math.log2(MAX_COORDINATE_RADII));
/** A cell this deep is a thousandth of a radius wide, and is never split. */
const MAX_DEPTH = 31;
/** Scanning a long leaf costs less than the cache misses of reaching several short ones. */
const SPLIT_THRESHOLD = 128;
const MERGE_THRESHOLD = SPLIT_THRESHOLD / 2;
/** A search is exact unless it has to look at more reports than these. */
const MAX_EXAMINED = 8 * SPLIT_THRESHOLD;
/** A search ends sooner if all its results are certain to be in the requester's AOI. */
const MAX_EXAMINED_WHEN_DENSE = 64;
/** Only a leaf at `MAX_DEPTH` exceeds `SPLIT_THRESHOLD`. A search samples this many of its reports. */
const COLOCATED_SAMPLE_SIZE = 32;
const FIELDS = 4;

interface Cell<T> {
  count: number;
  children: (Cell<T> | undefined)[] | undefined;
  /** Empty if the cell has `children`. */
  reports: T[];
  /** A contiguous copy of their x, y, speed and atMs: in a large world, a search is mostly cache misses. */
  fields: number[];
}

interface Square extends Point {
  halfWidth: number;
}

export function isInBounds({ x, y }: Point, aoiRadius: number): boolean {
  return Math.max(Math.abs(x), Math.abs(y)) / aoiRadius <= HALF_WIDTH_RADII;
}

/** The maximum distance of the reporter from `point` at `nowMs`, if it has kept its speed. */
export function getMaxDistance({ x, y, speed, atMs }: TimedPosition, point: Point, nowMs: number): number {
  return computeMaxDistance(x - point.x, y - point.y, speed, nowMs - atMs);
}

function computeMaxDistance(dx: number, dy: number, speed: number, ageMs: number): number {
  return getLength(dx, dy) + (speed * Math.max(0, ageMs)) / 1000;
}

/** A report in the tree changes only through `move`. */
export class PositionQuadtree<T extends TimedPosition> {
  private readonly aoiRadius: number;
  /** In no particular order. */
  readonly all: T[] = [];
  private readonly root = createEmptyCell<T>();
  private readonly bounds: Square;
  /** Each report's index in `all` and in its leaf, so that removal takes no search. */
  private readonly indexes = new Map<T, { rank: number; slot: number }>();

  constructor(aoiRadius: number) {
    this.aoiRadius = aoiRadius;
    this.bounds = { x: 0, y: 0, halfWidth: HALF_WIDTH_RADII * aoiRadius };
  }

  add(report: T): void {
    this.indexes.set(report, { rank: this.all.push(report) - 1, slot: 0 });
    this.addBelow(this.root, this.bounds, 0, report);
  }

  move(report: T, { x, y, speed }: PositionReport, atMs: number): void {
    this.detach(report);
    Object.assign(report, { x, y, speed, atMs });
    this.addBelow(this.root, this.bounds, 0, report);
  }

  remove(report: T): void {
    this.detach(report);
    const { rank } = this.indexes.get(report)!;
    this.all[rank] = this.all.at(-1)!;
    this.indexes.get(this.all.pop()!)!.rank = rank;
    this.indexes.delete(report);
  }

  /**
   * The `count` others with the smallest `getMaxDistance` from `requester`, in order. Ties are broken at
   * random.
   */
  findNearest(requester: T, count: number, nowMs: number, random: () => number): T[] {
    const { x, y } = requester;
    const best: { reports: T[]; slot: number; maxDistance: number; tieBreaker: number }[] = [];
    const queue = new TinyQueue(
      [{ cell: this.root, square: this.bounds, minDistance: 0 }],
      (a, b) => a.minDistance - b.minDistance,
    );
    let pruneDistance = Infinity;
    let examinedCount = 0;

    for (let next = queue.pop(); next && next.minDistance <= pruneDistance; next = queue.pop()) {
      const { children, reports, fields, count: size } = next.cell;
      if (children) {
        for (let index = 0; index < 4; index++) {
          const cell = children[index];
          if (cell === undefined) continue;
          const square = getQuadrant(next.square, index);
          const minDistance = getDistanceToSquare(square, requester);
          if (minDistance <= pruneDistance) queue.push({ cell, square, minDistance });
        }
        continue;
      }

      const sampleSize = size > SPLIT_THRESHOLD ? COLOCATED_SAMPLE_SIZE : size;
      const first = sampleSize < size ? Math.floor(random() * size) : 0;
      for (let i = 0; i < sampleSize; i++) {
        const slot = (first + i) % size;
        const offset = FIELDS * slot;
        const [dx, dy] = [fields[offset]! - x, fields[offset + 1]! - y];
        const maxDistance = computeMaxDistance(dx, dy, fields[offset + 2]!, nowMs - fields[offset + 3]!);
        if (maxDistance > pruneDistance || (dx === 0 && dy === 0 && reports[slot] === requester)) continue;
        const candidate = { reports, slot, maxDistance: maxDistance, tieBreaker: random() };
        let index = best.length;
        while (
          index > 0 &&
          (best[index - 1]!.maxDistance - maxDistance || best[index - 1]!.tieBreaker - candidate.tieBreaker) >
            0
        ) {
          if (index < count) best[index] = best[index - 1]!;
          index--;
        }
        if (index < count) best[index] = candidate;
        pruneDistance = best[count - 1]?.maxDistance ?? Infinity;
      }
      examinedCount += sampleSize;
      if (examinedCount >= (pruneDistance <= this.aoiRadius ? MAX_EXAMINED_WHEN_DENSE : MAX_EXAMINED)) break;
    }
    return best.map(({ reports, slot }) => reports[slot]!);
  }

  private addBelow(cell: Cell<T>, square: Square, depth: number, report: T): void {
    for (; cell.children; depth++) {
      cell.count++;
      const index = getQuadrantIndex(square, report);
      cell = cell.children[index] ??= createEmptyCell();
      square = getQuadrant(square, index);
    }
    this.writeSlot(cell, cell.count++, report);
    if (cell.count <= SPLIT_THRESHOLD || depth === MAX_DEPTH) return;

    const { reports } = cell;
    Object.assign(cell, createEmptyCell(), { children: [undefined, undefined, undefined, undefined] });
    for (const other of reports) this.addBelow(cell, square, depth, other);
  }

  private detach(report: T): void {
    let cell = this.root;
    for (let square = this.bounds; cell.children && cell.count > MERGE_THRESHOLD;) {
      cell.count--;
      const index = getQuadrantIndex(square, report);
      const child = cell.children[index]!;
      if (child.count === 1) cell.children[index] = undefined;
      cell = child;
      square = getQuadrant(square, index);
    }
    if (cell.children) collectReports(cell).forEach((other, slot) => this.writeSlot(cell, slot, other));
    cell.children = undefined;

    this.writeSlot(cell, this.indexes.get(report)!.slot, cell.reports.at(-1)!);
    cell.reports.pop();
    cell.count--;
  }

  private writeSlot({ reports, fields }: Cell<T>, slot: number, report: T): void {
    const offset = FIELDS * slot;
    fields[offset] = report.x;
    fields[offset + 1] = report.y;
    fields[offset + 2] = report.speed;
    fields[offset + 3] = report.atMs;
    reports[slot] = report;
    this.indexes.get(report)!.slot = slot;
  }
}

function createEmptyCell<T>(): Cell<T> {
  return { count: 0, children: undefined, reports: [], fields: [] };
}

function collectReports<T>(cell: Cell<T> | undefined): T[] {
  return cell?.children?.flatMap(collectReports) ?? cell?.reports ?? [];
}

function getQuadrantIndex(centre: Point, { x, y }: Point): number {
  return (x < centre.x ? 0 : 1) + (y < centre.y ? 0 : 2);
}

function getQuadrant({ x, y, halfWidth }: Square, index: number): Square {
  const step = halfWidth / 2;
  return { x: index & 1 ? x + step : x - step, y: index & 2 ? y + step : y - step, halfWidth: step };
}

function getDistanceToSquare(square: Square, { x, y }: Point): number {
  return getLength(
    Math.max(0, Math.abs(x - square.x) - square.halfWidth),
    Math.max(0, Math.abs(y - square.y) - square.halfWidth),
  );
}
