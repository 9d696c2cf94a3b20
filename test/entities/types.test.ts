import { join } from 'node:path';
import ts from '@typescript/typescript6';
import { expect, test } from 'vitest';
import { ROOT } from '../harness/processes.ts';

test('kinds are typed from their logic to their callers', () => {
  const { config } = ts.readConfigFile(join(ROOT, 'tsconfig.json'), ts.sys.readFile);
  const { options } = ts.parseJsonConfigFileContent(config, ts.sys, ROOT);
  const path = join(ROOT, 'test/entities/typed-game.ts');
  const program = ts.createProgram([path], options);
  const diagnostics = program.getSemanticDiagnostics(program.getSourceFile(path));
  expect(diagnostics.map(({ messageText }) => ts.flattenDiagnosticMessageText(messageText, '\n'))).toEqual(
    [],
  );
});
