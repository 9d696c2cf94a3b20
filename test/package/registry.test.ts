/** aoicast is not published, so nothing in the project may lead a user to a registry package of that name. */
import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished, test } from 'vitest';
import { findCommand, listProjectFiles, readProjectFile } from '../harness/markdown.ts';
import { createTempDirectory, startProcess } from '../harness/processes.ts';

const projectFiles = listProjectFiles().filter((file) => !file.endsWith('.jpg'));

function findLines(pattern) {
  return projectFiles.flatMap((file) =>
    readProjectFile(file)
      .split('\n')
      .filter((line) => pattern.test(line))
      .map((line) => `${file}: ${line}`),
  );
}

test('no command installs or runs aoicast by its registry name', () => {
  expect(findLines(/\b(npm|pnpm|yarn|bun) (i|install|add|exec|dlx)( [\w@/=-]+)* aoicast(?![\w/-])/)).toEqual(
    [],
  );
  expect(findLines(/\bnpx (?!--no-install )(-\S+ )*aoicast\b/)).toEqual([]);
  expect(findLines(/"aoicast": "[\^~\d*]/)).toEqual([]);
});

test("every tarball name has the package's version", () => {
  const { version } = JSON.parse(readProjectFile('package.json'));
  const names = findLines(/aoicast-\d/).flatMap((line) => line.match(/aoicast-[\d.]+tgz/g) ?? []);
  expect(new Set(names)).toEqual(new Set([`aoicast-${version}.tgz`]));
});

test('the lock files name no registry', () => {
  expect(findLines(/"resolved": "https?:/)).toEqual([]);
});

test("where aoicast is not installed, the README's command downloads no package of that name", async () => {
  const requestedPaths = [];
  const registry = createServer((request, response) => {
    requestedPaths.push(request.url);
    const dist = { tarball: `http://${request.headers.host}/aoicast.tgz` };
    const versions = { '9.0.0': { name: 'aoicast', version: '9.0.0', bin: { aoicast: 'cli.js' }, dist } };
    response.setHeader('content-type', 'application/json');
    response.end(JSON.stringify({ name: 'aoicast', 'dist-tags': { latest: '9.0.0' }, versions }));
  }).listen(0, '127.0.0.1');
  onTestFinished(() => registry[Symbol.asyncDispose]());
  await once(registry, 'listening');

  const env = {
    npm_config_registry: `http://127.0.0.1:${registry.address().port}`,
    npm_config_noproxy: '127.0.0.1',
    npm_config_cache: createTempDirectory(),
    npm_config_loglevel: 'error',
  };
  const command = findCommand('README.md', /^npx /).split(' ');
  const { code, output } = await startProcess(command, { cwd: createTempDirectory(), env }).exited;
  expect(output).toContain('missing packages');
  expect(code).toBe(1);
  expect(requestedPaths).not.toContain('/aoicast.tgz');
});
