/** Reads code, commands and links from the manual, so that tests follow the pages themselves. */
import { execFileSync } from 'node:child_process';
import { existsSync, readFileSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { ROOT } from './processes.ts';

export const readProjectFile = (path) => readFileSync(resolve(ROOT, path), 'utf8');

/** The working tree's files that git does not ignore, committed or not. */
export function listProjectFiles() {
  const args = ['ls-files', '-z', '--cached', '--others', '--exclude-standard'];
  const files = execFileSync('git', args, { cwd: ROOT, encoding: 'utf8' }).split('\0');
  return files.filter((file) => file && existsSync(join(ROOT, file)));
}

/** A block's `file` is the name on the line before it, if there is one. */
export function readCodeBlocks(page) {
  const blocks = readProjectFile(page).matchAll(/(?:^`([\w./]+)`:\n\n)?^```(\w+)\n([^]*?)^```$/gm);
  return [...blocks].map(([, file, language, code]) => ({ file, language, code }));
}

/** The lines of the page's `sh` blocks, without their comments. */
export function readCommands(page) {
  return readCodeBlocks(page)
    .filter(({ language }) => language === 'sh')
    .flatMap(({ code }) => code.split('\n'))
    .map((line) => line.replace(/(^|\s)#.*/, '').trim())
    .filter(Boolean);
}

export function findCommand(page, pattern) {
  const command = readCommands(page).find((line) => pattern.test(line));
  if (!command) throw new Error(`${page} has no command that matches ${pattern}.`);
  return command;
}

const readProse = (page) => readProjectFile(page).replace(/^```[^]*?^```$/gm, '');

/** The anchors that GitHub generates for the page's headings. */
function listAnchors(page) {
  return [...readProse(page).matchAll(/^#+ (.*)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\d _-]/gu, '')
      .replaceAll(' ', '-'),
  );
}

/** The relative links whose file or heading does not exist. `page` is an absolute path. */
export function findBrokenLinks(page) {
  return [...readProse(page).matchAll(/\]\((?!\w+:)([^)#]*)(?:#([^)]*))?\)/g)]
    .filter(([, path, anchor]) => {
      const target = path ? join(dirname(page), path) : page;
      return !existsSync(target) || (anchor && !listAnchors(target).includes(anchor));
    })
    .map(([link]) => `${page}: ${link}`);
}
