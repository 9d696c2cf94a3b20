/** The nearest-rank percentile, with `ratio` from 0 to 1. NaN when there are no values. */
export function computePercentile(values: ArrayLike<number>, ratio: number): number {
  return Float64Array.from(values).sort()[Math.max(0, Math.ceil(ratio * values.length) - 1)] ?? NaN;
}

export function computeMean(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}
