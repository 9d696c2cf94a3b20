import { runWorkerCase } from '../scenarios/worker-entry.ts';
import { runExperiment } from './experiment.ts';

await runWorkerCase(runExperiment);
