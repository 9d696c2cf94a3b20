/** Runs the simulator off the page's thread, as fast as real time if the processor allows. */
import { HEIGHT, WIDTH, type Command, type Settings, type Snapshot } from './messages.ts';
import { buildTree, measureMetrics } from './observe.ts';
import { PlayerPool, STEP_MS } from './player-pool.ts';

const METRICS_INTERVAL_MS = 250;

let pool: PlayerPool | undefined;
let selectedId: string | undefined;
let isServerUp = true;

addEventListener('message', ({ data: command }: MessageEvent<Command>) => {
  if (command.type === 'configure') configure(command.settings);
  if (command.type === 'select') selectedId = command.id;
  if (command.type === 'crash') for (const id of command.ids) pool?.crash(id);
  if (command.type === 'server') isServerUp = command.isUp;
});

/** A peer's IAOI radius is fixed when it joins, so a new radius takes a new world. */
function configure(settings: Settings): void {
  if (pool?.settings.iaoiRadius === settings.iaoiRadius) pool.settings = settings;
  else run((pool = new PlayerPool(settings))).catch(reportError);
}

async function run(ownPool: PlayerPool): Promise<void> {
  while (ownPool === pool) {
    const paced = new Promise((resolve) => setTimeout(resolve, STEP_MS));
    ownPool.setServer(isServerUp);
    await ownPool.step();
    if (ownPool === pool) postMessage(createSnapshot(ownPool));
    await paced;
  }
}

function createSnapshot({ sim, worlds }: PlayerPool): Snapshot {
  const dots = [...worlds.values()].map(({ id, position }) => ({ id, ...position }));
  if (!worlds.has(selectedId ?? '')) {
    const getDistanceToCentre = ({ x, y }: { x: number; y: number }): number =>
      Math.hypot(x - WIDTH / 2, y - HEIGHT / 2);
    selectedId = dots
      .toSorted((a, b) => getDistanceToCentre(a) - getDistanceToCentre(b))
      .find((dot) => getDistanceToCentre(dot) < HEIGHT / 4)?.id;
  }
  return {
    nowMs: sim.now,
    dots,
    selectedId,
    tree: selectedId ? buildTree(selectedId, worlds) : [],
    metrics: sim.now % METRICS_INTERVAL_MS === 0 ? measureMetrics(worlds) : undefined,
  };
}
