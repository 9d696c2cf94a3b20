/** An invitation names a player, so whoever follows it lands beside that player, wherever it has got to. */
import { moveAlong } from '../geometry.ts';
import type { Player } from '../player.ts';
import { getElement, getPanel, setText } from './dom.ts';

const LANDING_DISTANCE = 120;
const FRIEND_PATTERN = /^#with=(\S{1,128})$/;

export function setUpInvite(localId: string): void {
  const link = getElement('invite-link', HTMLInputElement);
  link.value = new URL(`#with=${localId}`, location.href).href;
  getPanel('invite-local').hidden = !['localhost', '127.0.0.1', '[::1]'].includes(location.hostname);
  // Browsers keep the clipboard from pages on plain HTTP. The link is selected all the same.
  getPanel('copy').hidden = !isSecureContext;
  getPanel('copy').onclick = () =>
    navigator.clipboard.writeText(link.value).then(
      () => setText('copy', 'Copied'),
      () => link.select(),
    );
  getPanel('invite').onclick = () => {
    setText('copy', 'Copy');
    getElement('invitation', HTMLDialogElement).showModal();
    link.select();
  };
}

export async function followInvitation(player: Player): Promise<void> {
  const friendId = FRIEND_PATTERN.exec(location.hash)?.[1];
  const position = friendId && (await player.network.findFriend(friendId));
  if (position) await player.teleport(moveAlong(position, Math.random() * 2 * Math.PI, LANDING_DISTANCE));
}
