/** Finds a trace's column order. A header that suggests another order than the one used is an error. */
import type { Row, DelimitedFile } from './delimited-file.ts';

export const COLUMNS = ['frame', 'id', 'x', 'y'];

/** Other names for each of `COLUMNS`. Too ambiguous to reorder by, but enough to detect a wrong order. */
const SYNONYMS = [
  /^(frames?|time|timestamp|t|tick|step)([\W_]?(id|no|nr|number|index|s|ms))?$/,
  /^(id|(player|peer|agent|ped|pedestrian|person|pers|track|user|entity|object)([\W_]?(id|no|nr|number))?)$/,
  /^((pos|position)[\W_]?)?x([\W_].*|pos)?$/,
  /^((pos|position)[\W_]?)?y([\W_].*|pos)?$/,
];

const UNIT = /^[([].*[)\]]$/;

/** The name of each column, in the file's order. */
export function findTraceColumns(table: DelimitedFile): string[] {
  const width = table.rows[0]!.cells.length;
  // Between spaces, a unit such as "(m)" is a cell of its own.
  const rows = table.headerRows.map(({ line, cells }) =>
    normaliseRow({ line, cells: cells.length > width ? cells.filter((cell) => !UNIT.test(cell)) : cells }),
  );
  // Such as "# columns: id frame x y". Prose is told from a header by its number of words.
  const allLines = table.headerLines
    .map(({ line, cells }) => ({
      line,
      cells: cells.slice(cells.findLastIndex((word) => word.endsWith(':')) + 1),
    }))
    .map(normaliseRow)
    .map(({ line, cells }) => ({ line, cells: cells.filter(Boolean) }));
  const lines = allLines.filter(({ cells }) => cells.length === width);

  const [header, ...otherHeaders] = (rows.some(hasEveryColumn) ? rows : lines).filter(hasEveryColumn);
  if (!header) {
    const misordered = [...rows, ...lines].find(hasUncertainOrder) ?? allLines.find(namesColumnsInOtherOrder);
    if (!misordered) return COLUMNS;
    throw table.createError(
      `put the columns in the order ${COLUMNS.join(', ')}, or give them those names.`,
      misordered,
    );
  }

  const { cells } = header;
  const duplicate = COLUMNS.find((name) => cells.indexOf(name) !== cells.lastIndexOf(name));
  if (duplicate) throw table.createError(`two columns are named "${duplicate}". Rename one.`, header);
  const conflict = otherHeaders.find((row) =>
    COLUMNS.some((name) => row.cells[cells.indexOf(name)] !== name),
  );
  if (conflict)
    throw table.createError(`this header contradicts the one in line ${header.line}. Delete one.`, conflict);
  return cells;
}

/** Lower case, without a leading comment mark or a unit: "#ID" is "id", and "X (m)" and "x/m" are "x". */
function normaliseRow({ line, cells }: Row): Row {
  return {
    line,
    cells: cells.map((cell) => cell.toLowerCase().replace(/^(#+|%+|\/\/)\s*|\s*[([/].*$/g, '')),
  };
}

function hasEveryColumn({ cells }: Row): boolean {
  return COLUMNS.every((name) => cells.includes(name));
}

/** Whether a column is misplaced, or only x and y are recognised. A single cell is a title. */
function hasUncertainOrder({ cells }: Row): boolean {
  const indexes = cells.map((cell) => SYNONYMS.findIndex((pattern) => pattern.test(cell)));
  const isMisplaced = indexes.some((expected, index) => expected >= 0 && expected !== index);
  return cells.length > 1 && (isMisplaced || indexes.join() === '-1,-1,2,3');
}

function namesColumnsInOtherOrder(row: Row): boolean {
  const names = new Set(row.cells.filter((cell) => COLUMNS.includes(cell)));
  return hasEveryColumn(row) && [...names].join() !== COLUMNS.join();
}
