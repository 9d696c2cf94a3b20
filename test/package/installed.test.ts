/** The package as users get it: installed by the manual's own commands, with only what it declares. */
import { spawnSync } from 'node:child_process';
import { cpSync, globSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, test } from 'vitest';
import { wrapInNamespaceOf, wrapInNewNamespace } from '../../scripts/isolation.mjs';
import { findBrokenLinks, findCommand, listProjectFiles, readCommands } from '../harness/markdown.ts';
import { ROOT, startProcess, startScript, TSC } from '../harness/processes.ts';

const tempDirectory = mkdtempSync(join(tmpdir(), 'aoicast-'));
const clone = join(tempDirectory, 'clone');
const INSTALL_COMMAND = findCommand('README.md', /^npm install /);
const tarball = resolveClonePath(INSTALL_COMMAND.split(' ').at(-1));
const SERVER_ENV = { AOICAST_SECRET: 'a secret that only these tests use' };

const env = {
  // `npm test` passes its own project and settings down in these.
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^npm_(?!config_)/i.test(name))),
  npm_config_prefer_offline: 'true',
  npm_config_audit: 'false',
  npm_config_fund: 'false',
  // Under `npm test --silent`, the warnings that these tests look for would be hidden.
  npm_config_loglevel: 'notice',
};

/** Returns the output of both streams. */
function run(cwd, command, ...args) {
  const { status, stdout, stderr } = spawnSync(command, args, { cwd, env, encoding: 'utf8' });
  expect(status, `${command} ${args.join(' ')}\n${stdout}${stderr}`).toBe(0);
  return stdout + stderr;
}

const getToolPath = (name) => join(ROOT, 'node_modules/.bin', name);

function resolveClonePath(word) {
  return word.replace(/\/?path\/to\/aoicast/, clone);
}

/** Runs a command line from the manual, which must print no npm warning. */
function runCommandLine(cwd, commandLine) {
  const [command, ...args] = commandLine.split(' ').map(resolveClonePath);
  const output = run(cwd, command, ...args);
  expect(output).not.toMatch(/npm warn/);
  return output;
}

/** A repository of the working tree as it stands, committed or not. */
function createClone() {
  for (const file of listProjectFiles()) cpSync(join(ROOT, file), join(clone, file));
  run(clone, 'git', 'init');
  run(clone, 'git', 'add', '.');
  const settings = ['user.name=test', 'user.email=test@example.com', 'commit.gpgSign=false'];
  run(clone, 'git', ...settings.flatMap((setting) => ['-c', setting]), 'commit', '--no-verify', '-m', 'Test');
}

function createApp(name, installCommand) {
  const app = join(tempDirectory, name);
  mkdirSync(app);
  writeFileSync(join(app, 'package.json'), '{ "private": true, "type": "module" }');
  runCommandLine(app, installCommand);
  return app;
}

/** Starts a server's command line from the manual, on a free port and in a network namespace. */
async function startServerCommand(cwd, commandLine) {
  const server = startProcess(wrapInNewNamespace(commandLine.split(' ')), {
    cwd,
    env: { ...SERVER_ENV, AOICAST_PORT: '0' },
  });
  const [url] = await server.printed(/http:\/\/[\w.]+:\d+(?=\D)/);

  /** Returns the status and content type of each path, one a line. */
  async function fetchPaths(...paths) {
    const script = `
      for (const path of ${JSON.stringify(paths)}) {
        const { status, headers } = await fetch('${url}' + path);
        console.log(status, headers.get('content-type').match(/html|javascript/)[0]);
      }`;
    const client = startProcess(
      wrapInNamespaceOf(server.child.pid, [process.execPath, '--input-type=module', '--eval', script]),
    );
    return (await client.exited).output;
  }
  return { ...server, fetchPaths };
}

/** Files that git ignores, as a clone has them after the deploy recipe and the three.js example have been run. */
const PRIVATE_FILES = [
  'deploy/.env',
  'examples/three/node_modules/x/index.html',
  'examples/three/dist/index.html',
];

beforeAll(() => {
  createClone();
  for (const file of PRIVATE_FILES) cpSync(join(ROOT, 'LICENSE'), join(clone, file));
  runCommandLine(clone, findCommand('README.md', /^npm pack/));
});
afterAll(() => rmSync(tempDirectory, { recursive: true, force: true }));

test('publint finds nothing', () => {
  run(ROOT, getToolPath('publint'), tarball, '--strict');
});

