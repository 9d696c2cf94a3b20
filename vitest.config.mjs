import { defaultExclude, defineConfig } from 'vitest/config';
import { resolveEntriesToSource } from './scripts/build/entries.mjs';

/** Simulations that take half a minute or more. */
const SLOW = [
  'test/sim/{faults,scenarios,overlay}.test.ts',
  'test/adversarial/{flooding,relay-tampering}.test.ts',
  'test/entities/ownership.test.ts',
];
/** Tests that need the build, a browser, a server or WebRTC. */
const INTEGRATION = [
  '{signaling-server,packages/cli}/test/*.test.ts',
  'test/*.test.ts',
  'test/{demo,platform}/*.test.ts',
  'test/{spatial,entities}/{tabs,keep-command}.test.ts',
];
const SEPARATE = ['test/{package,network,commands,long}/**'];

/** Projects run one after another, so that browsers do not compete with simulations for the processor. */
function project(groupOrder, test) {
  return { extends: true, test: { ...test, sequence: { groupOrder } } };
}

export default defineConfig({
  plugins: [{ ...resolveEntriesToSource(), enforce: 'pre' }],
  test: {
    // Generous, as no test is about speed.
    testTimeout: 120_000,
    hookTimeout: 240_000,
    expect: { poll: { timeout: 30_000 } },
    projects: [
      project(0, {
        name: 'quick',
        maxWorkers: '100%',
        exclude: [...defaultExclude, ...SLOW, ...INTEGRATION, ...SEPARATE],
      }),
      project(0, { name: 'slow', maxWorkers: '100%', include: SLOW }),
      project(1, { name: 'integration', include: INTEGRATION, fileParallelism: false }),
      project(2, { name: 'package', include: ['test/package/**/*.test.ts'], fileParallelism: false }),
      // These mostly wait for timeouts, so they can share even two cores.
      project(3, {
        name: 'network',
        include: ['test/network/**/*.test.ts'],
        maxWorkers: 3,
        testTimeout: 300_000,
      }),
      project(4, { name: 'commands', include: ['test/commands/**/*.test.ts'] }),
      project(5, { name: 'long', include: ['test/long/**/*.test.ts'] }),
    ],
  },
});
