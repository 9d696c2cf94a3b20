import { runCase } from './cases.ts';
import { runWorkerCase } from './worker-entry.ts';

await runWorkerCase(runCase);
