/** The panels that show how the player and its connection are doing. */
import type { Status } from 'aoicast';
import type { Player } from '../player.ts';
import { MAX_HP } from '../rules.ts';
import { getElement, createListItem, createNameTag, getPanel, setText } from './dom.ts';

const REFRESH_MS = 200;
const LEADER_COUNT = 5;

const STATUS_LABELS: Record<Status, string> = {
  online: 'Online',
  serverless: 'Server away',
  isolated: 'Isolated',
  left: 'Offline',
};

export function setUpHud(player: Player): void {
  const { world } = player;
  showStatus(world.status);
  world.onStatus((status, reason = '') =>
    status === 'left' ? showFailure('You have left the arena', reason) : showStatus(status, reason),
  );
  setInterval(() => refresh(player), REFRESH_MS);
  // A click would leave the focus on a button, and the keys would stop flying the ship.
  for (const button of document.querySelectorAll<HTMLElement>('nav button'))
    button.onmousedown = (event) => event.preventDefault();
}

export function showFailure(title: string, reason: string): void {
  showStatus('left');
  setText('failure-title', title);
  setText('failure-reason', reason);
  getPanel('retry').onclick = () => location.reload();
  getElement('failure', HTMLDialogElement).showModal();
}

export function flashHurt(): void {
  getPanel('hurt').animate({ opacity: [1, 0] }, 450);
}

function showStatus(status: Status, reason = ''): void {
  getPanel('status').dataset.status = status;
  setText('status', STATUS_LABELS[status]);
  setText('status-reason', reason);
}

function refresh({ world, network, respawnAtMs }: Player): void {
  const { hp, score } = world.state;
  setText('in-sight', world.peers.size);
  setText('score', score);
  getPanel('hp').ariaValueNow = String(hp);
  getPanel('hp').style.setProperty('--full', `${(100 * hp) / MAX_HP}%`);

  const waitMs = respawnAtMs - world.now();
  getPanel('down').hidden = !(hp === 0 && waitMs > 0 && waitMs < Infinity);
  if (!getPanel('down').hidden) setText('countdown', Math.ceil(waitMs / 1000));

  const leaders = network.getShips().sort((a, b) => b.state.score - a.state.score);
  getPanel('leaders').replaceChildren(
    ...leaders
      .slice(0, LEADER_COUNT)
      .map((ship) => createListItem(createNameTag(ship), String(ship.state.score))),
  );
}
