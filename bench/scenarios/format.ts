/** Table cells that compare a figure with its target, as measured and not as rounded. */
export type Format = (value: number) => string;

export const UNMEASURED = '–';

export function createFixedFormat(digits: number, unit = '', scale = 1): Format {
  return (value) => (Number.isNaN(value) ? UNMEASURED : `${(value * scale).toFixed(digits)}${unit}`);
}

export function formatAgainstTarget(
  value: number,
  bound: '≤' | '≥',
  target: number | undefined,
  format: Format,
): string {
  if (target === undefined || Number.isNaN(value)) return format(value);
  const passes = bound === '≤' ? value <= target : value >= target;
  return `${format(value)} ${passes ? 'pass' : '**miss**'} (${bound} ${format(target)})`;
}
