import {
  chmodSync,
  lstatSync,
  readdirSync,
  readFileSync,
  rmSync,
  statSync,
  symlinkSync,
  writeFileSync,
} from 'node:fs';
import { join, relative } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { createTempDirectory } from '../../../../test/harness/processes.ts';
import { SaveFile } from './save-file.ts';

async function openSaveFile(path: string) {
  const file = await SaveFile.open(path);
  onTestFinished(() => file.close());
  return file;
}

test('a file is locked under every path that leads to it, even before it exists', async () => {
  const directory = createTempDirectory();
  const path = join(directory, 'world.json');
  symlinkSync('world.json', join(directory, 'link.json'));
  symlinkSync(directory, join(directory, 'alias'));
  const first = await openSaveFile(path);
  for (const other of [
    path,
    relative('.', path),
    join(directory, 'link.json'),
    join(directory, 'alias/world.json'),
  ])
    await expect(SaveFile.open(other)).rejects.toThrow(`Another keeper is using ${other}`);
  await first.close();
  await openSaveFile(path);
});

test('a deleted lock file is locked again, and of two keepers only its holder writes', async () => {
  const path = join(createTempDirectory(), 'world.json');
  const first = await openSaveFile(path);
  rmSync(`${path}.lock`);
  await first.write('first');
  await expect(SaveFile.open(path)).rejects.toThrow('Another keeper');

  rmSync(`${path}.lock`);
  const second = await openSaveFile(path);
  await expect(first.write('lost')).rejects.toThrow('Another keeper');
  await first.close();
  await expect(SaveFile.open(path)).rejects.toThrow('Another keeper');
  await second.write('second');
  expect(readFileSync(path, 'utf8')).toBe('second');
});

test('a write keeps a symbolic link and the mode, and closing leaves no other file', async () => {
  const directory = createTempDirectory();
  const [path, link] = [join(directory, 'world.json'), join(directory, 'link.json')];
  writeFileSync(path, '');
  chmodSync(path, 0o660);
  symlinkSync(path, link);
  writeFileSync(`${path}.0123456789ab.tmp`, 'left by a killed keeper');
  const file = await openSaveFile(link);
  await file.write('save');
  await file.close();
  expect(readFileSync(path, 'utf8')).toBe('save');
  expect(statSync(path).mode & 0o777).toBe(0o660);
  expect(lstatSync(link).isSymbolicLink()).toBe(true);
  expect(readdirSync(directory).sort()).toEqual(['link.json', 'world.json']);
});

test('a deleted directory is created again, and each foreign version of the file is archived', async () => {
  const directory = join(createTempDirectory(), 'saves');
  const path = join(directory, 'world.json');
  const file = await openSaveFile(path);
  await file.write('save');
  rmSync(directory, { recursive: true });
  await file.write('save');
  for (const text of ['edit 1', 'edit 2']) {
    writeFileSync(path, text);
    await file.write('save');
  }
  await file.close();
  const contents = readdirSync(directory)
    .sort()
    .map((name) => readFileSync(join(directory, name), 'utf8'));
  expect(contents).toEqual(['save', 'edit 1', 'edit 2']);
});

test('restore writes the last save again without a new one', async () => {
  const path = join(createTempDirectory(), 'world.json');
  const file = await openSaveFile(path);
  await file.write('save');
  rmSync(path);
  await file.restore();
  expect(readFileSync(path, 'utf8')).toBe('save');
});

test('a path that is no regular file is refused', async () => {
  await expect(SaveFile.open(createTempDirectory())).rejects.toThrow('is not a regular file');
});
