/** Reads recorded movement: rows of `frame id x y`, in any order. */
import type { Point } from '@aoicast/base';
import type { Path } from '@aoicast/sim';
import { isNumber, DelimitedFile } from './delimited-file.ts';
import { COLUMNS, findTraceColumns } from './trace-columns.ts';

/** A spreadsheet's summary row would otherwise be read as one more player. */
const SUMMARY_LABEL = /^((grand |sub)?totals?|sum|average|mean):?$/i;

/** Time counts from the earliest frame, and coordinates are multiplied by `scale`. */
export function readTrace(file: string, framesPerSecond: number, scale: number): Path[] {
  const table = new DelimitedFile(file);
  const names = findTraceColumns(table);

  const players = new Map<string, Map<number, Point>>();
  let firstFrame = Infinity;
  for (const row of table.rows) {
    if (row.cells.length > names.length || COLUMNS.some((name) => !row.cells[names.indexOf(name)])) {
      const found = row.cells.filter(Boolean).length;
      throw table.createError(`expected ${names.length} values (${names.join(', ')}), found ${found}.`, row);
    }
    const readNumber = (name: string): number => table.readNumber(row, names.indexOf(name), name);
    const label = row.cells[names.indexOf('id')] ?? '';
    if (SUMMARY_LABEL.test(label))
      throw table.createError(`"${label}" looks like a summary row. Delete it, or rename the player.`, row);
    // "7" and "7.0" are one player. Long ids stay text, as numbers would lose their last digits.
    const id = isNumber(label) ? label.replace(/[.,]0*$/, '') : label;
    const frame = readNumber('frame');
    const point = { x: scale * readNumber('x'), y: scale * readNumber('y') };
    const points = players.get(id) ?? new Map<number, Point>();
    const existing = points.get(frame);
    if (existing && (existing.x !== point.x || existing.y !== point.y))
      throw table.createError(`player ${id} is already somewhere else in frame ${frame}.`, row);
    players.set(id, points.set(frame, point));
    firstFrame = Math.min(firstFrame, frame);
  }

  // Sorted, so that the order of the rows changes nothing.
  const byId = new Intl.Collator('en', { numeric: true });
  return [...players]
    .sort(([a], [b]) => byId.compare(a, b))
    .map(([, points]) =>
      [...points]
        .map(([frame, point]) => ({ atMs: (1000 * (frame - firstFrame)) / framesPerSecond, ...point }))
        .sort((a, b) => a.atMs - b.atMs),
    ) as Path[];
}
