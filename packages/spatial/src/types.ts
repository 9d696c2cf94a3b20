/** The public types of `aoicast/spatial`. */

export interface Point {
  x: number;
  y: number;
  z?: number;
}

/** Includes its edges, so `min` may equal `max`. */
export interface Box {
  min: Point;
  max: Point;
}

export interface Item<Data = unknown> {
  id: string;
  box: Box;
  data: Data;
}

export interface NewItem<Data = unknown> {
  id: string;
  box: Box;
  /** Any JSON value, plus `Uint8Array`, up to 16 KiB. */
  data?: Data;
  /** If true, any peer may replace or remove the item. By default only its writer may. */
  shared?: boolean;
}

export interface SpatialIndexOptions {
  /** Contains every item. Must be equal on all peers of a world. With `z`, the index has three dimensions. */
  bounds: Box;
}

/** Every call waits for the other peers, retries internally, and rejects with an `AoicastError`. */
export interface SpatialIndex<Data = unknown> {
  readonly bounds: Box;
  /** Inserts or replaces. Once it resolves, every query finds the item, and eight peers store it. */
  put(item: NewItem<Data>): Promise<void>;
  /** Resolves to whether the item existed. */
  remove(id: string): Promise<boolean>;
  get(id: string): Promise<Item<Data> | undefined>;
  /** Every item that intersects `box`, ordered by id. Rejects rather than return a partial result. */
  query(box: Box): Promise<Item<Data>[]>;
  /** Nearest first, measured to each box's edge. */
  nearest(point: Point, count: number): Promise<Item<Data>[]>;
}
