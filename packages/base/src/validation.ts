/** Assertions on the arguments of public calls. Each error names the argument, its value and the valid values. */
import { AoicastError, type ErrorCode } from './errors.ts';
import { MAX_NAME_LENGTH } from './limits.ts';

export function isBetween(value: unknown, min: number, max: number): value is number {
  return typeof value === 'number' && value >= min && value <= max;
}

export function isName(value: unknown): value is string {
  // A lone surrogate would not survive UTF-8.
  return (
    typeof value === 'string' && isBetween(value.length, 1, MAX_NAME_LENGTH) && !/\p{Surrogate}/u.test(value)
  );
}

export const NAME_CONSTRAINT = `a string of 1 to ${MAX_NAME_LENGTH} characters`;

export function isPlainObject(value: unknown): value is Record<string, unknown> {
  if (typeof value !== 'object' || value === null) return false;
  // Looks at the chain rather than at Object.prototype itself, which differs from one frame to the next.
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === null || Object.getPrototypeOf(prototype) === null;
}

export function formatValue(value: unknown): string {
  if (typeof value === 'string') return JSON.stringify(value.length > 60 ? `${value.slice(0, 60)}…` : value);
  if (typeof value === 'function') return 'a function';
  if (typeof value !== 'object' || value === null) return String(value);
  return Array.isArray(value) ? 'an array' : 'an object';
}

export function assertArgument(
  condition: boolean,
  code: ErrorCode,
  name: string,
  expected: string,
  value: unknown,
): asserts condition {
  if (!condition) throw new AoicastError(code, `${name} must be ${expected}, got ${formatValue(value)}.`);
}

/** Throws `bad-option` unless `options` is an object with no keys other than `knownKeys`. */
export function assertKnownOptions(subject: string, options: unknown, knownKeys: readonly string[]): void {
  const isObject = typeof options === 'object' && options !== null && !Array.isArray(options);
  assertArgument(isObject, 'bad-option', `The options of ${subject}`, `{ ${knownKeys.join(', ')} }`, options);
  const unknownKey = Object.keys(options).find((key) => !knownKeys.includes(key));
  if (unknownKey === undefined) return;
  const validKeys =
    knownKeys.length > 0 ? `The options are ${knownKeys.join(', ')}.` : 'It takes no options.';
  throw new AoicastError('bad-option', `${subject} has no option '${unknownKey}'. ${validKeys}`);
}

/**
 * For the argument after the last parameter of a call that takes no options. Only a plain object counts as
 * options, so that the function remains usable as a callback of `map` or `forEach`.
 */
export function assertNoOptions(subject: string, surplusArgument: unknown): void {
  if (isPlainObject(surplusArgument)) assertKnownOptions(subject, surplusArgument, []);
}

export function assertHandler(handler: unknown): void {
  assertArgument(typeof handler === 'function', 'bad-handler', 'The handler', 'a function', handler);
}
