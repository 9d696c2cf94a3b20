/** Calls the `WorkerApi` of a Node process or a page. */
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import { bundleScript, withChromium } from '../comparison/chromium.ts';
import type { WorkerApi } from './worker-api.ts';

declare const workerApi: WorkerApi;

export type WorkerHandle = <Method extends keyof WorkerApi>(
  method: Method,
  ...args: Parameters<WorkerApi[Method]>
) => Promise<Awaited<ReturnType<WorkerApi[Method]>>>;

export type WorkerLauncher = <Result>(
  count: number,
  use: (workers: WorkerHandle[]) => Promise<Result>,
) => Promise<Result>;

const resolvePath = (name: string): string => fileURLToPath(new URL(name, import.meta.url));

export const launchInNode: WorkerLauncher = async (count, use) => {
  const children = Array.from({ length: count }, () => fork(resolvePath('node-worker.ts')));
  const crashed = Promise.race(children.map((child) => once(child, 'exit'))).then(() =>
    Promise.reject(new Error('A player stopped: see above.')),
  );
  const workers = children.map(async (child) => {
    await once(child, 'message');
    return (async (method, ...args) => {
      child.send([method, args]);
      const [{ result }] = (await once(child, 'message')) as [{ result: unknown }];
      return result;
    }) as WorkerHandle;
  });
  try {
    return await Promise.race([Promise.all(workers).then(use), crashed]);
  } finally {
    for (const child of children) child.kill('SIGKILL');
  }
};

export const launchInChromium: WorkerLauncher = async (count, use) =>
  withChromium(await bundleScript(resolvePath('page-worker.ts')), count, (pages) =>
    use(
      pages.map(
        (page) =>
          ((method, ...args) =>
            page.evaluate(([method, args]): unknown => Reflect.apply(workerApi[method], workerApi, args), [
              method,
              args,
            ] as [keyof WorkerApi, unknown[]])) as WorkerHandle,
      ),
    ),
  );
