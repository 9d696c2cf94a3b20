/**
 * A timer that keeps time in a hidden tab, where the page's timers fire at most once a second and a Worker's
 * are not throttled. Both are started, so the page's timer still works if a content security policy forbids the
 * Worker.
 */
import { createPlainTimer, type CreateTimer } from './deadline-timer.ts';

const WORKER_SOURCE = 'let t;onmessage=e=>{clearTimeout(t);t=setTimeout(()=>postMessage(0),e.data)}';

export const createTabTimer: CreateTimer = (wake) => {
  const pageTimer = createPlainTimer(wake);
  /** Started when the tab is first hidden. Null if it could not be. */
  let worker: Worker | null | undefined;

  // `wake` makes the deadline timer restart this one, now with the Worker.
  document.addEventListener('visibilitychange', wake);

  return {
    start(delayMs) {
      pageTimer.start(delayMs);
      if (!document.hidden) return;
      if (worker === undefined) worker = startWorker(wake);
      worker?.postMessage(delayMs);
    },
    close() {
      document.removeEventListener('visibilitychange', wake);
      pageTimer.close();
      worker?.terminate();
    },
  };
};

function startWorker(wake: () => void): Worker | null {
  const url = URL.createObjectURL(new Blob([WORKER_SOURCE], { type: 'text/javascript' }));
  try {
    const worker = new Worker(url);
    worker.onmessage = wake;
    return worker;
  } catch {
    return null;
  } finally {
    URL.revokeObjectURL(url);
  }
}