test('the types are right for every kind of ES module resolution', () => {
  run(ROOT, getToolPath('attw'), tarball, '--profile', 'esm-only');
});

describe.each([
  ['tarball', INSTALL_COMMAND],
  ['git', findCommand('docs/installing.md', /^npm install git/)],
])('installed from %s', (name, installCommand) => {
  let app;
  beforeAll(() => void (app = createApp(name, installCommand)));

  test('the package has the manual, whose links work, and no private file', () => {
    const cwd = join(app, 'node_modules/aoicast');
    const pages = globSync('**/*.md', { cwd, exclude: ['node_modules'] });
    expect(pages).toEqual(expect.arrayContaining(['README.md', ...globSync('docs/*.md', { cwd: ROOT })]));
    expect(pages.flatMap((page) => findBrokenLinks(join(cwd, page)))).toEqual([]);
    expect(globSync(PRIVATE_FILES, { cwd })).toEqual([]);
  });

  test("the README's server command serves the SDK", async () => {
    const server = await startServerCommand(app, findCommand('README.md', /^npx /));
    expect(await server.fetchPaths('/aoicast.js')).toBe('200 javascript\n');
  });

  test('npx passes flags on to the command', () => {
    expect(runCommandLine(app, findCommand('docs/installing.md', /^npx /))).toContain('Usage: aoicast');
  });

  test("a game's types resolve, and catch its mistakes", () => {
    cpSync(join(import.meta.dirname, 'game.ts'), join(app, 'game.ts'));
    const nodeTypes = ['--types', 'node', '--typeRoots', join(ROOT, 'node_modules/@types')];
    run(app, process.execPath, TSC, '--noEmit', '--strict', '--module', 'nodenext', ...nodeTypes, 'game.ts');
  });

  test.runIf(name === 'tarball').each(['preview', 'dev'])(
    'a bare Vite app plays, under vite %s',
    async (mode) => {
      const directory = join(app, `vite-${mode}`);
      cpSync(join(import.meta.dirname, 'vite-app'), directory, { recursive: true });
      if (mode === 'preview') {
        const { output } = await startProcess([getToolPath('vite'), 'build'], { cwd: directory }).exited;
        expect(output).toContain('built in');
        expect(output).not.toMatch(/externalized|warn/i);
      }
      const visit = [process.execPath, join(import.meta.dirname, 'visit-vite-app.mjs'), directory, mode];
      expect(await startProcess(wrapInNewNamespace(visit)).exited).toMatchObject({
        code: 0,
        output: 'hello\n',
      });
    },
  );

  test('aoicast demo serves the game, with bots', async () => {
    const demo = await startServerCommand(app, 'npx --no-install aoicast demo --bots 2');
    await demo.printed(/Bots playing: 2/);
    expect(await demo.fetchPaths('/', '/main.js', '/aoicast.js')).toBe(
      '200 html\n200 javascript\n200 javascript\n',
    );
  });
});

test("the tutorial's commands set up a project that serves its page", async () => {
  const app = join(tempDirectory, 'tutorial');
  mkdirSync(app);
  const commands = readCommands('docs/getting-started.md');
  const serveCommand = commands.pop();
  for (const command of commands) runCommandLine(app, command);
  writeFileSync(join(app, 'public/index.html'), '<!doctype html>');
  const server = await startServerCommand(app, serveCommand);
  expect(await server.fetchPaths('/', '/aoicast.js')).toBe('200 html\n200 javascript\n');
});

test("the three.js example's commands build and serve a copy of it", async () => {
  const app = join(tempDirectory, 'three');
  for (const file of listProjectFiles().filter((file) => file.startsWith('examples/three/')))
    cpSync(join(ROOT, file), join(app, file.replace('examples/three/', '')));
  const [installCommand, startCommand] = readCommands('examples/three/README.md');
  runCommandLine(app, installCommand);
  const server = await startServerCommand(app, startCommand);
  expect(await server.fetchPaths('/')).toBe('200 html\n');
});

test('without node-datachannel, aoicast/node says what to install', async () => {
  const script = startScript(
    `import { joinWorld } from 'aoicast/node';
    await joinWorld({ server: 'http://127.0.0.1', position: { x: 0, y: 0 }, aoiRadius: 1 })
      .catch((error) => console.log(error.code, error.message));`,
    { cwd: createApp('no-optional', `${INSTALL_COMMAND} --omit=optional`) },
  );
  expect((await script.exited).output).toMatch(/^no-webrtc .*npm install node-datachannel/);
});
