/** Windows never delivers SIGTERM. There, closing the console raises SIGHUP, and Ctrl-Break raises SIGBREAK. */
const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGBREAK'] as const;
/** npm and npx forward a Ctrl-C that their child has already received from the terminal. */
const DUPLICATE_SIGNAL_MS = 500;

/**
 * Resolves at the first of `SIGNALS`. Call it before announcing that the command is ready, or an early signal
 * would kill the process. A later, second signal does kill it.
 */
export function waitForStopSignal(): Promise<NodeJS.Signals> {
  const { promise, resolve } = Promise.withResolvers<NodeJS.Signals>();
  function handleSignal(signal: NodeJS.Signals): void {
    setTimeout(() => SIGNALS.forEach((name) => process.off(name, handleSignal)), DUPLICATE_SIGNAL_MS).unref();
    resolve(signal);
  }
  for (const name of SIGNALS) process.on(name, handleSignal);
  return promise;
}
