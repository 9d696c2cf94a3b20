import type { Ship } from '../messages.ts';
import { MAX_CHAT_LENGTH } from '../rules.ts';
import { getElement, isGameKey, createListItem, createNameTag, getPanel } from './dom.ts';

const LOG_LINES = 6;

export function setUpChat(say: (text: string) => void): void {
  const input = getElement('chat-input', HTMLInputElement);
  input.maxLength = MAX_CHAT_LENGTH;
  addEventListener('keydown', (event) => {
    if (event.key === 'Escape') input.blur();
    if (event.key !== 'Enter' || event.repeat || !isGameKey(event)) return;
    event.preventDefault();
    input.focus();
  });
  getPanel('chat').onsubmit = (event) => {
    event.preventDefault();
    const text = input.value.trim();
    if (text) say(text);
    input.value = '';
    input.blur();
  };
}

export function logChat(from: Ship, text: string): void {
  appendLogLine(createListItem(createNameTag(from), ' ', text));
}

export function logNews(subject: Ship, verb: string, object: Ship): void {
  appendLogLine(
    Object.assign(createListItem(createNameTag(subject), ` ${verb} `, createNameTag(object)), {
      className: 'news',
    }),
  );
}

function appendLogLine(line: HTMLElement): void {
  const list = getPanel('chat-log');
  list.append(line);
  if (list.childElementCount > LOG_LINES) list.firstElementChild?.remove();
}
