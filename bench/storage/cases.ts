import type { BenchmarkCase } from './benchmark-case.ts';
import { ENTITY_CASES } from './entity-cases.ts';
import { INDEX_CASES } from './index-cases.ts';

export const CASES: Record<string, BenchmarkCase> = { ...INDEX_CASES, ...ENTITY_CASES };
