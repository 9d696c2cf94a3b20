export { AoicastError } from '@aoicast/base';
export type * from '@aoicast/sdk/types';
export type { Traffic } from './virtual-host.ts';
export type { NetworkOptions } from './network.ts';
export { createSimulation, type Simulation, type SimulationOptions } from './simulation.ts';
