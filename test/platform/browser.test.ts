import { expect, test } from 'vitest';
import { createNodeRuntime, createTabRuntime } from './runtimes.ts';

/** Fires a timer three times, 20 ms apart. */
function fireThreeTimes({ platform }, { hide, stopTimers }) {
  return new Promise((resolve) => {
    let fireCount = 0;
    const timer = platform.createTimer(() => {
      if (++fireCount < 3) return timer.set(platform.nowMs() + 20);
      timer.close();
      resolve(fireCount);
    });
    if (stopTimers) window.setTimeout = () => 0;
    timer.set(platform.nowMs() + 20);
    // A headless tab is never really hidden.
    Object.defineProperty(document, 'hidden', { value: hide });
    document.dispatchEvent(new Event('visibilitychange'));
  });
}

test("a timer fires in a hidden tab whose page's timers have stopped", async () => {
  const tab = await createTabRuntime();
  expect(await tab.run(fireThreeTimes, { hide: true, stopTimers: true })).toBe(3);
  await expect.poll(() => tab.page.workers()).toEqual([]);
});

test.each(["default-src 'self'", "require-trusted-types-for 'script'"])(
  'a timer fires in a hidden tab under the policy %s',
  async (policy) => {
    const tab = await createTabRuntime({ headers: { 'content-security-policy': policy } });
    expect(await tab.run(fireThreeTimes, { hide: true, stopTimers: false })).toBe(3);
  },
);

test('a page on a plain http:// address and Node check what the other has signed', async () => {
  const [tab, node] = [await createTabRuntime({ insecure: true }), await createNodeRuntime()];
  expect(await tab.run(() => typeof crypto.subtle)).toBe('undefined');

  const sign = async ({ platform }) => {
    const identity = await platform.createIdentity();
    return [identity.signingKey, await identity.sign(Uint8Array.of(1))];
  };
  const check = ({ platform }, [key, signature]) =>
    Promise.all([1, 2].map((byte) => platform.verify(key, Uint8Array.of(byte), signature)));

  expect(await node.run(check, await tab.run(sign))).toEqual([true, false]);
  expect(await tab.run(check, await node.run(sign))).toEqual([true, false]);
});
