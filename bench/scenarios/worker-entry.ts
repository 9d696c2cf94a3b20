/** A worker's side of `bundleWorker`: runs the case that it was started with, and sends back the result. */
export async function runWorkerCase<Case>(run: (benchCase: Case) => Promise<object>): Promise<void> {
  // The parent process has exited.
  process.once('disconnect', () => process.exit());
  const result = await run(JSON.parse(process.argv[2] ?? '') as Case);
  process.send?.(result, () => process.disconnect?.());
}
