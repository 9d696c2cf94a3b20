/** The built commands on a nearly full file system: a tmpfs in a mount namespace of the test's own. */
import { readdirSync, readFileSync, rmSync, statfsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test } from 'vitest';
import { ROOT, createTempDirectory, startProcess, startServer } from './harness/processes.ts';

const PAGE_BYTES = 4096;

async function mountSmallDisk() {
  const mountPoint = createTempDirectory();
  const script = 'mount -t tmpfs -o size=256k tmpfs "$0" && echo ready && exec cat';
  const holder = startProcess(['unshare', '--mount', 'sh', '-c', script, mountPoint]);
  await holder.printed(/ready/);
  const launcher = ['nsenter', `--target=${holder.child.pid}`, '--mount', `--wd=${ROOT}`];
  /** The mount point as this process reaches it. */
  const directory = `/proc/${holder.child.pid}/root${mountPoint}`;
  return {
    mountPoint,
    directory,
    startCli: (...args) => startProcess([process.execPath, join(ROOT, 'dist/cli.js'), ...args], { launcher }),
    fill(freeBytes: number) {
      const { bavail, bsize } = statfsSync(directory);
      writeFileSync(join(directory, 'filler'), Buffer.alloc(bavail * bsize - freeBytes));
    },
  };
}

// Mounting needs the user namespace that the test runner makes on Linux.
describe.runIf(process.env.AOICAST_TEST_NETWORK === 'isolated')('on a nearly full disk', () => {
  test.each([0, PAGE_BYTES])(
    'with %i bytes free, the keeper keeps the old save until there is space',
    async (freeBytes) => {
      const disk = await mountSmallDisk();
      const save = JSON.parse(
        readFileSync(join(ROOT, 'packages/cli/src/persistence/fixtures/version-1.json'), 'utf8'),
      );
      save.index.items[0].data = 'x'.repeat(2 * PAGE_BYTES);
      const path = join(disk.directory, 'world.json');
      writeFileSync(path, JSON.stringify(save));
      disk.fill(freeBytes);
      const flags = ['--file', join(disk.mountPoint, 'world.json'), '--server', (await startServer()).url];

      const stopped = disk.startCli('keep', ...flags);
      await stopped.printed(/Not saved.*no space left on device.*Free some disk space/);
      expect(await stopped.kill('SIGTERM')).toMatchObject({ code: 1 });
      expect(readFileSync(path, 'utf8')).toBe(JSON.stringify(save));
      expect(readdirSync(disk.directory).sort()).toEqual(['filler', 'world.json']);

      const recovering = disk.startCli('keep', ...flags, '--interval', '1');
      await recovering.printed(/Not saved/);
      rmSync(join(disk.directory, 'filler'));
      await recovering.printed(/Saved items: 2/);
      expect(JSON.parse(readFileSync(path, 'utf8'))).toEqual(save);
    },
  );

  test('the simulator keeps the old report', async () => {
    const disk = await mountSmallDisk();
    writeFileSync(join(disk.directory, 'run.html'), 'old report');
    disk.fill(0);
    const flags = [
      '--peers',
      '2',
      '--seconds',
      '1',
      '--no-events',
      '--report',
      join(disk.mountPoint, 'run.html'),
    ];
    expect(await disk.startCli('sim', ...flags).exited).toMatchObject({
      code: 1,
      output: expect.stringContaining('error: The report cannot be written: ENOSPC'),
    });
    expect(readFileSync(join(disk.directory, 'run.html'), 'utf8')).toBe('old report');
  });

  test('the server leaves no partial key file', async () => {
    const disk = await mountSmallDisk();
    disk.fill(0);
    const server = disk.startCli('serve', '--port', '0', '--key-file', join(disk.mountPoint, 'server.key'));
    expect(await server.exited).toMatchObject({ code: 1, output: expect.stringContaining('ENOSPC') });
    expect(readdirSync(disk.directory)).toEqual(['filler']);
  });
});
