/** The built `aoicast keep`, with the real server and real players in Node. */
import { copyFileSync, readFileSync, rmSync, watch, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { startBot } from '../harness/players.ts';
import {
  assertIsolated,
  ROOT,
  createTempDirectory,
  startProcess,
  startServer,
} from '../harness/processes.ts';

const VERSION_1 = join(ROOT, 'packages/cli/src/persistence/fixtures/version-1.json');

function startKeepCommand(...flags: string[]) {
  assertIsolated();
  return startProcess([process.execPath, join(ROOT, 'dist/cli.js'), 'keep', ...flags]);
}

function startPlayer(server: string, source: string) {
  return startBot(
    server,
    `const { openEntities } = await import('aoicast/entities');
    const { openSpatialIndex } = await import('aoicast/spatial');
    const bounds = { min: { x: 0, y: 0 }, max: { x: 1000, y: 1000 } };
    const world = await join(0, 0);
    const index = openSpatialIndex(world, { bounds });
    const hit = (self) => (self.setState({ hp: self.state.hp - 1 }), self.state.hp);
    const entities = openEntities(world, { bounds, kinds: { coin: {}, wolf: { tick() {}, methods: { hit } } } });
    const position = { x: 1, y: 1 };
    let result;
    ${source}
    await world.leave();
    console.log(JSON.stringify({ result }));`,
  );
}

/** Resolves to the value that `source` assigns to `result`. */
async function runPlayer(server: string, source: string) {
  const { code, output } = await startPlayer(server, source).exited;
  expect({ code, output }).toMatchObject({ code: 0 });
  return JSON.parse(output).result;
}

test('a world is saved, and is intact after its keeper was killed in mid-write', async () => {
  const directory = createTempDirectory();
  const file = join(directory, 'world.json');
  const { url } = await startServer();
  const flags = ['--file', file, '--server', url, '--interval', '1'];
  const first = startKeepCommand(...flags);
  await first.printed(/Keeping/);
  await runPlayer(
    url,
    `await index.put({ id: 'shop', box: bounds, data: 'open' });
    await entities.spawn('wolf', { id: 'wolf', position, state: { hp: 9 } });
    await entities.spawn('coin', { id: 'coin', position });
    await entities.take('coin');`,
  );
  await first.printed(/items: 1, entities: 1, taken ids: 1/);

  // A save starts by creating its temporary file. Killing the process at that event interrupts the write.
  const watcher = watch(directory, (_, name) => name !== 'world.json' && first.kill());
  onTestFinished(() => watcher.close());
  const builder = startPlayer(
    url,
    `const box = { min: bounds.max, max: bounds.max };
    for (let i = 0; i < 100; i++) index.put({ id: 'heap' + i, box, data: 'x'.repeat(9000) });
    await waitUntil(() => false);`,
  );
  expect(await first.exited).toMatchObject({ signal: 'SIGKILL' });
  watcher.close();
  await builder.kill();

  const second = startKeepCommand(...flags);
  await second.printed(/entities: 1, taken ids: 1/);
  const result = await runPlayer(
    url,
    `result = [(await index.get('shop')).data, await entities.spawn('coin', { id: 'coin', position }), await entities.call('wolf', 'hit')];`,
  );
  expect(result).toEqual(['open', false, 8]);
  expect(await second.kill('SIGINT')).toMatchObject({ code: 0 });
  expect(JSON.parse(readFileSync(file, 'utf8')).entities.living).toMatchObject([
    { id: 'wolf', state: { hp: 8 } },
  ]);
});

test('a file that cannot be read, or is of another world, is refused and left as it is', async () => {
  const file = join(createTempDirectory(), 'world.json');
  const validText = readFileSync(VERSION_1, 'utf8');
  for (const [text, flags, message] of [
    [validText.slice(0, 500), [], 'left as it is'],
    ['{ "name": "my-game" }', [], 'no "format"'],
    [validText, ['--world', 'other'], 'holds the world "main"'],
  ]) {
    writeFileSync(file, text);
    expect(await startKeepCommand('--file', file, ...flags).exited).toMatchObject({
      code: 1,
      output: expect.stringContaining(message),
    });
    expect(readFileSync(file, 'utf8')).toBe(text);
  }
});

test('a save whose ids players have spawned again is archived, not lost', async () => {
  const directory = createTempDirectory();
  const file = join(directory, 'world.json');
  copyFileSync(VERSION_1, file);
  const { url } = await startServer();
  const early = startPlayer(
    url,
    `await entities.spawn('wolf', { id: 'wolf:1', position, state: { hp: 1 } });
    console.log('spawned');
    await waitUntil(() => false);`,
  );
  await early.printed(/spawned/);
  const keeper = startKeepCommand('--file', file, '--server', url);
  await keeper.printed(/Saved items: 2, entities: 2/);
  const [, copy] = await keeper.printed(/is kept as (.+)/);
  expect(JSON.parse(readFileSync(copy, 'utf8'))).toEqual(JSON.parse(readFileSync(VERSION_1, 'utf8')));
});

test('a file of version 1 is restored and saved again without loss', async () => {
  const file = join(createTempDirectory(), 'world.json');
  copyFileSync(VERSION_1, file);
  const keeper = startKeepCommand('--file', file, '--server', (await startServer()).url);
  await keeper.printed(/Saved/);
  expect(JSON.parse(readFileSync(file, 'utf8'))).toEqual(JSON.parse(readFileSync(VERSION_1, 'utf8')));
});

test('a second keeper on one file is refused, and the first keeps saving', async () => {
  const file = join(createTempDirectory(), 'world.json');
  const flags = ['--file', file, '--server', (await startServer()).url];
  const first = startKeepCommand(...flags, '--world', 'red');
  await first.printed(/Keeping/);
  expect(await startKeepCommand(...flags, '--world', 'blue').exited).toMatchObject({
    code: 1,
    output: expect.stringContaining(`Another keeper is using ${file}`),
  });
  expect(await first.kill('SIGTERM')).toMatchObject({ code: 0 });
  expect(JSON.parse(readFileSync(file, 'utf8')).world).toBe('red');
});

test('a save that is deleted or replaced is written again, though the world has not changed', async () => {
  const file = join(createTempDirectory(), 'world.json');
  copyFileSync(VERSION_1, file);
  const keeper = startKeepCommand('--file', file, '--server', (await startServer()).url, '--interval', '1');
  await keeper.printed(/Saved/);
  const readSave = () => readFileSync(file, 'utf8');
  const expected = readSave();

  rmSync(file);
  await expect.poll(readSave).toBe(expected);
  writeFileSync(file, 'an edit');
  await expect.poll(readSave).toBe(expected);
  const [, archivePath] = await keeper.printed(/that version is kept as (.+)/);
  expect(readFileSync(archivePath, 'utf8')).toBe('an edit');
});

// Only Windows has SIGBREAK, so the keeper's process emits it on SIGUSR2 here.
test.each(['SIGTERM', 'SIGHUP', 'SIGBREAK'])('the keeper saves once more on %s', async (signal) => {
  const file = join(createTempDirectory(), 'world.json');
  copyFileSync(VERSION_1, file);
  const { url } = await startServer();
  const preload = `data:text/javascript,process.on('SIGUSR2', () => process.emit('SIGBREAK', 'SIGBREAK'))`;
  const flags = ['--file', file, '--server', url, '--interval', '30'];
  const keeper = startProcess([
    process.execPath,
    '--import',
    preload,
    join(ROOT, 'dist/cli.js'),
    'keep',
    ...flags,
  ]);
  await keeper.printed(/Saved/);
  await runPlayer(url, `await index.put({ id: 'latest', box: bounds });`);
  expect(await keeper.kill(signal === 'SIGBREAK' ? 'SIGUSR2' : signal)).toMatchObject({ code: 0 });
  expect(JSON.parse(readFileSync(file, 'utf8')).index.items.map(({ id }) => id)).toContain('latest');
});
