/** Reads a file of numbers in rows, as people and spreadsheets save them. */
import { readFileSync } from 'node:fs';
import { AoicastError, getErrorMessage } from '@aoicast/base';
import { parse, type Info, type Options } from 'csv-parse/sync';

export interface Row {
  line: number;
  cells: string[];
}

const NUMBER = /^[+-]?(\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?$/i;
/** Its comma may group thousands. */
const AMBIGUOUS = /^[+-]?[1-9]\d{0,2},\d{3}$/;
/** Its point may group thousands, in a file with decimal commas. */
const AMBIGUOUS_POINT = /^[+-]?[1-9]\d{0,2}\.\d{3}$/;

export function isNumber(cell: string): boolean {
  return NUMBER.test(cell);
}

export class DelimitedFile {
  private readonly path: string;
  /** The rows without a number that the file begins with: titles, column names and units, in any order. */
  readonly headerRows: Row[];
  /** Every line above the data, comments included, split into words at any delimiter. */
  readonly headerLines: Row[];
  readonly rows: Row[];
  private readonly hasDecimalCommas: boolean;

  constructor(path: string) {
    this.path = path;
    const rows = this.readRows();
    const first = rows.findIndex(({ cells }) => cells.some(isNumber));
    if (first < 0)
      throw this.createError('there are no rows of numbers. Separate them by commas, tabs or semicolons.');
    this.headerRows = rows.slice(0, first);
    this.rows = rows.slice(first);
    const firstDataLine = rows[first]!.line;
    this.headerLines = this.readRows({
      comment: null,
      comment_no_infix: false,
      quote: false,
      to_line: firstDataLine,
    })
      .filter(({ line }) => line < firstDataLine)
      .map(({ line, cells }) => ({
        line,
        cells: cells.join(' ').match(/(?:[([].*?[)\]]|[^\s,;|"])+/g) ?? [],
      }));
    this.hasDecimalCommas = this.rows.some(({ cells }) =>
      cells.some((cell) => cell.includes(',') && isNumber(cell) && !AMBIGUOUS.test(cell)),
    );
  }

  readNumber(row: Row, column: number, name: string): number {
    const cell = row.cells[column] ?? '';
    if ((this.hasDecimalCommas ? AMBIGUOUS_POINT : AMBIGUOUS).test(cell))
      throw this.createError(
        `${name} "${cell}" can be read two ways. Use a decimal point, and group no digits.`,
        row,
      );
    const value = isNumber(cell) ? Number(cell.replace(',', '.')) : NaN;
    if (Number.isFinite(value)) return value;
    throw this.createError(`${name} must be a number, not ${JSON.stringify(cell.slice(0, 40))}.`, row);
  }

  createError(problem: string, row?: Row): AoicastError {
    return new AoicastError('bad-data', `${this.path}${row ? `, line ${row.line}` : ''}: ${problem}`);
  }

  private readRows(overrides: Options = {}): Row[] {
    try {
      const bytes = readFileSync(this.path);
      const records = parse(bytes, {
        // Beside tabs or semicolons, a comma is a decimal mark.
        delimiter: ['\t', ';', ','].find((delimiter) => bytes.includes(delimiter)) ?? ' ',
        record_delimiter: ['\r\n', '\n', '\r'],
        bom: true,
        trim: true,
        // With the space, since a row that begins with a spreadsheet's #N/A is no comment.
        comment: '# ',
        comment_no_infix: true,
        relax_column_count: true,
        skip_records_with_empty_values: true,
        info: true,
        ...overrides,
      }) as unknown as { record: string[]; info: Info }[];
      return records.map(({ record, info }) => ({
        line: info.lines,
        // Spreadsheets pad rows with empty cells.
        cells: record.slice(0, record.findLastIndex(Boolean) + 1).map((cell) => cell.trim()),
      }));
    } catch (createError) {
      throw this.createError(getErrorMessage(createError));
    }
  }
}
