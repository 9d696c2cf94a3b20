/** Reads a square matrix of round-trip times in ms. Its rows and columns may be named or numbered. */
import { isNumber, DelimitedFile, type Row } from './delimited-file.ts';

/** Whether the cells count up from 0 or 1, as labels do and times do not. */
function isIndexSequence(cells: (string | undefined)[]): boolean {
  return [0, 1].some((first) => cells.every((cell, i) => cell === String(first + i)));
}

function getMedianWidth(rows: Row[]): number {
  return rows.map(({ cells }) => cells.length).sort((a, b) => a - b)[rows.length >> 1] ?? 0;
}

function checkColumnOrder(table: DelimitedFile, rowLabels: string[]): void {
  const expected = rowLabels.map((label) => label.toLowerCase());
  for (const header of [...table.headerRows, ...table.headerLines]) {
    // Without a unit, as in "eu (ms)", unless that is part of the row's label.
    const titles = header.cells
      .map((cell) => cell.toLowerCase())
      .map((title) => (expected.includes(title) ? title : title.replace(/\s*[([].*$/, '')))
      .filter(Boolean)
      .slice(-expected.length);
    if (expected.every((name) => titles.includes(name)) && expected.some((name, i) => name !== titles[i]))
      throw table.createError('put the columns in the same order as the rows.', header);
  }
}

function checkUnits(table: DelimitedFile): void {
  for (const row of table.headerRows) {
    const [unit = '', ...otherUnits] = row.cells.slice(-2);
    if (otherUnits[0] === unit && /^[([]?([µμun]?s|sec|seconds)[)\]]?$/.test(unit))
      throw table.createError(`round trips must be in ms, not "${unit}". Convert them.`, row);
  }
}

export function readLatency(file: string): number[][] {
  const table = new DelimitedFile(file);
  const [top, ...below] = table.rows;
  const numbers = top?.cells.slice(isNumber(top.cells[0] ?? '') ? 0 : 1) ?? [];
  // Column numbers look like a row of times, but they make one row too many.
  const rows = numbers.length === below.length && isIndexSequence(numbers) ? below : table.rows;

  const width = getMedianWidth(rows);
  const firstCells = rows.map(({ cells }) => cells[0] ?? '');
  const labelColumnCount =
    !firstCells.some(isNumber) || (width === rows.length + 1 && isIndexSequence(firstCells)) ? 1 : 0;
  if (labelColumnCount) checkColumnOrder(table, firstCells);
  checkUnits(table);

  const matrix = rows.map((row) => {
    if (row.cells.length !== width)
      throw table.createError(
        `expected ${width - labelColumnCount} round trips, found ${row.cells.length - labelColumnCount}.`,
        row,
      );
    return row.cells.slice(labelColumnCount).map((_, i) => {
      const ms = table.readNumber(row, labelColumnCount + i, `column ${labelColumnCount + i + 1}`);
      if (ms < 0) throw table.createError(`a round trip cannot take ${ms} ms.`, row);
      return ms;
    });
  });
  if (width - labelColumnCount !== rows.length)
    throw table.createError(
      `the matrix must be square, but has ${rows.length} rows of ${width - labelColumnCount}.`,
    );
  return matrix;
}
