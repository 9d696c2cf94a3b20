/** One seed of the soak: a small world runs through faults that the seed draws, recovers, and empties. */
import { createSeededRandom } from '@aoicast/sim/random';
import { createRandomWalk } from '@aoicast/sim/scenarios/random-walk';
import { hashPair, openScenario, SCENARIOS } from '@aoicast/sim/scenarios/scenario';
import { findVisibilityErrors, getDistance, range } from '../sim/fixtures.ts';
import { InvariantChecker } from './invariant-checker.ts';
import { estimateRetainedMemory } from './retained-memory.ts';

const STEP_MS = 100;
const FAULT_PHASE_MS = 30_000;
/** The one memory sample that includes closures, near the end of the fault phase. */
const CLOSURE_SAMPLE_AT_MS = 32_000;
/** From the end of the faults until everyone sees everyone. */
const MAX_HEALING_MS = 30_000;
/** Visibility must then stay correct for this long. */
const STABLE_MS = 3000;
/**
 * The server returns a crashed peer as a contact for up to 50 s, and the backoff record of a failed dial to it
 * lasts up to 85 s.
 */
const EVICTION_MS = 140_000;

/** Returns the violations, and metrics. `log` is called with each injected fault. */
export async function runSeed(seed, log = () => {}) {
  const soak = new Soak(seed, log);
  const { checker } = soak;
  await soak.runFaultPhase();
  const recoveryMs = await soak.heal();
  if (checker.violations.length === 0) await soak.checkFinalDelivery();
  if (checker.violations.length === 0) await soak.checkEviction();
  return {
    seed,
    violations: checker.violations,
    recoveryMs,
    checkCounts: checker.checkCounts,
    peaks: checker.peaks,
  };
}

class Soak {
  isMoving = true;
  isServerUp = true;
  /** Each player's way to start again somewhere else. */
  jumps = new Map();
  resumedAtMs = new Map();

  constructor(seed, log) {
    const drawRandom = (this.draw = createSeededRandom(seed, 9));
    const pick = (this.pick = (items) => items[Math.floor(drawRandom() * items.length)]);
    const size = pick([80, 250, 700]);
    const shape = { peers: pick([6, 12, 18]), width: size, height: size, speed: pick([0, 10, 40]) };
    const options = { aoiRadius: 100, maxLinks: pick([8, 24, 24]) };
    this.scene = { ...SCENARIOS.village, ...shape, seed, options };
    const reportError = (error) => this.checker.violations.push(error.stack);
    Object.assign(
      this,
      openScenario(this.scene, (platform) => ({ ...platform, reportError })),
    );
    this.sim = this.pool.sim;
    this.checker = new InvariantChecker(this.pool);
    this.log = (text) => log(`${this.sim.now} ms: ${text}`);
    this.log(JSON.stringify({ ...shape, ...options }));
  }

  get playing() {
    return this.pool.present.filter(({ world }) => world);
  }

  /** Each may take a player, and returns false if it cannot be injected now. */
  get faults() {
    const { sim, pool, draw: drawRandom, pick } = this;
    const pickWorlds = (ratio) => this.playing.flatMap(({ world }) => (drawRandom() < ratio ? world : []));
    return {
      crash: (player) => pool.remove(player, 'crash'),
      leave: (player) => pool.remove(player, 'leave'),
      freeze: (player) => {
        pool.freeze(player, pick([500, 3000, 9000, 25_000]));
        this.resumedAtMs.set(player, player.resumeAtMs);
      },
      teleport: (player) =>
        this.checker.follow(player, 'a teleport', player.world.teleport(this.jumps.get(player)())),
      jump: (player) => this.jumps.get(player)(),
      partition: () => sim.partition(pickWorlds(0.4)),
      cutOutbound: ({ world }) => pickWorlds(pick([0.3, 1])).forEach((other) => sim.cut(world, other)),
      cutInbound: ({ world }) => pickWorlds(pick([0.3, 1])).forEach((other) => sim.cut(other, world)),
      changeNetwork: () => this.changeNetwork(),
      stopServer: () => pool.present.every(({ world }) => world) && this.setServer(false),
      join: () => this.isServerUp && this.join(),
    };
  }

  changeNetwork() {
    const { draw: drawRandom, pick, scene } = this;
    const delayMs = pick([5, 40, 150]);
    const conditions = {
      loss: pick([0, 0.3 * drawRandom(), 0.3]),
      duplicates: pick([0, 0.2 * drawRandom()]),
      reordering: pick([0, 0.2 * drawRandom()]),
      jitterMs: pick([0, 5, 60]),
    };
    const latencyMs = (a, b) => delayMs * (0.5 + hashPair(scene.seed, a, b));
    this.sim.setNetwork({ ...conditions, latencyMs });
    this.log(JSON.stringify({ ...conditions, delayMs }));
  }

  setServer(isUp) {
    this.isServerUp = isUp;
    if (isUp) this.sim.startServer();
    else this.sim.stopServer();
  }

  join() {
    const { scene, random, sim } = this;
    let trajectory = createRandomWalk(scene, random, sim.now);
    let last;
    const player = this.pool.add((nowMs) => (this.isMoving || !last ? (last = trajectory(nowMs)) : last));
    this.jumps.set(player, () => (trajectory = createRandomWalk(scene, random, sim.now))(sim.now));
  }

