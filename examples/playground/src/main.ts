/** The page: sends the sliders and buttons to the simulator, and shows what comes back. */
import { getElement, getPanel, setText } from '../../arena/src/page/dom.ts';
import type { Command, Dot, Snapshot } from './messages.ts';
import { MetricsPanel } from './metrics-panel.ts';
import { WorldView } from './world-view.ts';

const worker = new Worker(new URL('worker.js', import.meta.url), { type: 'module' });
const send = (command: Command): void => worker.postMessage(command);
const getSlider = (id: string): HTMLInputElement => getElement(id, HTMLInputElement);
const [crowd, speed, iaoi, loss] = [
  getSlider('crowd'),
  getSlider('speed'),
  getSlider('iaoi'),
  getSlider('loss'),
];
const worldView = new WorldView(getElement('field', HTMLCanvasElement));
const metricsPanel = new MetricsPanel();
let selectedId: string | undefined;

function showSettings(): void {
  for (const { id, value } of [crowd, speed, iaoi, loss]) setText(`${id}-value`, value);
}

function configure(): void {
  const settings = {
    crowd: crowd.valueAsNumber,
    speed: speed.valueAsNumber,
    iaoiRadius: iaoi.valueAsNumber,
    loss: loss.valueAsNumber / 100,
  };
  send({ type: 'configure', settings });
}

function crash(isVictim: (dot: Dot) => boolean): void {
  const victims = [...worldView.dots.values()].filter(isVictim);
  for (const dot of victims) worldView.markCrash(dot);
  send({ type: 'crash', ids: victims.map(({ id }) => id) });
  crowd.valueAsNumber -= victims.length;
  showSettings();
}

worker.onmessage = ({ data: snapshot }: MessageEvent<Snapshot>) => {
  selectedId = snapshot.selectedId;
  worldView.draw(snapshot, iaoi.valueAsNumber);
  metricsPanel.show(snapshot);
};

getPanel('settings').oninput = showSettings;
getPanel('settings').onchange = configure;
getPanel('field').onclick = (event) => {
  const dot = worldView.findDotAt(event);
  if (dot && event.shiftKey) crash(({ id }) => id === dot.id);
  else if (dot) send({ type: 'select', id: dot.id });
};
getPanel('crash').onclick = () => crash(({ id }) => id !== selectedId && Math.random() < 1 / 3);
getPanel('server').onclick = () => {
  const isUp = getPanel('server').ariaPressed === 'true';
  getPanel('server').ariaPressed = String(!isUp);
  send({ type: 'server', isUp });
};

showSettings();
configure();
