/** A namespace is one quadtree on the DHT. The game's index is one, and other packages open their own. */
import type { PeerId } from '@aoicast/base';
import type { Sender, TimeoutOptions } from '@aoicast/dht';
import type { Box, Point } from '../types.ts';

export interface IndexEntry {
  id: string;
  box: Box;
  /** Up to 17 KiB. */
  data: Uint8Array;
  shared: boolean;
  /** The peer that wrote the entry. */
  writer: PeerId;
  user: string | undefined;
}

export interface NamespaceDefinition {
  /** The game's own index is `INDEX_NAMESPACE`. */
  name: string;
  /**
   * Called by the id's primary when the id is new or its writer changes. Replaces the default rule that only
   * the writer may write. A primary that has not opened this namespace allows writes to `shared` entries, so
   * guarded entries must be written as shared.
   */
  canWrite?(id: string, writer: Sender): Promise<boolean>;
  /** Agreed with the world on opening: calls reject with 'bounds-mismatch' if it has other bounds. */
  bounds: Box;
  /** For large entries, which would otherwise be stored in many blocks each. Must be equal on every peer. */
  minBlockSide?: number;
}

/** One quadtree. Boxes must be valid, and those passed to `put` must lie within its bounds. */
export interface Namespace {
  /** One peer's puts and removals of one id take effect in order. Rejects with 'not-owner'. */
  put(entry: Pick<IndexEntry, 'id' | 'box' | 'data' | 'shared'> & { ttlMs?: number }): Promise<void>;
  remove(id: string): Promise<boolean>;
  get(id: string): Promise<IndexEntry | undefined>;
  query(box: Box, options?: TimeoutOptions): Promise<IndexEntry[]>;
  nearest(point: Point, count: number): Promise<IndexEntry[]>;
  /** Every entry in the world. Rejects rather than return a partial result. */
  getAllEntries(): Promise<IndexEntry[]>;
  /** Writes `entry` under its original writer, unless the id exists or was removed in the last ten minutes. */
  restore(entry: IndexEntry): Promise<void>;
}

export const INDEX_NAMESPACE = 'i';