  async step() {
    const { pool, sim, checker } = this;
    await pool.run(STEP_MS);
    if (sim.now % 500 === 0)
      for (const player of this.playing)
        checker.inspect(player, sim.now - (this.resumedAtMs.get(player) ?? 0));
    if (sim.now % 2000 === 0)
      checker.checkRetainedMemory(this.pick(this.playing), sim.now === CLOSURE_SAMPLE_AT_MS);
  }

  async runFaultPhase() {
    const { sim, pool, draw: drawRandom, pick, checker } = this;
    // Leaving some kinds out lets the rest occur often enough to overlap (Groce et al., "Swarm Testing").
    const faults = Object.entries(this.faults).filter(() => drawRandom() < 0.6);
    const faultsPerStep = pick([0.03, 0.1]);
    this.changeNetwork();
    range(this.scene.peers, () => this.join());
    await pool.run(3000);
    for (let step = 0; step < FAULT_PHASE_MS / STEP_MS; step++) {
      const sender = pick(this.playing);
      checker.sendAllKinds(sender, pick([...sender.world.peers.keys()]));
      if (drawRandom() < faultsPerStep && faults.length > 0) {
        const [name, injectFault] = pick(faults);
        const victim = pick(this.playing);
        const isSpared = this.playing.length <= 3 && ['crash', 'leave', 'freeze'].includes(name);
        if (!isSpared && injectFault(victim) !== false)
          this.log(injectFault.length > 0 ? `${name}, host ${pool.players.indexOf(victim)}` : name);
      }
      if (drawRandom() < 0.01) {
        sim.heal();
        this.log('heal');
      }
      if (drawRandom() < 0.02 && !this.isServerUp) {
        this.setServer(true);
        this.log('startServer');
      }
      await this.step();
    }
    while (pool.players.some(({ resumeAtMs }) => resumeAtMs < Infinity)) await this.step();
  }

  /** Ends every fault, and gives the time until all was right for good. */
  async heal() {
    const { sim } = this;
    sim.setNetwork({ loss: 0, duplicates: 0, reordering: 0 });
    sim.heal();
    this.setServer(true);
    // Walkers would meet by chance, and hide an overlay that has come apart.
    this.isMoving = false;
    this.log('the faults end');
    const startMs = sim.now;
    let lastErrorAtMs = startMs;
    while (sim.now - lastErrorAtMs < STABLE_MS) {
      await this.step();
      const errors = this.findErrors();
      if (errors.length === 0) continue;
      lastErrorAtMs = sim.now;
      if (lastErrorAtMs - startMs < MAX_HEALING_MS) continue;
      this.checker.violations.push(...errors.map((error) => `${sim.now} ms, not healed: ${error}`));
      break;
    }
    return lastErrorAtMs - startMs;
  }

  findErrors() {
    const { pool } = this;
    const worlds = this.playing.map(({ world }) => world);
    const getHostIndex = (world) => pool.players.findIndex((player) => player.world === world);
    const errors = findVisibilityErrors(worlds, getHostIndex);
    if (worlds.length < pool.present.length) errors.push('someone is still joining');
    for (const world of worlds) {
      if (world.status !== 'online') errors.push(`${getHostIndex(world)} is ${world.status}`);
      for (const { id, state, position } of world.peers.values()) {
        const other = pool.byId.get(id).world;
        if (
          !worlds.includes(other) ||
          state.sequence !== other.state.sequence ||
          getDistance(position, other.position) > 0
        )
          errors.push(`${getHostIndex(world)} has a stale view of ${getHostIndex(other)}`);
      }
    }
    return errors;
  }

  /** Everyone emits once more, and everyone in its AOI must receive that. */
  async checkFinalDelivery() {
    const { pool, checker, playing } = this;
    const expectedPairs = [];
    for (const player of playing) checker.count(player);
    pool.forEachPair(playing, (receiver, sender) => expectedPairs.push([receiver, sender]));
    await pool.run(3000);
    const late = expectedPairs.filter((pair) => !checker.hasReceivedLastCount(...pair));
    const { gaps } = checker.checkCounts;
    // The overlay may still be shedding detours. An event may wait for a new route, but not for a gap.
    if (late.length > 0) await pool.run(2000);
    for (const [receiver, sender] of late) {
      if (!checker.hasReceivedLastCount(receiver, sender) || checker.checkCounts.gaps > gaps)
        checker.recordViolation(receiver, `missed the last event of host ${pool.players.indexOf(sender)}`);
    }
  }

  /** All but two leave. Those must then evict everyone else, and the rest have released everything. */
  async checkEviction() {
    const { sim, pool, checker, playing } = this;
    const staying = playing.slice(0, 2);
    for (const player of playing.slice(2)) pool.remove(player, 'leave');
    await sim.run(EVICTION_MS);
    const gone = pool.players.filter((player) => !staying.includes(player));
    for (const player of staying) {
      checker.checkSettled(player);
      const { strings } = estimateRetainedMemory(player.world);
      for (const other of gone.filter(({ world }) => strings.has(world.id)))
        checker.recordViolation(player, `still remembers host ${pool.players.indexOf(other)}`);
    }
    for (const player of gone.filter(({ world }) => world.status === 'left')) {
      checker.checkSettled(player);
      if (sim.traffic(player.world).linksOpen > 0) checker.recordViolation(player, 'left a link open');
    }
  }
}
