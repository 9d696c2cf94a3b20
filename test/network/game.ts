/** A game on the tests' Internet. Its pages are on a plain http:// address, so they have no WebCrypto. */
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect } from 'vitest';
import { ISOLATED_ADDRESS } from '../../scripts/isolation.mjs';
import { findChromium } from '../../scripts/system-tools.mjs';
import { launchBrowser, loadModule, openTab, serveSite } from '../harness/browser.ts';
import { joinFrom } from '../harness/players.ts';
import { ROOT, createTempDirectory, startProcess, startServerWith } from '../harness/processes.ts';
import { addNatHost, allocateNumber } from './nat-host.ts';

export const TURN_SECRET = 'a secret that coturn and the server share';

/** coturn, with the configuration that the self-hosting guide hands out. Returns its URLs. */
export async function startTurn({ launcher = [], host = ISOLATED_ADDRESS, relayIp = ISOLATED_ADDRESS } = {}) {
  const directory = createTempDirectory();
  const port = 3000 + 2 * allocateNumber();
  const [settings, database, pidFile] = ['settings', 'database', 'pid'].map((name) => join(directory, name));
  const deployed = readFileSync(join(ROOT, 'deploy/turnserver.conf'), 'utf8');
  writeFileSync(settings, `${deployed.replace('3478', port)}static-auth-secret=${TURN_SECRET}\n`);
  const addresses = ['--listening-ip', host.replace(/[[\]]/g, ''), '--relay-ip', relayIp];
  startProcess(['turnserver', '-c', settings, '--db', database, '--pidfile', pidFile, ...addresses], {
    launcher,
  });
  const listeners = async () =>
    (await startProcess(['ss', '-Hltn', `sport = :${port}`], { launcher }).exited).output;
  await expect.poll(listeners).toContain('LISTEN');
  return ['udp', 'tcp'].map((transport) => `turn:${host}:${port}?transport=${transport}`);
}

export async function startInternetGame({ turn = false, launcher = [] } = {}) {
  const flags = turn ? ['--turn-url', (await startTurn()).join()] : [];
  const env = turn ? { AOICAST_TURN_SECRET: TURN_SECRET } : {};
  const [server, site] = await Promise.all([
    startServerWith({ env, launcher }, 'serve', '--host', ISOLATED_ADDRESS, ...flags),
    serveSite({}, {}, ISOLATED_ADDRESS),
  ]);

  /** A Chromium on its own host behind its own NAT, ready to `join`. */
  async function addComputer(nat) {
    const home = await addNatHost(nat);
    const browser = await launchBrowser({
      executablePath: join(import.meta.dirname, 'launch.sh'),
      env: { ...process.env, LAUNCH: [...home.launcher, findChromium()].join(' ') },
    });
    const page = await openTab(browser, site);
    await loadModule(page, `${server.url}/aoicast.js`);
    return {
      home,
      page,
      join: async (x, y, options?) => ({ home, ...(await joinFrom(page, server.url, x, y, options)) }),
    };
  }

  /** A player behind each of the NATs, all within one AOI. */
  async function addPlayers(...nats) {
    const players = [];
    for (const computer of await Promise.all(nats.map((nat) => addComputer(nat))))
      players.push(await computer.join(20 * players.length, 5 * players.length ** 2));
    return players;
  }

  /** A player in a page of the tests' own namespace, which has a public address and no NAT. */
  async function joinInPublic(page, x, y, options?) {
    await loadModule(page, `${server.url}/aoicast.js`);
    return joinFrom(page, server.url, x, y, options);
  }

  /** Two players that can link to a public one, and never to each other. */
  async function addUnlinkablePair() {
    const [a, b] = await Promise.all([addComputer('symmetric'), addComputer('symmetric')]);
    return [await a.join(-20, 0), await b.join(20, 0)];
  }

  return { server, joinInPublic, addUnlinkablePair, addComputer, addPlayers };
}
