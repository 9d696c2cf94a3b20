import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { describe, expect, onTestFinished, test } from 'vitest';
import { linkEndpoints, openEndpoint, addBadCandidates } from './endpoints.ts';
import { createNodeRuntime, createTabRuntime } from './runtimes.ts';

describe.each([
  ['a tab dials a tab', createTabRuntime, createTabRuntime],
  ['a tab dials Node', createTabRuntime, createNodeRuntime],
  ['Node dials a tab', createNodeRuntime, createTabRuntime],
  ['Node dials Node', createNodeRuntime, createNodeRuntime],
])('%s', (_, hostA, hostB) => {
  test('what each end sends the moment that it opens arrives, on both channels', async () => {
    const hosts = [await hostA(), await hostB()];
    for (const host of hosts) {
      await host.run((scope) => {
        scope.onOpen = () => {
          scope.connection.sendReliable(new Uint8Array(65_536).fill(1));
          scope.connection.sendUnreliable(Uint8Array.of(9, 2, 2, 9).subarray(1, 3));
        };
      });
    }
    const { a, b, signals } = await linkEndpoints(...hosts);

    for (const end of [a, b]) {
      await expect.poll(async () => (await end.log()).toSorted()).toEqual([[1, 65_536], [2, 2], 'open']);
    }
    const descriptions = signals.filter((data) => data.startsWith('v=0'));
    expect(descriptions).toEqual(Array(2).fill(expect.stringContaining('a=candidate:')));
  });

  test('bad candidates and a silent STUN server do not stop the link', async () => {
    const stun = createSocket('udp4');
    await once(stun.bind(0, '127.0.0.1'), 'listening');
    onTestFinished(() => void stun.close());

    const { a, b } = await linkEndpoints(await hostA(), await hostB(), {
      iceServers: [{ urls: `stun:127.0.0.1:${stun.address().port}` }],
      tamper: addBadCandidates,
    });

    await a.run(({ connection }) => connection.sendReliable(Uint8Array.of(7)));
    await expect.poll(b.log).toEqual(['open', [7, 1]]);
  });

  test('closing delivers what was sent, in order, and only the other end gets onClose', async () => {
    const { a, b } = await linkEndpoints(await hostA(), await hostB());

    await a.run(async ({ connection }) => {
      for (let i = 0; i < 20; i++) connection.sendReliable(new Uint8Array(1000).fill(i));
      await connection.close();
      connection.sendReliable(Uint8Array.of(99));
      connection.sendUnreliable(Uint8Array.of(99));
      connection.signal('v=0');
    });

    await expect.poll(b.log).toEqual(['open', ...Array.from({ length: 20 }, (_, i) => [i, 1000]), 'close']);
    expect(await a.log()).toEqual(['open']);
    expect(await b.run(({ connection }) => connection.bufferedBytes)).toBe(0);
  });
});

describe.each([
  ['a tab', createTabRuntime],
  ['Node', createNodeRuntime],
])('in %s', (_, host) => {
  test('a garbled offer ends in onClose', async () => {
    const end = await openEndpoint(await host(), { initiator: false });
    await end.signal('not an offer');
    await expect.poll(end.log).toEqual(['close']);
  });

  test('a connection that cannot be made ends in onClose', async () => {
    const end = await openEndpoint(await host(), { initiator: true, iceServers: [{ urls: 'nonsense:' }] });
    await expect.poll(end.log).toEqual(['close']);
  });

  test('relayOnly shows no address of its own', async () => {
    const end = await openEndpoint(await host(), { initiator: true, relayOnly: true });
    await expect.poll(() => end.run(({ signals }) => signals.join())).toContain('v=0');
    expect((await end.takeSignals()).join()).not.toMatch(/a=candidate|192\.0\.2\./);
  });

  test.each([
    ['closes', (page) => page.close({ runBeforeUnload: true })],
    ['reloads', (page) => page.reload()],
  ])('the last messages of a tab that %s arrive', async (_, unload) => {
    const { a, b } = await linkEndpoints(await createTabRuntime(), await host());
    await a.run(({ platform, connection }) => {
      platform.watchPage({
        onHide() {
          connection.sendReliable(Uint8Array.of(1));
          void connection.close();
        },
      });
    });
    await unload(a.page);
    await expect.poll(async () => (await b.log()).slice(0, 2)).toEqual(['open', [1, 1]]);
  });
});

test('a busy Node process still receives the last messages of a link that has closed meanwhile', async () => {
  const { a, b } = await linkEndpoints(await createTabRuntime(), await createNodeRuntime());
  await a.run(({ connection }) => {
    setTimeout(() => {
      connection.sendReliable(Uint8Array.of(1));
      void connection.close();
    }, 200);
  });
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1500);
  await expect.poll(b.log).toEqual(['open', [1, 1], 'close']);
});

test('a quiet tab still links after 1,500 connections', async () => {
  const tab = await createTabRuntime();
  const failures = await tab.run(async ({ platform }) => {
    // As a careless caller might.
    window.kept = [];
    let failures = 0;
    for (let i = 0; i < 1500; i++) {
      const options = { initiator: false, iceServers: [], relayOnly: false };
      const connection = platform.connectToPeer(options, { onClose: () => failures++ });
      kept.push(connection);
      await new Promise((resolve) => setTimeout(resolve));
      await connection.close();
    }
    return failures;
  });
  expect(failures).toBe(0);
  await linkEndpoints(tab, await createNodeRuntime());
});
