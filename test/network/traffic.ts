/** Steady play whose every step the receiver can check. */
import { expect } from 'vitest';

/** Has `from` emit a count ten times a second. The result stops it, and checks that `to` got every one in turn. */
export async function startCounting(from, to) {
  await from.run(() => {
    window.count = 0;
    window.counting = setInterval(() => world.emit('count', { count: ++count, atMs: Date.now() }), 100);
  });
  return async function finish() {
    const total = await from.run(() => (clearInterval(counting), count));
    const counts = async () => (await to.events('count')).map(({ data }) => data.count);
    await expect.poll(counts).toEqual(Array.from({ length: total }, (_, i) => i + 1));
    expect(await to.getVisibilityEvents(from)).toHaveLength(1);
    const events = await to.events('count');
    return {
      hops: new Set(events.map(({ hops }) => hops)),
      delaysMs: events.map(({ data, atMs }) => atMs - data.atMs),
    };
  };
}

/**
 * Moves `from` in a small circle, so that its velocity keeps changing. The result stops sampling, and returns
 * the error of each of `to`'s samples of its position, in ms of movement.
 */
export async function startCircling(from, to) {
  const [radius, turnMs] = [10, 4000];
  await from.run(
    ([radius, turnMs]) => {
      const angle = () => (2 * Math.PI * Date.now()) / turnMs;
      setInterval(() => world.move({ x: radius * Math.cos(angle()), y: radius * Math.sin(angle()) }), 20);
    },
    [radius, turnMs],
  );
  await expect.poll(() => to.run((id) => world.peers.get(id).velocity.y, from.id)).not.toBe(0);
  await to.run((id) => {
    const peer = world.peers.get(id);
    window.samples = [];
    window.watching = setInterval(() => samples.push({ ...peer.position, atMs: Date.now() }), 50);
  }, from.id);
  return async function finish() {
    const samples = await to.run(() => (clearInterval(watching), samples));
    return samples.map(({ x, y, atMs }) => {
      const angle = (2 * Math.PI * atMs) / turnMs;
      const error = Math.hypot(x - radius * Math.cos(angle), y - radius * Math.sin(angle));
      return Math.round((error * turnMs) / (2 * Math.PI * radius));
    });
  };
}

export const getMedian = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
