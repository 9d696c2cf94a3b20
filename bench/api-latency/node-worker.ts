/** A Node process that runs the methods that its parent names, on the built package. */
import { createWorkerApi, type WorkerApi } from './worker-api.ts';

const built = new URL('../../dist/node.js', import.meta.url).href;
const { joinWorld } = (await import(built)) as typeof import('aoicast/node');
const workerApi = createWorkerApi(joinWorld);

process.on('message', async ([method, args]: [keyof WorkerApi, unknown[]]) => {
  const result: unknown = await Reflect.apply(workerApi[method], workerApi, args);
  process.send?.({ result });
});
process.on('disconnect', () => process.exit());
process.send?.('ready');
