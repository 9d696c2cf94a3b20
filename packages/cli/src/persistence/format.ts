/**
 * The format of the keeper's file, version 1, as docs/entities.md describes it. Every later release must open
 * it: a change of format is a new version with a migration, and `fixtures/version-1.json` stays as it is.
 *
 * Parsing is strict, since anything that it skipped would be lost at the next save.
 */
import {
  decodePayload,
  encodePayload,
  getErrorMessage,
  isName,
  isPlainObject,
  MAX_EVENT_BYTES,
  MAX_STATE_BYTES,
  MAX_USER_LENGTH,
  NAME_CONSTRAINT,
} from '@aoicast/base';
import { clampToBox, type WorldSnapshot } from '@aoicast/entities';
import { containsBox, validateBounds, validateBox, type Box, type Point } from '@aoicast/spatial';
import { z } from 'zod';
import { rejectDuplicateKeys } from './duplicate-keys.ts';
import { fromJson, toJson } from './json-data.ts';

const FORMAT = 'aoicast-world';
const VERSION = 1;

export interface SaveData extends WorldSnapshot {
  /** Generated when the file is created. Identifies whether a running world was restored from this file. */
  id: string;
  world: string;
  aoiRadius: number;
}

interface SpatialEntry {
  id: string;
  box?: Box;
  position?: Point;
}

const name = z.string().refine(isName, `must be ${NAME_CONSTRAINT}`);
const peerId = z.string().regex(/^[0-9a-f]{24}$/, "must be a peer's id");
const milliseconds = z.int().min(0);
const point = z.strictObject({ x: z.number(), y: z.number(), z: z.number().optional() });
const box = z.strictObject({ min: point, max: point });

/** Reports what `convert` throws as a zod issue. */
function reportErrorsAsIssues<From, To>(convert: (value: From) => To) {
  return (value: From, context: z.RefinementCtx): To => {
    try {
      return convert(value);
    } catch (error) {
      context.addIssue(getErrorMessage(error));
      return z.NEVER;
    }
  };
}

const bounds = box.transform(reportErrorsAsIssues(validateBounds));
const entityFields = { id: name, kind: name, forgetAfterMs: milliseconds.optional() };

const item = z
  .strictObject({
    id: name,
    box,
    data: z.unknown().optional(),
    shared: z.boolean(),
    writer: peerId,
    user: z.string().max(MAX_USER_LENGTH).optional(),
  })
  .transform(
    reportErrorsAsIssues(({ data, user, ...rest }) => ({
      ...rest,
      user,
      data: encodePayload(fromJson(data), 'data', MAX_EVENT_BYTES),
    })),
  );
const living = z.strictObject({
  ...entityFields,
  position: point.extend({ heading: z.number().optional() }),
  state: z
    .custom(isPlainObject, 'must be an object')
    .transform(reportErrorsAsIssues((state) => encodePayload(fromJson(state), 'state', MAX_STATE_BYTES))),
});
const taken = z.strictObject({ ...entityFields, by: peerId.optional(), atMs: milliseconds });

const file = z.strictObject({
  format: z.literal(FORMAT),
  version: z.literal(VERSION),
  id: z.string().min(1).max(64),
  world: name,
  aoiRadius: z.number().positive(),
  index: z
    .strictObject({ bounds, items: z.array(item) })
    .transform(reportErrorsAsIssues((index) => (checkEntries(index.items, index.bounds), index)))
    .optional(),
  entities: z
    .strictObject({ bounds, living: z.array(living), taken: z.array(taken) })
    .transform(
      reportErrorsAsIssues(
        (entities) => (checkEntries([...entities.living, ...entities.taken], entities.bounds), entities),
      ),
    )
    .optional(),
});

function checkEntries(entries: readonly SpatialEntry[], bounds: Box): void {
  const ids = new Set<string>();
  for (const { id, box, position } of entries) {
    const quoted = JSON.stringify(id);
    if (ids.has(id)) throw new Error(`the id ${quoted} appears twice`);
    ids.add(id);
    const clamped = position && clampToBox(bounds, position);
    const isOutOfBounds =
      position && (['x', 'y', 'z'] as const).some((axis) => (clamped?.[axis] ?? 0) !== (position[axis] ?? 0));
    if (isOutOfBounds || (box && !containsBox(bounds, validateBox(box, bounds, `The box of ${quoted}`))))
      throw new Error(`${quoted} lies outside the bounds`);
  }
}

/** Throws an `Error` that names the JSON path and the cause. */
export function parseSaveData(text: string): SaveData {
  const json: unknown = JSON.parse(text);
  rejectDuplicateKeys(text);
  if (!isPlainObject(json) || json.format !== FORMAT) throw new Error(`it has no "format": "${FORMAT}"`);
  if (typeof json.version === 'number' && json.version > VERSION)
    throw new Error(
      `it is of version ${json.version}, and this aoicast reads up to ${VERSION}: upgrade aoicast`,
    );
  const { data, error } = file.safeParse(json);
  if (data) return data;
  const [issue] = error.issues;
  throw new Error(`${z.core.toDotPath(issue?.path ?? []) || 'the top level'}: ${issue?.message}`);
}

/** One entry a line, so that saves can be compared and searched. */
export function formatSaveData({ id, world, aoiRadius, index, entities }: SaveData): string {
  const parts = Object.entries({ format: FORMAT, version: VERSION, id, world, aoiRadius }).map(
    ([key, value]) => `"${key}": ${JSON.stringify(value)}`,
  );
  if (index) {
    const items = formatEntries(
      item,
      index.items,
      index.bounds,
      ({ id, box, data, shared, writer, user }) => ({
        id,
        box,
        data: decodeToJson(data),
        shared,
        writer,
        user,
      }),
    );
    parts.push(`"index": {\n    "bounds": ${JSON.stringify(index.bounds)},\n    "items": ${items}\n  }`);
  }
  if (entities) {
    const members = [
      `"bounds": ${JSON.stringify(entities.bounds)}`,
      `"living": ${formatEntries(living, entities.living, entities.bounds, (entity) => ({ ...entity, state: decodeToJson(entity.state) }))}`,
      `"taken": ${formatEntries(taken, entities.taken, entities.bounds, (entity) => entity)}`,
    ];
    parts.push(`"entities": {\n    ${members.join(',\n    ')}\n  }`);
  }
  return `{\n  ${parts.join(',\n  ')}\n}\n`;
}

function decodeToJson(encoded: Uint8Array): unknown {
  return toJson(decodePayload(encoded).data);
}

/** Omits entries that no honest peer could have stored, so that a malicious one cannot make the file invalid. */
function formatEntries<Entry extends SpatialEntry>(
  schema: z.ZodType,
  entries: readonly Entry[],
  bounds: Box,
  convert: (entry: Entry) => object,
): string {
  const validLines = entries.flatMap((entry) => {
    try {
      checkEntries([entry], bounds);
      const json = convert(entry);
      schema.parse(json);
      return [`\n      ${JSON.stringify(json)}`];
    } catch {
      return [];
    }
  });
  return validLines.length === 0 ? '[]' : `[${validLines.join(',')}\n    ]`;
}
