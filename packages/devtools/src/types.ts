/** The public types of `aoicast/devtools`. */
import type { AnyWorld } from '@aoicast/entities';
import type { Peer, World } from '@aoicast/sdk';

export interface Point {
  x: number;
  y: number;
}

/** As much of a world as the overlay reads, whatever its game's types. */
export type WatchedWorld = Omit<AnyWorld, 'peers'> &
  Pick<World, 'stats'> & { readonly peers: ReadonlyMap<string, Pick<Peer, 'position' | 'hops'>> };

export interface OverlayOptions {
  /**
   * Where the game draws a point of the world, in CSS pixels from the window's top left. With it, the diagram
   * lies over the game. Without it, the panel has a map of its own.
   */
  toScreen?: (point: Point) => Point;
  /** The element that holds the overlay. Default `document.body`. */
  container?: Element;
}

export interface Overlay {
  close(): void;
}
