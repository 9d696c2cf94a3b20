import { hashPair } from './scenario.ts';

/**
 * One-way delays from a square matrix of RTTs between sites. Hosts are assigned to sites in an order that the
 * seed determines, which wraps around when there are more hosts than sites.
 */
export function createMatrixLatency(
  roundTripsMs: number[][],
  seed: number,
): (from: number, to: number) => number {
  const sites = [...roundTripsMs.keys()].sort((a, b) => hashPair(seed, a, -1) - hashPair(seed, b, -1));
  const getSite = (host: number): number => sites[host % sites.length] ?? 0;
  return (from, to) => (roundTripsMs[getSite(from)]?.[getSite(to)] ?? 0) / 2;
}
