/**
 * Reports `pagehide` and restores from the back/forward cache. After `pagehide` it blocks briefly: the browser
 * aborts every connection once the event returns, and Node's WebRTC discards a message that arrives with an abort.
 */
import type { PageHandlers } from '@aoicast/core';
import { abortDrainingConnections } from './connection.ts';

/** Too short to notice. The browser's network thread sends the leave messages meanwhile. */
const UNLOAD_DELAY_MS = 50;

/** Of all the worlds on the page, so that it is blocked only once. */
const watchers = new Set<PageHandlers>();

export function watchPage(handlers: PageHandlers): () => void {
  watchers.add(handlers);
  addEventListener('pagehide', handlePageHide);
  addEventListener('pageshow', handlePageShow);
  return () => {
    watchers.delete(handlers);
    if (watchers.size > 0) return;
    removeEventListener('pagehide', handlePageHide);
    removeEventListener('pageshow', handlePageShow);
  };
}

function handlePageHide({ persisted }: PageTransitionEvent): void {
  for (const handlers of watchers) handlers.onHide(persisted);
  // No timer fires once a page is unloading.
  const untilMs = performance.now() + UNLOAD_DELAY_MS;
  while (performance.now() < untilMs);
  if (persisted) abortDrainingConnections();
}

function handlePageShow({ persisted }: PageTransitionEvent): void {
  if (persisted) for (const handlers of watchers) handlers.onResume();
}
