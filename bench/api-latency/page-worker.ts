import { joinWorld } from 'aoicast';
import { createWorkerApi } from './worker-api.ts';

Object.assign(globalThis, { workerApi: createWorkerApi(joinWorld) });
