import { runWorkerCase } from '../../bench/scenarios/worker-entry.ts';
import { runFault } from './fault-table.ts';

await runWorkerCase(runFault);
