/**
 * A game's data: JSON, with each `Uint8Array` extracted and appended as raw bytes. The native parser adds
 * nothing to the bundle, keeps `__proto__` an ordinary key, and allocates nothing from an untrusted length
 * field.
 */
import { AoicastError } from '../errors.ts';
import { MAX_NESTING } from '../limits.ts';
import { isPlainObject } from '../validation.ts';
import { DecodeError, Reader, Writer } from './bytes.ts';
import { encodeUtf8 } from './utf8.ts';

/** An encoded payload may exceed its limit by this much, so that framing does not count against the game. */
export const FRAMING_BYTES = 16;

/** Alone, it stands for the next attachment. A game's own string that starts with it is escaped with a second. */
const ATTACHMENT_MARKER = '\u0000';

type Leaf = string | Uint8Array;

/** The path to a value that cannot be encoded, and the reason. */
class PayloadIssue {
  readonly text: string;

  constructor(text: string) {
    this.text = text;
  }
}

/** `undefined` is allowed as the whole of the data, and as a property, which is then left out. */
export function encodePayload(data: unknown, subject: string, maxBytes: number): Uint8Array {
  const attachments: Uint8Array[] = [];
  function extractLeaf(leaf: Leaf): Leaf {
    if (typeof leaf === 'string') return leaf.startsWith(ATTACHMENT_MARKER) ? ATTACHMENT_MARKER + leaf : leaf;
    attachments.push(leaf);
    return ATTACHMENT_MARKER;
  }
  const extracted = data === undefined ? undefined : checkAndReplace(data, extractLeaf, 1);
  if (extracted instanceof PayloadIssue) {
    throw new AoicastError(
      'bad-data',
      `${subject}${extracted.text}. Use null, booleans, finite numbers, strings, Uint8Array, arrays and plain objects.`,
    );
  }

  const json = encodeUtf8(data === undefined ? '' : JSON.stringify(extracted));
  const writer = new Writer();
  const parts = [json, ...attachments].flatMap((part) => [writer.uint(part.length).finish(), part]);
  const length = parts.reduce((sum, part) => sum + part.length, 0);

  const size = data instanceof Uint8Array ? data.length : length - FRAMING_BYTES;
  if (size > maxBytes) {
    const limit = maxBytes < 2 ** 20 ? `${maxBytes / 2 ** 10} KiB` : `${maxBytes / 2 ** 20} MiB`;
    throw new AoicastError(
      'too-large',
      `${subject} is too large: ${length} bytes encoded, and the limit is ${limit}. ` +
        'Make it smaller, or split it up.',
    );
  }
  // Copied once, since it may be megabytes. There may be too many parts to pass as arguments.
  const bytes = new Uint8Array(length);
  let offset = 0;
  for (const part of parts) {
    bytes.set(part, offset);
    offset += part.length;
  }
  return bytes;
}

export function decodePayload(bytes: Uint8Array): { data: unknown } {
  const reader = new Reader(bytes);
  const json = reader.text(bytes.length);
  if (json === '') return { data: undefined };

  function restoreLeaf(leaf: Leaf): Leaf {
    if (typeof leaf !== 'string' || !leaf.startsWith(ATTACHMENT_MARKER)) return leaf;
    return leaf === ATTACHMENT_MARKER ? new Uint8Array(reader.sized(bytes.length)) : leaf.slice(1);
  }
  let parsed: unknown;
  try {
    parsed = JSON.parse(json);
  } catch {
    throw new DecodeError('payload is not JSON');
  }
  const data = checkAndReplace(parsed, restoreLeaf, 1);
  if (data instanceof PayloadIssue) throw new DecodeError('payload out of bounds');
  return { data };
}

/**
 * Returns the first `PayloadIssue`, or else the value with its strings and bytes mapped through `replace` in
 * JSON order. Only containers in which one changed are copied. JSON's own replacer and reviver would need a
 * second pass for the checks, and would disable its fast path.
 */
function checkAndReplace(value: unknown, replace: (leaf: Leaf) => Leaf, depth: number): unknown {
  if (typeof value === 'number') return Number.isFinite(value) ? value : new PayloadIssue(` is ${value}`);
  if (typeof value === 'boolean' || value === null) return value;
  if (typeof value === 'string' || value instanceof Uint8Array) return replace(value);
  if (value === undefined) return new PayloadIssue(' is undefined');
  if (typeof value !== 'object') return new PayloadIssue(` is a ${typeof value}`);
  if (depth > MAX_NESTING)
    return new PayloadIssue(` is nested more than ${MAX_NESTING} deep, or contains itself`);

  // A hidden toJSON would send something other than what was checked. A copy has none.
  const mustCopy = 'toJSON' in value;
  if (Array.isArray(value)) {
    const items: unknown[] = value;
    let copy = mustCopy ? [...items] : undefined;
    for (let i = 0; i < items.length; i++) {
      const item = checkAndReplace(items[i], replace, depth + 1);
      if (item === items[i]) continue;
      if (item instanceof PayloadIssue) return new PayloadIssue(`[${i}]${item.text}`);
      (copy ??= [...items])[i] = item;
    }
    return copy ?? items;
  }
  if (!isPlainObject(value)) return new PayloadIssue(` is an instance of ${value.constructor?.name}`);
  let copy: Record<string, unknown> | undefined = mustCopy ? { ...value } : undefined;
  for (const key of Object.keys(value)) {
    const before = value[key];
    const after = before === undefined ? before : checkAndReplace(before, replace, depth + 1);
    if (after === before) continue;
    if (after instanceof PayloadIssue) return new PayloadIssue(`.${key}${after.text}`);
    (copy ??= { ...value })[key] = after;
  }
  return copy ?? value;
}
