/**
 * A game's data as plain JSON. Bytes become `{ "$bytes": "<base64>" }`, and a key of the game's own that starts
 * with `$` gets a second. The file does not use the wire's encoding, which is free to change.
 */
import { isPlainObject } from '@aoicast/base';

const BYTES_KEY = '$bytes';

export function toJson(value: unknown): unknown {
  if (value instanceof Uint8Array) return { [BYTES_KEY]: value.toBase64() };
  return mapChildren(value, toJson, (key) => (key.startsWith('$') ? `$${key}` : key));
}

export function fromJson(value: unknown): unknown {
  if (isPlainObject(value) && typeof value[BYTES_KEY] === 'string' && Object.keys(value).length === 1)
    return Uint8Array.fromBase64(value[BYTES_KEY], { lastChunkHandling: 'strict' });
  // Both spellings decode to one key, which would drop a value.
  const alias =
    isPlainObject(value) &&
    Object.keys(value).find((key) => /^\$(?!\$)/.test(key) && Object.hasOwn(value, `$${key}`));
  if (alias) throw new Error(`duplicate key: "${alias}" and "$${alias}" both stand for "${alias}"`);
  return mapChildren(value, fromJson, (key) => (key.startsWith('$$') ? key.slice(1) : key));
}

function mapChildren(
  value: unknown,
  map: (inner: unknown) => unknown,
  rename: (key: string) => string,
): unknown {
  if (Array.isArray(value)) return value.map(map);
  if (!isPlainObject(value)) return value;
  return Object.fromEntries(Object.entries(value).map(([key, inner]) => [rename(key), map(inner)]));
}
