/** Twelve players, each in a Chromium of its own, that keep moving, talking and replacing links. `npm run soak:browser` runs it. */
import { readFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test } from 'vitest';
import { launchBrowser, loadModule, openTab, serveSite } from '../harness/browser.ts';
import { AOI_RADIUS } from '../harness/players.ts';
import { startServer } from '../harness/processes.ts';

const MINUTES = Number(process.env.SOAK_MINUTES);
const PLAYERS = 12;
/** From the run's second quarter, by when code is compiled and caches are full, to its last. */
const MAX_GROWTH = 1.1;

/** Runs in the page. Everyone's path follows from the time, so each tab knows whom it ought to see. */
async function play({ server, index, players, aoiRadius }) {
  const getPosition = (i, seconds = Date.now() / 1000) => ({
    x: 300 * Math.sin((0.07 + 0.004 * i) * seconds + i),
    y: 200 * Math.sin((0.13 - 0.005 * i) * seconds + 2 * i),
  });
  const counters = (window.counters = {
    connections: 0,
    events: 0,
    requests: 0,
    due: 0,
    seen: 0,
    stallMs: 0,
    faults: [],
  });
  window.RTCPeerConnection = class extends RTCPeerConnection {
    constructor(configuration) {
      super(configuration);
      counters.connections++;
    }
  };

  const world = await joinWorld({ server, aoiRadius, position: getPosition(index), state: { index } });
  const lastReceived = new Map();
  world.onRequest('echo', (bytes) => bytes);
  world.onAOIEvent(({ type, peer, data, reason }) => {
    const last = lastReceived.get(peer.id);
    if (lastReceived.has(peer.id) === (type === 'enter')) counters.faults.push(`${type} out of turn`);
    if (type === 'gap' || (type === 'leave' && reason !== 'range')) counters.faults.push(reason ?? type);
    if (type === 'enter') lastReceived.set(peer.id, undefined);
    if (type === 'leave') lastReceived.delete(peer.id);
    if (type !== 'count') return;
    if (last !== undefined && data !== last + 1) counters.faults.push(`event ${data} after ${last}`);
    lastReceived.set(peer.id, data);
    counters.events++;
  });

  let count = 0;
  let movedAtMs = Date.now();
  setInterval(() => {
    world.move(getPosition(index));
    // Tells a machine that is too busy from a protocol that is at fault.
    counters.stallMs = Math.max(counters.stallMs, Date.now() - movedAtMs);
    movedAtMs = Date.now();
  }, 50);
  setInterval(() => {
    world.emit('count', ++count);
    world.setState({ count });
    const peers = [...world.peers.values()];
    const isNear = ({ x, y }, radius) => Math.hypot(x - world.position.x, y - world.position.y) < radius;
    const partner = peers.find(({ position }) => isNear(position, aoiRadius / 2));
    if (partner) {
      world.request(partner.id, 'echo', new Uint8Array(2000)).then(
        () => counters.requests++,
        (error) => counters.faults.push(error.code),
      );
    }
    // By then everyone has joined.
    for (let other = 0; other < players && count > 30; other++) {
      if (other === index || !isNear(getPosition(other), aoiRadius)) continue;
      counters.due++;
      if (peers.some(({ state }) => state.index === other)) counters.seen++;
    }
  }, 1000);
}

const sum = (values) => values.reduce((total, value) => total + value, 0);

/** Shared pages are split among the processes that share them. */
const getProcessMb = (pid) =>
  readFileSync(`/proc/${pid}/smaps_rollup`, 'utf8').match(/Pss_Anon:\s*(\d+)/)[1] / 1000;

async function getBrowserMb(devtools) {
  const { processInfo } = await devtools.send('SystemInfo.getProcessInfo');
  return sum(processInfo.map(({ id }) => getProcessMb(id)));
}

async function getLiveHeapMb(session) {
  await session.send('HeapProfiler.collectGarbage');
  const { usedSize, embedderHeapUsedSize, backingStorageSize } = await session.send('Runtime.getHeapUsage');
  return (usedSize + embedderHeapUsedSize + backingStorageSize) / 1e6;
}

test('memory stays flat', { timeout: (MINUTES + 10) * 60_000 }, async () => {
  const [server, site] = await Promise.all([startServer(), serveSite()]);
  const browsers = [];
  const pages = [];
  while (pages.length < PLAYERS) {
    browsers.push(await launchBrowser());
    pages.push(await openTab(browsers.at(-1), site, { viewport: { width: 100, height: 100 } }));
    await loadModule(pages.at(-1), `${server.url}/aoicast.js`);
  }
  for (const [index, page] of pages.entries())
    await page.evaluate(play, { server: server.url, index, players: PLAYERS, aoiRadius: AOI_RADIUS });
  // Measuring a heap collects its garbage, which nothing does for a real player. So half are left alone.
  const sessions = await Promise.all(
    pages.slice(PLAYERS / 2).map((page) => page.context().newCDPSession(page)),
  );
  const devtools = await Promise.all(browsers.map((browser) => browser.newBrowserCDPSession()));
  const readCounters = () => Promise.all(pages.map((page) => page.evaluate(() => counters)));

  const samples = [];
  for (let minute = 1; minute <= MINUTES; minute++) {
    await sleep(60_000);
    const sample = {
      heapPerTab: sum(await Promise.all(sessions.map(getLiveHeapMb))) / sessions.length,
      wholeBrowser: sum(await Promise.all(devtools.map(getBrowserMb))) / PLAYERS,
      server: getProcessMb(server.child.pid),
    };
    samples.push(sample);
    const allCounters = await readCounters();
    console.log(
      `Minute ${minute}:`,
      ...Object.entries(sample).map(([name, mb]) => `${name} ${mb.toFixed(2)} MB,`),
      `${sum(allCounters.map(({ faults }) => faults.length))} faults,`,
      `${sum(allCounters.map(({ due, seen }) => due - seen))} unseen,`,
      `longest stall ${Math.max(...allCounters.map(({ stallMs }) => stallMs))} ms`,
    );
  }

  const allCounters = await readCounters();
  const [connections, events, requests, due, seen] = ['connections', 'events', 'requests', 'due', 'seen'].map(
    (name) => sum(allCounters.map((counters) => counters[name])),
  );
  console.log({ connections, events, requests, due, seen });
  expect.soft(allCounters.flatMap(({ faults }) => faults)).toEqual([]);
  expect.soft(seen / due).toBeGreaterThanOrEqual(0.999);
  expect.soft(Math.min(connections, events, requests)).toBeGreaterThan(PLAYERS * MINUTES);

  const quarter = Math.floor(MINUTES / 4);
  for (const name of Object.keys(samples[0])) {
    const getMeanFrom = (start) =>
      sum(samples.slice(start, start + quarter).map((sample) => sample[name])) / quarter;
    const [early, late] = [getMeanFrom(quarter), getMeanFrom(MINUTES - quarter)];
    console.log(`${name}: ${early.toFixed(2)} MB in the second quarter, ${late.toFixed(2)} MB in the last`);
    expect.soft(late / early, name).toBeLessThanOrEqual(MAX_GROWTH);
  }
});
