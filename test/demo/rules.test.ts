/** The arena's rules and its bots, in the simulator. */
import { createSimulation } from 'aoicast/sim';
import { expect, onTestFinished, test, vi } from 'vitest';
import { joinAsBot } from '../../examples/arena/src/bots/bot.ts';
import { moveAlong, getBearing, getDistance } from '../../examples/arena/src/geometry.ts';
import { NEBULAE, ROCKS, SITES } from '../../examples/arena/src/map.ts';
import { joinArena } from '../../examples/arena/src/player.ts';
import * as rules from '../../examples/arena/src/rules.ts';
import { createSeededRandom } from '../../packages/sim/src/random.ts';

const STEP_MS = 100;

function openArena() {
  const random = vi.spyOn(Math, 'random').mockImplementation(createSeededRandom(1));
  onTestFinished(() => random.mockRestore());
  const sim = createSimulation({ seed: 1, jitterMs: 5, loss: 0.01 });
  const steps = new Set<() => void>();

  async function run(ms) {
    for (let played = 0; played < ms; played += STEP_MS) {
      for (const step of steps) step();
      await sim.run(STEP_MS);
    }
  }
  async function waitForJoin(joining) {
    await run(500);
    return joining;
  }
  async function addPerson(position) {
    const looks = { name: 'Ann', hue: 0 };
    const player = await waitForJoin(joinArena(sim.join, position, looks, false));
    player.launch(looks);
    steps.add(() => player.world.status === 'left' || player.update());
    return player;
  }
  async function addBot(index) {
    const bot = await waitForJoin(joinAsBot(sim.join, index));
    steps.add(() => bot.step(STEP_MS));
    return bot.player;
  }
  return { run, addPerson, addBot };
}

const getSite = (id) => SITES.find((candidate) => candidate.id === id);

test('a coin goes to one of two who touch it at once, and comes back', async () => {
  const { run, addPerson } = openArena();
  const { id, position } = getSite('coin:Frost:0');
  const players = [await addPerson(moveAlong(position, 0, 60)), await addPerson(moveAlong(position, 2, 60))];
  const countViewers = () => players.filter(({ network }) => network.entities.nearby.has(id)).length;
  await run(6000);
  expect(countViewers()).toBe(2);

  for (const { world } of players) world.move(position);
  await run(2000);
  expect(players.map(({ world }) => world.state.score).sort()).toEqual([0, rules.POINTS.coin]);
  expect(countViewers()).toBe(0);

  for (const { world } of players) world.move(moveAlong(position, 0, 60));
  await run(rules.COIN_RETURN_MS + 10_000);
  expect(countViewers()).toBe(2);
});

test('a hunter outlives its first owner, chases, bites, and can be shot', async () => {
  const { run, addPerson } = openArena();
  const { id, position: lair } = getSite('hunter:Ember:1');
  const outward = (units, turn = 0) => moveAlong(lair, getBearing(NEBULAE[1], lair) + turn, units);
  const first = await addPerson(outward(500));
  await run(6000);
  expect(first.network.entities.nearby.get(id).owner).toBe(first.world.id);

  const second = await addPerson(outward(520, 0.2));
  await run(4000);
  void first.world.leave();
  await run(5000);
  const hunter = () => second.network.entities.nearby.get(id);
  expect(hunter().owner).toBe(second.world.id);

  second.world.move(outward(200));
  for (let i = 0; i < 100 && second.world.state.hp === rules.MAX_HP; i++) await run(STEP_MS);
  expect(second.world.state.hp).toBe(rules.MAX_HP - 1);

  const { score } = second.world.state;
  for (let i = 0; i < 40 && hunter(); i++) {
    second.shoot(getBearing(second.world.position, hunter().position));
    await run(STEP_MS);
  }
  await run(1000);
  expect(hunter()).toBeUndefined();
  expect(second.world.state.score).toBe(score + rules.POINTS.hunter);
});

test('a rock stops bullets and ships', async () => {
  const { run, addPerson } = openArena();
  const rock = ROCKS.find((candidate) =>
    SITES.every(({ position }) => getDistance(position, candidate) > 1000),
  );
  const ann = await addPerson(moveAlong(rock, Math.PI, rock.radius + 30));
  const bob = await addPerson(moveAlong(rock, 0, rock.radius + 30));
  await run(rules.SHIELD_MS + 1000);
  ann.shoot(0);
  ann.steer({ x: 1, y: 0 }, 0, 200);
  await run(1000);
  expect(bob.world.state.hp).toBe(rules.MAX_HP);
  expect(getDistance(ann.world.position, rock)).toBeCloseTo(rock.radius + rules.SHIP_RADIUS);

  ann.world.move(moveAlong(bob.world.position, 0, 60));
  ann.shoot(Math.PI);
  await run(1000);
  expect(bob.world.state.hp).toBe(rules.MAX_HP - 1);
});

test('bots gather coins, kill hunters and fight each other, and hunters migrate among them', async () => {
  const { run, addBot } = openArena();
  const bots = [];
  for (const index of [0, 1, 2, 4, 5, 6]) bots.push(await addBot(index));
  const points = new Set();
  for (const { listener } of bots) listener.scored = (gained) => points.add(gained);
  await run(90_000);
  expect(points).toEqual(new Set(Object.values(rules.POINTS)));
  for (const { world } of bots) expect(world.state.score).toBeGreaterThan(0);
  expect(bots.some(({ network }) => network.entities.stats().migrations > 0)).toBe(true);
});
