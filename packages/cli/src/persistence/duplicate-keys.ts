import { visit } from 'jsonc-parser';
import { z } from 'zod';

/** Throws if an object in the JSON text repeats a key: `JSON.parse` would silently keep only the last value. */
export function rejectDuplicateKeys(text: string): void {
  /** For each open object, the line of each of its keys. */
  const openObjects: Map<string, number>[] = [];
  visit(text, {
    onObjectBegin: () => void openObjects.push(new Map()),
    onObjectEnd: () => void openObjects.pop(),
    onObjectProperty(key, _offset, _length, lineIndex, columnIndex, getPath) {
      const keyLines = openObjects.at(-1)!;
      if (keyLines.has(key)) {
        throw new Error(
          `${z.core.toDotPath([...getPath(), key])}: duplicate key at line ${lineIndex + 1}, ` +
            `column ${columnIndex + 1}, first used at line ${keyLines.get(key)}`,
        );
      }
      keyLines.set(key, lineIndex + 1);
    },
  });
}
