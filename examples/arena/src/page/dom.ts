/** What other players wrote only ever goes into the page as a text node. */
import type { Ship } from '../messages.ts';
import { getColour } from '../render/paint.ts';

export function getElement<Kind extends HTMLElement>(id: string, kind: new () => Kind): Kind {
  const found = document.getElementById(id);
  if (!(found instanceof kind)) throw new Error(`index.html has no ${kind.name} with the id "${id}"`);
  return found;
}

export const getPanel = (id: string): HTMLElement => getElement(id, HTMLElement);

export function setText(id: string, text: string | number): void {
  const target = getPanel(id);
  // Screen readers announce every write to a live region, changed or not.
  if (target.textContent !== String(text)) target.textContent = String(text);
}

export function createNameTag({ state }: Ship): HTMLElement {
  const tag = document.createElement('bdi');
  tag.textContent = state.name;
  tag.style.color = getColour(state.hue);
  return tag;
}

export function createListItem(...parts: (Node | string)[]): HTMLElement {
  const item = document.createElement('li');
  item.append(...parts);
  return item;
}

/** Not one that is meant for a text box, a button or the browser. */
export function isGameKey(event: KeyboardEvent): boolean {
  return event.target === document.body && !event.ctrlKey && !event.metaKey;
}
