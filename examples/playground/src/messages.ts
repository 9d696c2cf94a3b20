/** What the page and the worker that runs the simulator tell each other. */
export const WIDTH = 960;
export const HEIGHT = 640;
export const AOI_RADIUS = 160;

export interface Settings {
  crowd: number;
  /** In units a second. */
  speed: number;
  iaoiRadius: number;
  /** From 0 to 1. */
  loss: number;
}

export type Command =
  | { type: 'configure'; settings: Settings }
  | { type: 'select'; id: string }
  | { type: 'crash'; ids: string[] }
  | { type: 'server'; isUp: boolean };

export interface Dot {
  id: string;
  x: number;
  y: number;
}

/** How the selected peer's updates reach one other peer. */
export interface Branch {
  id: string;
  via: string;
  hops: number;
}

export interface Metrics {
  links: [string, string][];
  /** Of the pairs within an AOI radius, the ratio in which one has the other in `peers`. */
  seen: number;
  /** The ratio of visible peers that have crashed. */
  ghosts: number;
  /** Means over the peers. */
  meanLinkCount: number;
  meanVisibleCount: number;
  uploadBytesPerSecond: number;
}

export interface Snapshot {
  nowMs: number;
  dots: Dot[];
  selectedId: string | undefined;
  tree: Branch[];
  /** Comes less often than the rest. */
  metrics: Metrics | undefined;
}
