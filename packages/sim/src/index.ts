/** What other packages may import from `sim`. Games get only `public.ts`. */
export * from './public.ts';
export { createMatrixLatency } from './scenarios/latency-matrix.ts';
export type { TimelineSample } from './scenarios/metrics.ts';
export { createRandomWalk, type Trajectory } from './scenarios/random-walk.ts';
export { runScenario, type RunOptions, type ScenarioResult } from './scenarios/run-scenario.ts';
export { SCENARIOS, type Scenario } from './scenarios/scenario.ts';
export { computeMean, computePercentile } from './scenarios/statistics.ts';
export { getTraceDurationMs, type Path } from './scenarios/trace.ts';
export { VARIANTS } from './scenarios/variants.ts';
