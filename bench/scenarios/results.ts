/** Finished cases, a line of JSON each. Lines are only ever appended, so several runs can share the file. */
import { appendFileSync, existsSync, mkdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { getCaseName, type Case, type Kind, type ResultByKind } from './cases.ts';

export interface CaseResult<K extends Kind = Kind> {
  case: Case<K>;
  result: ResultByKind[K];
  /** Of the code that ran. */
  build: string;
}

/** A line without a result deletes the case. */
type Line = CaseResult | { case: Case };

const FILE = 'results.jsonl';

export function readResults(directory: string): Map<string, CaseResult> {
  const file = join(directory, FILE);
  const results = new Map<string, CaseResult>();
  for (const text of existsSync(file) ? readFileSync(file, 'utf8').split('\n').filter(Boolean) : []) {
    const line = JSON.parse(text, (_, value: unknown) =>
      value === 'Infinity' || value === 'NaN' ? Number(value) : value,
    ) as Line;
    if ('result' in line) results.set(getCaseName(line.case), line);
    else results.delete(getCaseName(line.case));
  }
  return results;
}

export function appendResult(directory: string, line: Line): void {
  mkdirSync(directory, { recursive: true });
  // JSON would turn an infinite delay into null, which compares as 0.
  const text = JSON.stringify(line, (_, value: unknown) =>
    typeof value === 'number' && !Number.isFinite(value) ? String(value) : value,
  );
  appendFileSync(join(directory, FILE), `${text}\n`);
}

export function filterByKind<K extends Kind>(results: CaseResult[], kind: K): CaseResult<K>[] {
  return results.filter((finished): finished is CaseResult<K> => finished.case.kind === kind);
}
