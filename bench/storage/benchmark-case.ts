export interface BenchmarkCase {
  /** What the case measures, and its targets. */
  description: string;
  /** The default peer counts, and the default number of seeds for each. */
  peers: number[];
  seeds: number;
  run(peers: number, seed: number): Promise<Record<string, number>>;
}
