/** The card on which a player picks a name and a colour. */
import type { Appearance } from '../messages.ts';
import { getColour } from '../render/paint.ts';
import { MAX_NAME_LENGTH } from '../rules.ts';
import { getElement, getPanel } from './dom.ts';

const name = getElement('name', HTMLInputElement);
const hue = getElement('hue', HTMLInputElement);
name.maxLength = MAX_NAME_LENGTH;
name.placeholder = `Pilot ${100 + Math.floor(Math.random() * 900)}`;
hue.valueAsNumber = Math.floor(Math.random() * 360);

export function getChosenAppearance(): Appearance {
  return { name: name.value.trim().slice(0, MAX_NAME_LENGTH) || name.placeholder, hue: hue.valueAsNumber };
}

export function setUpLobby(launch: (appearance: Appearance) => void): void {
  const lobby = getElement('lobby', HTMLDialogElement);
  const applyTint = (): void =>
    document.documentElement.style.setProperty('--mine', getColour(hue.valueAsNumber));
  hue.oninput = applyTint;
  applyTint();
  lobby.onclose = () => {
    name.blur();
    launch(getChosenAppearance());
  };
  getPanel('edit-looks').onclick = () => lobby.showModal();
  lobby.showModal();
}
